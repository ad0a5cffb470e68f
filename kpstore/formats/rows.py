"""What every format yields."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from kpstore.records import QID, Aliases, Description, Fact, Facts, Id, Label, Record, Sentences, describe

MAX_LINE = 16_000_000
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"
SYNONYMS = {"property": "relation", "predicate": "relation", "value": "object", "head": "subject", "tail": "object"}


class EntityRow(Record):
    """What it leaves out stays as it is in the store."""

    id: Id
    label: Label | None = None
    aliases: Aliases | None = None
    description: Description | None = None
    facts: Facts | None = None
    sentences: Sentences | None = None


class FactRow(Fact):
    subject: Id


class BadRow(NamedTuple):
    file: str
    line: int
    message: str
    about: tuple[str, str] | None = None  # (subject, relation) where the row shows them


class Notice(NamedTuple):
    message: str


Row = EntityRow | FactRow | BadRow | Notice
Built = TypeVar("Built")


def fact_row(fields: Mapping[str, Any]) -> FactRow:
    """Only a QID, or what is given as `object_id`, is a link."""
    value = fields.get("object")
    if isinstance(value, str) and fields.get("object_id") is None and QID.fullmatch(value):
        fields = {**fields, "object": None, "object_id": value}
    return FactRow.model_validate(fields)


def checked(
    build: Callable[[Mapping[str, Any]], Built], fields: Mapping[str, Any], file: str, line: int
) -> Built | BadRow:
    try:
        return build(fields)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        cause = NOT_UTF8 if first["type"] == "string_unicode" else first["msg"]
        return bad_row(fields, file, line, ": ".join(filter(None, [describe(first["loc"]), cause])))


def bad_row(fields: Mapping[str, Any], file: str, line: int, message: str) -> BadRow:
    subject, relation = fields.get("subject"), fields.get("relation")
    known = isinstance(subject, str) and isinstance(relation, str)
    return BadRow(file, line, message, (str(subject), str(relation).strip()) if known else None)
