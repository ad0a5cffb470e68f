"""Gives dates one spelling, 2024-01-31, with no more precision than they have."""

import re
from datetime import date

from kpstore.formats.options import DateOrder

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_OF = {name[:size]: at for at, name in enumerate(_MONTHS, 1) for size in (3, 4, len(name))}
_TIME = r"(?:[T ](?P<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?) ?(?P<zone>Z|UTC|[+-]\d\d:?\d\d)?)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_SPELLINGS = [
    re.compile(spelling + _TIME, re.ASCII | re.IGNORECASE)
    for spelling in (
        r"(?P<year>[12]\d{3})(?P<mark>[-/])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        _DAY + r"(?: of)?[ -](?P<month>[a-z]{3,9})\.?(?:,? |-)(?P<year>[12]\d{3})",
        r"(?P<month>[a-z]{3,9})\.? " + _DAY + r",? (?P<year>[12]\d{3})",
    )
]
_YEAR_LAST = re.compile(r"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<year>[12]\d{3})" + _TIME, re.ASCII)
_STAMP = re.compile(r"([+-]?\d{4,16})-(\d\d)-(\d\d)T00:00:00Z")
DAY, MONTH, YEAR, DECADE, CENTURY, MILLENNIUM = 11, 10, 9, 8, 7, 6  # Wikidata's precisions


def _iso(found: re.Match[str], month: str, day: str) -> str | None:
    try:
        number = int(month) if month.isdigit() else _MONTH_OF.get(month.lower(), 0)
        day_text = date(int(found["year"]), number, int(day)).isoformat()
    except ValueError:
        return None
    zone = re.sub(r"^(UTC|[+-]00:?00)$", "Z", (found["zone"] or "").upper())
    zone = f"{zone[:3]}:{zone[-2:]}" if len(zone) > 1 else zone
    if not found["time"] or (zone in ("", "Z") and not found["time"].strip("0:.")):
        return day_text
    return f"{day_text}T{found['time']}{zone}"


def readings(text: str, given: DateOrder | None = None) -> dict[DateOrder | None, str]:
    """Each date that the text can be, under the order of day and month that it takes. None where that is plain."""
    if found := _YEAR_LAST.fullmatch(text):
        day_first, month_first = _iso(found, found["b"], found["a"]), _iso(found, found["a"], found["b"])
        is_plain = found["mark"] == "." and given != "month-first"  # no country puts 1.2.2024 in January
        if day_first and (day_first == month_first or is_plain):
            return {None: day_first}
        both: dict[DateOrder | None, str | None] = {"day-first": day_first, "month-first": month_first}
        return {order: spelled for order, spelled in both.items() if spelled}
    for spelling in _SPELLINGS:
        if (found := spelling.fullmatch(text)) and (spelled := _iso(found, found["month"], found["day"])):
            return {None: spelled}
    return {}


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def at_precision(year: int, month: int, day: int, precision: int) -> str:
    """A negative year is that many years BCE, as in Wikidata's JSON."""
    era, year = " BCE" if year < 0 else "", abs(year)
    if precision >= MONTH and month:
        return f"{year:04}-{month:02}" + (f"-{day:02}" if precision >= DAY and day else "") + era
    if precision == DECADE:
        return f"{year // 10 * 10}s{era}"
    if precision == CENTURY:
        return f"{_ordinal(-(-year // 100))} century{era}"
    if precision == MILLENNIUM:
        return f"{_ordinal(-(-year // 1000))} millennium{era}"
    return f"{year:,}{era}" if year > 9999 else f"{year}{era}"


def from_stamp(text: str, lost_precision: bool) -> str | None:
    """A Wikidata time with no precision beside it. In RDF and SPARQL a year reads as 1 January, and 1 BCE is 0."""
    if not (found := _STAMP.fullmatch(text)):
        return None
    year, month, day = map(int, found.groups())
    if not lost_precision:
        return at_precision(year, month, day, DAY)
    return at_precision(year - (year <= 0), month, day, YEAR if (month, day) == (1, 1) else DAY)
