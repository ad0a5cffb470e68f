"""What every format yields."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from kpstore.formats.options import TableReading
from kpstore.records import (
    MAX_ID,
    MAX_NAME,
    MAX_TEXT,
    Aliases,
    Description,
    Fact,
    Id,
    Label,
    Record,
    describe,
)

NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8, or name its encoding with --encoding"


class About(NamedTuple):
    """An entity's own fields. What is None stays as it is in the store."""

    id: str
    label: str | None = None  # empty where Wikidata has none just now
    aliases: list[str] | None = None
    description: str | None = None
    sentences: list[str] | None = None
    vectors: bytes | None = None
    sources: dict[str, list[str]] | None = None
    fallback: str | None = None  # the label, if there is no other
    line: int = 0


class Triple(NamedTuple):
    """With neither `object` nor `object_id` it is a blank cell: the relation has no value."""

    subject: str
    relation: str
    object: str | None = None
    object_id: str | None = None


class Lacks(IntEnum):
    ENTITY = 0  # the text names an entity
    UNIT = 1  # the text is an amount, and the hint the id of its unit
    DATE_ORDER = 2  # the text is a date like 01/02/2024, and the hint its line


class Pending(NamedTuple):
    """A fact whose value can be settled only once more has been read."""

    subject: str
    relation: str
    text: str
    lacks: Lacks
    hint: str = ""


class Redirect(NamedTuple):
    old: str
    new: str


class Mirrored(NamedTuple):
    """Fetched just now, so the entity has no Wikidata properties but these. With None, it was deleted."""

    id: str
    properties: list[str] | None


class BadRow(NamedTuple):
    file: str
    line: int
    message: str
    subject: str | None = None  # where the row shows them
    relation: str | None = None


class Notice(NamedTuple):
    message: str
    rows_missing: bool = False
    subject: str | None = None  # of a row that was left out


Row = About | Triple | Pending | Redirect | Mirrored | BadRow | Notice | TableReading
Built = TypeVar("Built")


class FactFields(Fact):
    subject: Id


class NameFields(Record):
    id: Id
    label: Label | None = None
    aliases: Aliases | None = None
    description: Description | None = None


def checked(
    build: Callable[[Mapping[str, Any]], Built], fields: Mapping[str, Any], file: str, line: int
) -> Built | BadRow:
    try:
        return build(fields)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        cause = NOT_UTF8 if first["type"] == "string_unicode" else first["msg"]
        shown = [
            text.strip() if isinstance(text, str) else None for text in map(fields.get, ("subject", "id", "relation"))
        ]
        message = ": ".join(filter(None, [describe(first["loc"]), cause]))
        return BadRow(file, line, message, shown[0] or shown[1], shown[2])


def checked_triple(fields: Mapping[str, Any], file: str, line: int) -> Triple | BadRow:
    fact = checked(FactFields.model_validate, fields, file, line)
    return fact if isinstance(fact, BadRow) else Triple(fact.subject, fact.relation, fact.object, fact.object_id)


def triple(subject: str, relation: str, text: str | None, link: str | None, file: str, line: int) -> Triple | BadRow:
    """Takes stripped texts. Most rows are plainly sound, and are spared the cost of the full check."""
    if (
        0 < len(subject) <= MAX_ID
        and 0 < len(relation) <= MAX_NAME
        and (text or link)
        and len(text or "") <= MAX_TEXT
        and len(link or "") <= MAX_ID
        and f"{subject}{relation}{text}{link}".isprintable()
    ):
        return Triple(subject, relation, text or None, link or None)
    fields = {"subject": subject, "relation": relation, "object": text or None, "object_id": link or None}
    return checked_triple(fields, file, line)


def pending(subject: str, relation: str, text: str, lacks: Lacks, hint: str, file: str, line: int) -> Pending | BadRow:
    row = triple(subject, relation, text, None, file, line)
    return row if isinstance(row, BadRow) else Pending(subject, relation, text, lacks, hint)


def about(file: str, line: int, fallback: str | None = None, **fields: object) -> About | BadRow:
    names = checked(NameFields.model_validate, fields, file, line)
    if isinstance(names, BadRow):
        return names
    return About(names.id, names.label, names.aliases, names.description, fallback=fallback and fallback[:MAX_NAME])
