"""What an import is asked to do."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from kpstore.errors import Rejected
from kpstore.formats.options import ColumnMapping, Name, ReadOptions
from kpstore.records import describe


class ImportFile(NamedTuple):
    name: str
    path: Path


class ImportFlags(ReadOptions):
    dry_run: bool = Field(False, description="Report what would change, and change nothing.")
    append: bool = Field(False, description="Only add: replace and remove nothing.")
    source: Name | None = Field(None, description="A name under which to remember what these files hold.")
    prune: bool = Field(False, description="Remove what the source had, and has no longer.")
    yes: bool = Field(False, description="Prune even after bad rows, or above 10%.")
    type: list[Name] = Field(default_factory=list, max_length=1000, description="Only entities of these types.")
    min_facts: int = Field(0, ge=0, le=10**9, description="Only entities with this many facts.")

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.prune and not self.source:
            raise PydanticCustomError("prune", "`prune` needs a `source`, the same at every import of these files")
        if self.prune and self.append:
            raise PydanticCustomError("prune", "`append` removes nothing, so it cannot go with `prune`")
        return self


class ImportOptions(ImportFlags):
    mapping: ColumnMapping = Field(default_factory=ColumnMapping)
    ids: list[str] | None = None


def parse_mapping(text: str, name: str) -> ColumnMapping:
    try:
        return ColumnMapping.model_validate_json(text)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        raise Rejected(": ".join(filter(None, [name, describe(first["loc"]), first["msg"]]))) from None


def parse_ids(text: str) -> list[str]:
    """One on each line, or on a single line, parted by commas."""
    return [entity for entity in map(str.strip, re.split("[\r\n]" if "\n" in text else ",", text)) if entity]
