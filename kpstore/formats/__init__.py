"""Reads import files, row by row."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

from kpstore.errors import BadFile
from kpstore.formats.json_lines import read_json_lines
from kpstore.formats.rows import MAX_LINE, Row
from kpstore.formats.table import read_table


def _lines(name: str, text: io.TextIOWrapper) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise BadFile(f"{name}:{number}: the line is longer than {MAX_LINE:,} characters.")
        yield number, line


@contextmanager
def text_lines(name: str, file: io.BufferedReader) -> Iterator[Iterator[tuple[int, str]]]:
    """The numbered lines of a UTF-8 file, gzipped or not. Bad bytes become surrogates, which fail their row."""
    data: BinaryIO | gzip.GzipFile = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    try:
        with io.TextIOWrapper(data, encoding="utf-8-sig", errors="surrogateescape") as text:
            yield _lines(name, text)
    except (OSError, EOFError, zlib.error) as error:
        raise BadFile(f"{name} is damaged or cut short: {error}.") from error


def read_rows(name: str, file: io.BufferedReader) -> Iterator[Row]:
    """JSON Lines or a table. The content decides, since an upload need not have a name."""
    with text_lines(name, file) as lines:
        first = next((line for line in lines if line[1].strip()), None)
        if first is None:
            raise BadFile(f"{name} is empty.")
        is_json = first[1].lstrip().startswith(("{", "[")) or name.removesuffix(".gz").endswith((".jsonl", ".ndjson"))
        yield from (read_json_lines if is_json else read_table)(name, chain([first], lines))
