"""Reads the sheets of an xlsx file, each cell as it shows."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from typing import Any

from kpstore.errors import BadFile, NoHeader
from kpstore.formats.columns import Cells, clean
from kpstore.formats.number_formats import shown_duration, shown_number
from kpstore.formats.options import MAX_COLUMNS, ColumnMapping, ReadOptions, TableReading
from kpstore.formats.rows import Notice, Row
from kpstore.formats.streams import check_expansion
from kpstore.formats.table import read_table
from kpstore.formats.values import NOT_CALCULATED

MAX_SHEET_ROWS = 1 << 20  # Excel's own limit
MAX_HELD_BYTES = 128 * 1024**2  # of the parts that are not sheets, which are read into memory
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.')


def _shown(cell: Any, formula: Any) -> str:
    value = cell.value
    if value is None:  # a formula whose result is an empty text has the type "str"
        return NOT_CALCULATED if formula.data_type == "f" and cell.data_type == "n" else ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return shown_number(value, cell.number_format or "")
    if isinstance(value, timedelta):
        return shown_duration(value)
    if isinstance(value, datetime) and value.time() == time():
        layout = _LITERALS.sub("", cell.number_format or "").lower()
        return value.date().isoformat()[: 10 if "d" in layout or "y" not in layout else 7 if "m" in layout else 4]
    return value.isoformat() if isinstance(value, date | time) else clean(str(value))


def _merged_down(sheet: Any) -> dict[int, dict[int, int]]:
    """-> by the first line and the column of each merged cell, its last line. openpyxl's streaming reader has none."""
    from openpyxl.utils import column_index_from_string

    merged: dict[int, dict[int, int]] = {}
    with sheet._get_source() as source:
        window = b""
        while more := source.read(1 << 20):
            window = window[-64:] + more
            for column, first, last in _MERGED.findall(window):
                merged.setdefault(int(first), {})[column_index_from_string(column.decode()) - 1] = int(last)
    return merged


def _records(name: str, values: Any, formulas: Any) -> Iterator[Cells]:
    values.reset_dimensions()  # some writers state them wrongly
    formulas.reset_dimensions()
    width, merged = 0, _merged_down(values)
    spanning: dict[int, tuple[int, str]] = {}  # by column, the last line and the text
    for line, pair in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        if line > MAX_SHEET_ROWS:
            raise BadFile(f"{name} has more than {MAX_SHEET_ROWS:,} rows.")
        cells = list(map(_shown, *(row[: MAX_COLUMNS + 1] for row in pair)))
        width = max(width, len(cells))
        if any(cells):
            cells += [""] * (width - len(cells))
            spanning |= {at: (last, cells[at]) for at, last in merged.get(line, {}).items() if at < width}
            for at, (last, text) in spanning.items():
                cells[at] = text if line <= last else cells[at]
            yield Cells(line, cells)


def _check_size(name: str, file: io.BufferedReader) -> None:
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise BadFile(f"{name} is a zip archive, but no xlsx workbook. Unpack it, or save the sheet as xlsx or CSV.")
    check_expansion(name, file.seek(0, io.SEEK_END), sum(part.file_size for part in parts))
    held = (part for part in parts if not part.filename.startswith(("xl/worksheets/", "xl/media/")))
    if sum(part.file_size for part in held) > MAX_HELD_BYTES:
        raise BadFile(f"{name} holds over {MAX_HELD_BYTES >> 20} MiB of text and styles. Save it as CSV.")


def _sheets(name: str, file: io.BufferedReader, only: str | None) -> Iterator[tuple[str, Iterator[Cells]]]:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
        books = [load_workbook(file, read_only=True, data_only=as_values) for as_values in (True, False)]
    with closing(books[0]), closing(books[1]):
        if only and only not in books[0].sheetnames:
            raise BadFile(f"{name} has no sheet {only!r}, only {', '.join(books[0].sheetnames)}.")
        for values, formulas in zip(*(book.worksheets for book in books), strict=True):
            if values.title == only or (not only and values.sheet_state == "visible"):
                place = f"{name}[{values.title}]"
                yield place, _records(place, values, formulas)


def read_workbook(name: str, file: io.BufferedReader, options: ReadOptions, mapping: ColumnMapping) -> Iterator[Row]:
    """Every visible sheet that has a header."""
    refusals: list[NoHeader] = []
    was_read = False
    try:
        _check_size(name, file)
        for place, records in _sheets(name, file, mapping.sheet):
            try:
                for row in read_table(place, records, options, mapping):
                    was_read = was_read or (isinstance(row, TableReading) and row.kind != "unknown")
                    yield row
            except NoHeader as refusal:
                refusals.append(refusal)
    except BadFile:
        raise
    except Exception as error:  # openpyxl raises whatever its parts do
        raise BadFile(f"{name} is damaged, or no xlsx workbook: {error}.") from error
    if not was_read:
        raise refusals[0] if refusals else BadFile(f"{name} has no visible sheet.")
    yield from (Notice(f"A sheet was left out: {refusal}") for refusal in refusals if "is empty" not in str(refusal))
