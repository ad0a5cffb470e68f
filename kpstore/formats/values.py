"""Turns the text of a cell into a fact."""

import re
from collections import defaultdict

from kpstore.formats.dates import from_stamp, readings
from kpstore.formats.options import DateOrder
from kpstore.formats.rows import BadRow, Lacks, Pending, Row, pending, triple
from kpstore.formats.wikidata_terms import MEDIA, UNKNOWN_VALUE, entity_in

_NUMBER = re.compile(r"[-+]?[\d.,' \u00a0\u202f]*\d(?:[eE][-+]?\d+)?")
_MAY_BE_DATE = re.compile(r"(?=.{8,40}$).*\d{4}")
_DATE_HEADER = re.compile(r"date|founded|born|\b(?:since|until|created|updated|expires|opened)", re.IGNORECASE)
_SERIAL = re.compile(r"[1-5]\d{4}(?:\.\d+)?")
_DATE_MARK = re.compile(r"[-/.]")
NOT_CALCULATED = "#NOT CALCULATED!"
CELL_ERRORS = {
    error: f"the cell holds the error {error}"
    for error in ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!")
} | {NOT_CALCULATED: "the cell holds a formula that was never calculated"}


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


class Values:
    def __init__(self, file: str, dates: DateOrder | None, identifiers: bool) -> None:
        self._file, self._dates, self._identifiers = file, dates, identifiers
        # For each separator, the orders shown by dates that can be read in one order only.
        self._orders_shown: dict[str, set[str]] = defaultdict(set)
        self.notices: dict[str, None] = {}
        self.is_from_wikidata = False

    def fact(self, subject: str, relation: str, text: str, line: int, as_link: bool = False) -> Row | None:
        """None for a value that stays out."""
        if text.startswith("http"):
            if entity := entity_in(text):
                return triple(subject, relation, None, entity, self._file, line)
            if UNKNOWN_VALUE.match(text) or (MEDIA.match(text) and not self._identifiers):
                return None
        if text in CELL_ERRORS:
            return BadRow(self._file, line, f"{relation}: {CELL_ERRORS[text]}", subject, relation)
        if as_link and not is_number(text):
            return pending(subject, relation, text, Lacks.ENTITY, "", self._file, line)
        if as_link:
            self._note(f"numbers under {relation!r} stay text; if they are ids, map the column as `object_id`")
        if self._dates != "as-typed" and _MAY_BE_DATE.match(text):
            return self._date(subject, relation, text, line)
        if _SERIAL.fullmatch(text) and _DATE_HEADER.search(relation):
            self._note(f"numbers under {relation!r} stay as they are; if they are dates, format them so and save again")
        return triple(subject, relation, text, None, self._file, line)

    def _note(self, message: str) -> None:
        if len(self.notices) < 100:
            self.notices[f"{self._file}: {message}"] = None

    def _date(self, subject: str, relation: str, text: str, line: int) -> Row:
        if stamp := from_stamp(text, self.is_from_wikidata):
            return triple(subject, relation, stamp, None, self._file, line)
        dates = readings(text, self._dates)
        if len(dates) == 2 and not self._dates:
            return pending(subject, relation, text, Lacks.DATE_ORDER, str(line), self._file, line)
        if len(dates) == 1 and (order := next(iter(dates))):
            if self._dates not in (None, order):
                message = (
                    f"{relation}: the date {text} can only be {order}, but the dates were said to be {self._dates}"
                )
                return BadRow(self._file, line, message, subject, relation)
            self._orders_like(text).add(order)
        return triple(
            subject, relation, dates.get(self._dates) or next(iter(dates.values()), text), None, self._file, line
        )

    def _orders_like(self, date: str) -> set[str]:
        return self._orders_shown[_DATE_MARK.findall(date)[0]]

    def settle_date(self, row: Pending) -> Row:
        """Once the whole table is read: its other dates show the order, or nothing does."""
        dates, line = readings(row.text), int(row.hint)
        for order, spelled in dates.items():
            if self._orders_like(row.text) == {order}:
                return triple(row.subject, row.relation, spelled, None, self._file, line)
        message = (
            f"{row.relation}: the date {row.text} is ambiguous, {' or '.join(dates.values())}; "
            "give --dates day-first, month-first or as-typed"
        )
        return BadRow(self._file, line, message, row.subject, row.relation)
