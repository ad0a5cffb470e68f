"""Cuts CSV and TSV into cells."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from kpstore.formats.columns import Cells, best_header, clean
from kpstore.formats.options import HEADER_WITHIN, ColumnMapping, ReadOptions
from kpstore.formats.rows import Row
from kpstore.formats.streams import Lines
from kpstore.formats.table import read_table

MAX_ROW_LINES = 200
MAX_SEPARATORS = 100_000
_DELIMITERS = "\t,;|"
_WIKIDATA_TRIPLE = re.compile(r"Q\d+([\t,;|])P\d+\1")
_SPARQL_TSV = re.compile(r"\?\w+(?:\t\?\w+)+")
_TERM = re.compile(r'<(.*)>|"(.*)"(?:@[\w-]+|\^\^<[^<>]*>)?')
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
_BAD_QUOTE = 'a quote is not closed, or one inside a quoted cell is not doubled ("")'
_ONE_CELL_OR_ROWS = (
    "lines {} to {} are one row with a long cell, or several with stray quotes; quote every cell to say which"
)


def _look_like_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether lines that a quote joins are rather whole rows, with a stray quote that a later one happens to close."""
    if f'"{delimiter}' in lines[0] or (f"{delimiter} " in lines[-1] and f"{delimiter} " not in lines[0]):
        return False  # the writer knows how to quote, or the last line is prose
    return all(line.count(delimiter) == width - 1 and not line.startswith(delimiter) for line in lines)


def _records(lines: Lines, delimiter: str) -> Iterator[Cells]:
    """A stray quote spoils one row only, unless a later row closes it."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def next_line() -> str | None:
        if line := again.popleft() if again else next(lines, None):
            taken.append(line)
        return line and line[1]

    while line := again.popleft() if again else next(lines, None):
        number, text = line
        if len(text) > MAX_SEPARATORS and text.count(delimiter) > MAX_SEPARATORS:
            yield Cells(number, [text[:1]], f"the row has over {MAX_SEPARATORS:,} separators")
            continue
        if '"' not in text:
            tidy = str.strip if text.isascii() and "\0" not in text else clean
            yield Cells(number, list(map(tidy, text.split(delimiter))))
            continue
        taken[:] = [line]
        following = islice(iter(next_line, None), MAX_ROW_LINES)
        try:
            cells = next(csv.reader(chain([text], following), delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            cells = []
        if cells and (len(taken) == 1 or not _look_like_rows([own for _, own in taken], delimiter, len(cells))):
            yield Cells(number, list(map(clean, cells)))
        elif delimiter == "\t":  # in most TSV, a quote is just a letter
            again.extendleft(reversed(taken[1:]))
            yield Cells(number, list(map(clean, text.split(delimiter))))
        else:
            spoiled, fault = (taken, _ONE_CELL_OR_ROWS.format(number, taken[-1][0])) if cells else ([line], _BAD_QUOTE)
            again.extendleft(reversed(taken[len(spoiled) :]))
            yield from [
                Cells(at, list(map(clean, own.replace('"', "").split(delimiter))), fault) for at, own in spoiled
            ]


def _bare(term: str) -> str:
    """SPARQL's TSV writes <an address>, "a text"@en and "7"^^<a type>."""
    found = _TERM.fullmatch(term := clean(term))
    return (
        re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), found[1] or found[2] or "")
        if found
        else term
    )


def read_delimited(name: str, lines: Lines, options: ReadOptions, mapping: ColumnMapping) -> Iterator[Row]:
    opening = list(islice((line for line in lines if line[1].strip()), 1))
    opening += islice(lines, HEADER_WITHIN)
    if opening and (headless := _WIKIDATA_TRIPLE.match(opening[0][1])):
        header = Cells(0, ["subject", "relation", "object"])
        return read_table(name, chain([header], _records(chain(opening, lines), headless[1])), options, mapping)
    if opening and _SPARQL_TSV.fullmatch(opening[0][1].strip()):
        terms = (Cells(number, list(map(_bare, line.split("\t")))) for number, line in chain(opening, lines))
        return read_table(name, terms, options, mapping)
    delimiter = max(_DELIMITERS, key=lambda mark: best_header(list(_records(iter(opening), mark)), mapping)[0])
    return read_table(name, _records(chain(opening, lines), delimiter), options, mapping)
