"""Reads every JSON format: our own records, Wikidata's entities, and SPARQL results."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import msgspec
from pydantic import Base64Bytes, Field

from kpstore.errors import BadFile
from kpstore.formats.columns import Cells, clean
from kpstore.formats.json_lines import Document, Objects, json_objects
from kpstore.formats.options import ColumnMapping, Name, ReadOptions
from kpstore.formats.rows import About, BadRow, NameFields, Notice, Redirect, Row, Triple, checked, checked_triple
from kpstore.formats.streams import Lines, numbered
from kpstore.formats.table import read_table
from kpstore.formats.wikidata_json import is_wikidata, wikidata_rows
from kpstore.formats.wikidata_terms import is_link
from kpstore.records import MAX_FACTS, Facts, Id, Record, Sentences

SYNONYMS = {"property": "relation", "predicate": "relation", "value": "object", "head": "subject", "tail": "object"}
_FIRST_ITEM = re.compile(r"\s*\[ *\n+(\{.*)(\n?)")
_DOCUMENT = re.compile(r'\s*(?:\[|\{ *\n|\{ *".*[,{\[] *+\n[ \t]++["{])')
_BINDINGS = re.compile(r'\s*\{\s*"head"\s*:\s*\{(?>.*?"vars"\s*:\s*(\[[^\]]*\])).*?"bindings"\s*:\s*\[', re.DOTALL)


class EntityFields(NameFields):
    facts: Facts | None = None
    sentences: Sentences | None = None
    vectors: Base64Bytes | None = None
    sources: (
        Annotated[dict[Name, Annotated[list[Name], Field(max_length=MAX_FACTS)]], Field(max_length=1000)] | None
    ) = None


class RedirectFields(Record):
    id: Id
    same_as: Id


class _Term(msgspec.Struct):
    type: str
    value: str


def _own_rows(fields: dict[str, Any], file: str, line: int) -> Iterator[Row]:
    if "subject" in fields or "head" in fields:
        fields = {name if SYNONYMS.get(name, name) in fields else SYNONYMS[name]: fields[name] for name in fields}
        row = checked_triple(fields, file, line)
        is_qid = isinstance(row, Triple) and not row.object_id and is_link(row.subject, row.object or "")
        yield row._replace(object=None, object_id=row.object) if is_qid and isinstance(row, Triple) else row
    elif "same_as" in fields:
        moved = checked(RedirectFields.model_validate, fields, file, line)
        yield moved if isinstance(moved, BadRow) else Redirect(moved.id, moved.same_as)
    elif isinstance(own := checked(EntityFields.model_validate, fields, file, line), BadRow):
        yield own
    else:
        yield About(own.id, own.label, own.aliases, own.description, own.sentences, own.vectors, own.sources, line=line)
        yield from (Triple(own.id, fact.relation, fact.object, fact.object_id) for fact in own.facts or ())


def _sparql_records(name: str, variables: object, bindings: Iterable[tuple[int, object]]) -> Iterator[Cells]:
    try:
        names = msgspec.convert(variables, list[str])
    except msgspec.ValidationError as error:
        raise BadFile(f"{name}: head.vars: {error}.") from error
    yield Cells(1, names)
    for line, binding in bindings:
        try:
            terms = msgspec.convert(binding, dict[str, _Term])
        except msgspec.ValidationError as error:
            yield Cells(line, ["?"], f"not a SPARQL result: {error}")
            continue
        cells = {key: "_:" * (term.type == "bnode") + clean(term.value) for key, term in terms.items()}
        yield Cells(line, [cells.get(variable, "") for variable in names])


def _is_dump(opening: str) -> bool:
    """Wikidata's array has an entity on each line, so one that is broken spoils no other."""
    if not (first := _FIRST_ITEM.match(opening)):
        return False
    if not first[2]:  # the line outlasts the opening
        return '"labels"' in first[1]
    try:
        return is_wikidata(json.loads(first[1].rstrip().removesuffix(",")))
    except (ValueError, RecursionError):
        return False


def _dump_objects(name: str, lines: Lines, notices: list[Notice]) -> Objects:
    def bare() -> Lines:
        last = ""
        for number, line in lines:
            if (last := line.strip() or last) not in ("[", "]"):
                yield number, line.rstrip().removesuffix(",")
        if last != "]":
            notices.append(Notice(f"{name} ends without its `]`, so it may be cut short", rows_missing=True))

    return json_objects(name, bare())


def read_json(
    name: str, opening: str, text: io.TextIOBase, options: ReadOptions, mapping: ColumnMapping
) -> Iterator[Row]:
    document, opening, notices = Document(name, text), re.sub(r"\r\n?", "\n", opening), list[Notice]()
    if results := _BINDINGS.match(opening):
        document.skip(results.end())
        try:
            variables = json.loads(results[1])
        except ValueError as error:
            raise BadFile(f"{name}: head.vars is not valid JSON.") from error
        yield from read_table(name, _sparql_records(name, variables, document.items()), options, mapping)
        return
    if _is_dump(opening):
        objects = _dump_objects(name, numbered(name, text), notices)
    else:
        objects = document.objects() if _DOCUMENT.match(opening) else json_objects(name, numbered(name, text))
    for line, fields in objects:
        if isinstance(fields, BadRow):
            yield fields
        elif is_wikidata(fields):
            yield from wikidata_rows(fields, name, line, options.identifiers)
        elif isinstance(fields.get("head"), dict) and isinstance(fields.get("results"), dict):
            bindings = fields["results"].get("bindings")
            rows = ((line, binding) for binding in (bindings if isinstance(bindings, list) else [bindings]))
            yield from read_table(name, _sparql_records(name, fields["head"].get("vars"), rows), options, mapping)
        else:
            yield from _own_rows(fields, name, line)
    yield from notices
