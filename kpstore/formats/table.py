"""CSV and TSV: a table of triples, or one of entities with a column for each relation."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from kpstore.errors import BadFile
from kpstore.formats.rows import NOT_UTF8, SYNONYMS, BadRow, EntityRow, Notice, Row, bad_row, checked, fact_row

Lines = Iterator[tuple[int, str]]
HEADER_WITHIN = 20  # lines; spreadsheets often have a title above it
MAX_ROW_LINES = 200
_DELIMITERS = "\t,;|"
_TRIPLE = ["subject", "relation", "object", "object_id"]
_ENTITY = ["id", "label", "aliases", "description"]
_WIKIDATA_TRIPLE = re.compile(r"Q\d+([\t,;|])P\d+\1")


def _records(lines: Lines, delimiter: str) -> Iterator[tuple[int, list[str], bool]]:
    """-> each record's line, its cells, and whether its quoting is sound. A stray quote spoils one row only."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def next_line() -> str | None:
        if line := again.popleft() if again else next(lines, None):
            taken.append(line)
        return line and line[1]

    while next_line():
        (number, text), cells = taken[0], None
        if '"' in text:
            reader = csv.reader(
                chain([text], islice(iter(next_line, None), MAX_ROW_LINES)),
                delimiter=delimiter,
                skipinitialspace=True,
                strict=True,
            )
            try:
                cells = next(reader)
            except csv.Error:
                cells = None
            # A stray quote that a later row happens to close: each line is a whole row by itself.
            if cells and len(taken) > 1 and all(line.count(delimiter) >= len(cells) - 1 for _, line in taken):
                cells = None
        sound = cells is not None or '"' not in text or delimiter == "\t"  # in most TSV, a quote is just a letter
        if cells is None:
            again.extendleft(reversed(taken[1:]))
            cells = (text if sound else text.replace('"', "")).split(delimiter)
        taken.clear()
        yield number, [cell.strip() for cell in cells], sound


def _columns(cells: list[str]) -> list[str] | None:
    """The header's columns under our own names, or None if it is no header."""
    plain = [cell.lower().replace(" ", "_") for cell in cells]
    as_triple = [SYNONYMS.get(name, name) for name in plain]
    if {"subject", "relation"} <= set(as_triple) and {"object", "object_id"} & set(as_triple):
        return as_triple
    if "label" not in plain:
        plain = ["label" if name == "name" else name for name in plain]
    if {"id", "label"} <= set(plain):
        return [name if name in _ENTITY else cell for name, cell in zip(plain, cells, strict=True)]
    return None


def _find_header(name: str, opening: list[tuple[int, str]]) -> tuple[int, str, list[str]]:
    """-> how many lines are not data, the delimiter, and the columns"""
    if headless := _WIKIDATA_TRIPLE.match(opening[0][1]):
        return 0, headless[1], _TRIPLE[:3]
    for at, line in enumerate(opening):
        for delimiter in _DELIMITERS:
            if columns := _columns(next(_records(iter([line]), delimiter))[1]):
                _check_header(f"{name}:{line[0]}", columns)
                return at + 1, delimiter, columns
    if "\0" in opening[0][1]:
        raise BadFile(f"{name} is not UTF-8 text. Save it as CSV, TSV or JSON Lines in UTF-8.")
    raise BadFile(f"{name} has no header that names its columns: `subject,relation,object` or `id,label`.")


def _check_header(place: str, columns: list[str]) -> None:
    named = [column for column in columns if column]
    if re.search("[\ud800-\udfff]", "".join(named)):
        raise BadFile(f"{place}: {NOT_UTF8}.")
    if len(set(named)) < len(named):
        raise BadFile(f"{place}: the column {max(named, key=named.count)!r} appears twice.")


def _holds_triples(columns: list[str]) -> bool:
    return {"subject", "relation"} <= set(columns) and bool({"object", "object_id"} & set(columns))


def _entity_row(cells: Mapping[str, Any]) -> EntityRow:
    fields = {column: cell for column, cell in cells.items() if column in _ENTITY}
    if "aliases" in fields:
        fields["aliases"] = re.split(r"[|;\n]", fields["aliases"])
    facts = [{"relation": column, "object": cell} for column, cell in cells.items() if column not in _ENTITY]
    return EntityRow.model_validate(fields | {"facts": facts})


def read_table(name: str, lines: Lines) -> Iterator[Row]:
    opening = list(islice(lines, HEADER_WITHIN))
    skipped, delimiter, columns = _find_header(name, opening)
    for number, cells, _ in _records(iter(opening[: max(0, skipped - 1)]), delimiter):
        if sum(map(bool, cells)) >= sum(map(bool, columns)):
            yield BadRow(name, number, "the row stands above the header")
    build = fact_row if _holds_triples(columns) else _entity_row
    unused = [column for column in columns if build is fact_row and column and column not in _TRIPLE]
    if unused:
        yield Notice(f"{name}: not imported, as a triple has no place for them: the columns {', '.join(unused)}")
    header = next(_records(iter(opening[skipped - 1 : skipped]), delimiter))[1] if skipped else None
    for number, cells, sound in _records(chain(opening[skipped:], lines), delimiter):
        if not any(cells) or [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            continue
        fields = {column: cell for column, cell in zip(columns, cells, strict=False) if column and cell}
        if not sound:
            yield bad_row(
                fields, name, number, 'a quote is not closed, or one inside a quoted cell is not doubled ("")'
            )
        elif len(fields) < sum(map(bool, cells)):
            yield bad_row(fields, name, number, f"a cell has no column; quote any value that holds {delimiter!r}")
        elif fields.keys() == {"id"}:
            yield BadRow(name, number, "the row has an id and nothing else")
        else:
            yield checked(build, {c: cell for c, cell in fields.items() if c not in unused}, name, number)
