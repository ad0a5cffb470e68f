"""Cuts CSV and TSV into cells."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from kpstore.formats.columns import HEADER_WITHIN, Cells, best_header, clean
from kpstore.formats.options import ColumnMapping, ReadOptions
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


def _records(lines: Lines, delimiter: str) -> Iterator[Cells]:
    """A stray quote spoils one row only."""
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
        # A stray quote that a later row happens to close: each line is a whole row by itself.
        if cells and (len(taken) == 1 or any(own.count(delimiter) < len(cells) - 1 for _, own in taken)):
            yield Cells(number, list(map(clean, cells)))
            continue
        again.extendleft(reversed(taken[1:]))
        if delimiter == "\t":  # in most TSV, a quote is just a letter
            yield Cells(number, list(map(clean, text.split(delimiter))))
        else:
            yield Cells(number, list(map(clean, text.replace('"', "").split(delimiter))), _BAD_QUOTE)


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
