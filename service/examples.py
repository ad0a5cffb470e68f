"""Reads files of questions with known answers, for `eval` and `train`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator

from kpstore.errors import BadFile
from kpstore.formats import text_lines
from kpstore.formats.json_lines import json_objects
from kpstore.formats.rows import BadRow, checked
from kpstore.records import Id, Relation, Value
from service.schemas import Text


class Example(BaseModel):
    """Other fields are ignored. `"answer": null` marks a question that should get none."""

    question: Text
    entity: Id | None = Field(None, validation_alias=AliasChoices("entity", "subject"))
    relation: Relation | None = Field(None, validation_alias=AliasChoices("relation", "property"))
    inverse: bool = False
    answers: Annotated[
        list[Value], BeforeValidator(lambda given: given if isinstance(given, list) else [given] * (given is not None))
    ] = Field(default_factory=list, validation_alias=AliasChoices("answer", "answers"))

    @model_validator(mode="after")
    def _says_what_is_right(self) -> Self:
        if "answers" not in self.model_fields_set and not (self.entity and self.relation):
            raise ValueError("give an `answer` (null if there should be none), or an `entity` and a `relation`")
        return self

    @property
    def unanswerable(self) -> bool:
        return "answers" in self.model_fields_set and not self.answers


def _read(path: str) -> Iterator[tuple[str, Example]]:
    with Path(path).open("rb") as file, text_lines(path, file) as lines:
        for number, fields in json_objects(path, lines):
            row = fields if isinstance(fields, BadRow) else checked(Example.model_validate, fields, path, number)
            if isinstance(row, BadRow):
                raise BadFile(f"{path}:{number}: {row.message}")
            yield f"{path}:{number}", row


def read_examples(paths: Sequence[str]) -> list[tuple[str, Example]]:
    """-> each example with its file and line"""
    examples = [example for path in paths for example in _read(path)]
    if not examples:
        raise BadFile(f"There are no questions in {', '.join(paths)}.")
    return examples
