"""Turns Wikidata's JSON entities into rows: the statements of best rank that still hold."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any

import msgspec

from kpstore.formats.dates import MONTH, at_precision
from kpstore.formats.rows import About, BadRow, Lacks, Mirrored, Notice, Redirect, Row, Triple, about, pending, triple
from kpstore.formats.wikidata_terms import ITS_FACTS, ITS_LABEL, SITE_PROPERTIES, WIKIDATA, entity_in

LANGUAGES = ("en", "mul")
FETCHED = "kpserve fetched"  # marks a reply that is Wikidata's present state, and not an old file
END_TIME = "P582"
_IDENTIFIERS = ("external-id", "commonsMedia", "geo-shape", "tabular-data", "localMedia")
_JULIAN = "Q1985786"
_TIME = re.compile(r"([+-]?\d{1,16})-(\d\d)-(\d\d)T")
_Id = Annotated[str, msgspec.Meta(pattern=r"^[A-Z][1-9][0-9]{0,18}\Z")]
_Empty = Annotated[list[Any], msgspec.Meta(max_length=0)]  # PHP writes an empty map as []


class _Text(msgspec.Struct):
    value: str


class _Value(msgspec.Struct):
    type: str
    value: Any


class _Snak(msgspec.Struct):
    snaktype: str
    datatype: str = ""
    datavalue: _Value | None = None


class _Statement(msgspec.Struct):
    mainsnak: _Snak
    rank: str = "normal"
    qualifiers: dict[str, list[_Snak]] | _Empty = {}


class _Moved(msgspec.Struct):
    old: _Id = msgspec.field(name="from")


class _Entity(msgspec.Struct):
    id: _Id
    missing: Any = None
    redirects: _Moved | None = None
    labels: dict[str, _Text] | _Empty = {}
    descriptions: dict[str, _Text] | _Empty | None = None
    aliases: dict[str, list[_Text]] | _Empty | None = None
    claims: dict[_Id, list[_Statement]] | _Empty | None = None


def is_wikidata(fields: dict[str, Any]) -> bool:
    return "claims" in fields or "labels" in fields or "entities" in fields


def _has_ended(statement: _Statement) -> bool:
    return any(snak.snaktype != "novalue" for snak in dict(statement.qualifiers or {}).get(END_TIME, ()))


def _best(statements: list[_Statement]) -> list[_Snak]:
    ranked = [s for s in statements if s.rank == "preferred"] or [s for s in statements if s.rank == "normal"]
    return [statement.mainsnak for statement in [s for s in ranked if not _has_ended(s)] or ranked]


def _time(value: dict[str, Any]) -> str:
    if not (found := _TIME.match(value["time"])):
        raise ValueError(f"{value['time']!r:.40} is no time")
    (year, month, day), precision = map(int, found.groups()), int(value["precision"])
    is_julian = precision > MONTH and value.get("calendarmodel", "").endswith(_JULIAN)
    return at_precision(year, month, day, precision) + " (Julian)" * is_julian


def _fact(subject: str, relation: str, data: _Value, file: str, line: int) -> Row:
    value, text, link = data.value, None, None
    if data.type == "wikibase-entityid":
        link = value.get("id") or {"item": "Q", "property": "P"}[value["entity-type"]] + str(value["numeric-id"])
        if not link.startswith(("Q", "P")):
            return Notice(f"{file}: left out: a statement whose value is a lexeme or a schema")
    elif data.type == "quantity":
        text = str(value["amount"]).removeprefix("+")
        Decimal(text)
        if unit := entity_in(value.get("unit", "")):
            return pending(subject, relation, text, Lacks.UNIT, unit, file, line)
    elif data.type == "time":
        text = _time(value)
    elif data.type == "globecoordinate":
        text = ", ".join(f"{round(float(value[part]), 6):.10g}" for part in ("latitude", "longitude"))
    else:
        text = (value["text"] if data.type == "monolingualtext" else value).strip()
    return triple(subject, relation, text, link, file, line)


def _facts(subject: str, relation: str, snaks: list[_Snak], file: str, line: int) -> Iterator[Row]:
    values = [snak.datavalue for snak in snaks if snak.snaktype == "value" and snak.datavalue]
    try:
        in_english = [v for v in values if v.type == "monolingualtext" and v.value["language"] in LANGUAGES]
        yield from [_fact(subject, relation, value, file, line) for value in in_english or values]
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        yield BadRow(file, line, f"{subject} {relation}: the value is malformed: {error!r:.80}", subject, relation)
    if not values:
        yield Triple(subject, relation)


def _names(entity: _Entity, file: str, line: int, is_fetched: bool) -> Row:
    def own(texts: Any) -> list[Any]:
        return [texts[language] for language in LANGUAGES if language in (texts or ())]

    labels = [text.value for text in own(entity.labels)]
    aliases = labels[1:] + [text.value for texts in own(entity.aliases) for text in texts]
    descriptions = [text.value for text in own(entity.descriptions)]
    row = about(
        file,
        line,
        id=entity.id,
        label=labels[0] if labels else None,
        aliases=None if entity.aliases is None else [alias for alias in aliases if alias not in labels[:1]],
        description=None if entity.descriptions is None else "".join(descriptions[:1]),
    )
    if not (is_fetched and isinstance(row, About)):
        return row
    given = [ITS_LABEL] * bool(labels) + [ITS_FACTS] * (entity.claims is not None)
    return row._replace(label=row.label or "", sources={WIKIDATA: given})


def _statement_rows(entity: _Entity, file: str, line: int, identifiers: bool) -> Iterator[Row]:
    for relation, statements in dict(entity.claims or {}).items():
        is_identifier = relation in SITE_PROPERTIES or any(s.mainsnak.datatype in _IDENTIFIERS for s in statements)
        if identifiers or not is_identifier:
            yield from _facts(entity.id, relation, _best(statements), file, line)


def wikidata_rows(fields: dict[str, Any], file: str, line: int, identifiers: bool) -> Iterator[Row]:
    """Takes one entity, or a reply that wraps several."""
    wrapped, is_fetched = fields.get("entities"), FETCHED in fields
    for asked, given in wrapped.items() if isinstance(wrapped, dict) else [(fields.get("id"), fields)]:
        try:
            entity = msgspec.convert(given, _Entity)
            old = entity.redirects.old if entity.redirects else msgspec.convert(asked, _Id)
        except (msgspec.ValidationError, UnicodeError) as error:
            yield BadRow(file, line, f"not a Wikidata entity: {error}", asked if isinstance(asked, str) else None)
            continue
        if entity.missing is not None:
            yield Notice(f"{file}: Wikidata has no {entity.id}")
            yield from [Mirrored(entity.id, None)] * is_fetched
        elif not entity.id.startswith(("Q", "P")):
            yield Notice(f"{file}: left out: a lexeme or a media file")
        else:
            yield from [Redirect(old, entity.id)] * (old != entity.id)
            yield _names(entity, file, line, is_fetched)
            yield from _statement_rows(entity, file, line, identifiers)
            if is_fetched and entity.claims is not None:
                yield Mirrored(entity.id, list(entity.claims or ()))
