"""Compares a claimed value with a stored one, as dates, as quantities or as words."""

import re
from datetime import datetime
from decimal import Decimal
from difflib import SequenceMatcher
from enum import Enum, auto
from typing import NamedTuple

from dateutil import parser as dates

from kpstore.names import fold_name
from models.tasks.english import DEMONYMS
from models.text import relation_words
from service.linking.tagged import has_digit

NEARLY_SPELLED = 0.85
ROUNDED_FROM = 10_000  # "40" denies 42, but "3.6 million" does not deny 3,644,826


class Agreement(Enum):
    SAME = auto()
    DIFFERENT = auto()
    OTHER_WORDS = auto()  # which may still mean the same, or something wider
    UNCLEAR = auto()


_UNIT_NAMES = """
$ usd dollar | € eur euro | £ gbp | ¥ jpy yen | chf franc | pound lb | % percent | kg kilogram kilo | g gram
mg milligram | t tonne ton | oz ounce | km kilometre kilometer | m metre meter | cm centimetre centimeter
mm millimetre millimeter | mi mile | ft foot feet | inch inche | l litre liter | ml | kb | mb | gb | tb | w watt
kw | v volt | °c | °f | ms | sec second | min minute | h hr hour | day | week | month | yr year | mph | km/h
"""
_UNITS = {name: names.split()[0] for names in re.split(r" \| |\n", _UNIT_NAMES.strip()) for name in names.split()}
_SCALES = {"thousand": 3, "k": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12}
_SMALL = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_QUANTITY = re.compile(
    r"(?P<currency>[$€£¥]|usd|eur|gbp|chf)? ?"
    r"(?P<amount>[-+]?(?:[1-9]\d{0,2}(?:,\d{3}){1,9}|[1-9]\d{0,29}|0)(?:\.\d{1,30})?)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})\b)? ?(?P<unit>[^\d.,][^\d]*)?"
)
_DATE = re.compile(
    r"\d+([-/.])\d+\1\d+|^\d{4}-\d\d$|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|\d:\d\d|\d ?[ap]m\b"
)
_FIELDS = ("year", "month", "day", "hour", "minute")
_UNSAID = datetime(1204, 1, 1, 1, 1), datetime(1208, 3, 3, 3, 3)  # what differs between two parses was not written
BOUNDS = {
    **dict.fromkeys(["more than", "greater than", "over", "above", "after", "later than", "exceeds"], (1,)),
    **dict.fromkeys(["less than", "fewer than", "under", "below", "before", "earlier than"], (-1,)),
    "at least": (0, 1),
    "at most": (-1, 0),
}


class Quantity(NamedTuple):
    amount: Decimal
    unit: str


def unit_of(word: str) -> str | None:
    return _UNITS.get(word) or _UNITS.get(word.removesuffix("s"))


def _quantity(text: str) -> Quantity | None:
    first, blank, rest = text.partition(" ")
    found = _QUANTITY.fullmatch(f"{_SMALL.index(first)}{blank}{rest}" if first in _SMALL else text.replace("−", "-"))
    if not found or found["unit"] == "s":  # "1860s"
        return None
    unit = " ".join(unit_of(word) or word for word in f"{found['currency'] or ''} {found['unit'] or ''}".split())
    return Quantity(Decimal(found["amount"].replace(",", "")).scaleb(_SCALES.get(found["scale"], 0)), unit)


def _readings(text: str) -> list[dict[str, int]]:
    """The fields of a date that were written, both day first and month first. None if it is no date."""
    if re.fullmatch(r"\d{3,4}", text):
        return [{"year": int(text)}]
    try:
        parses = [
            [dates.parse(text, default=unsaid, dayfirst=day_first, ignoretz=True) for unsaid in _UNSAID]
            for day_first in ([False] if text[:4].isdigit() else [False, True])
        ]
    except (ValueError, OverflowError):
        return []
    return [{name: getattr(a, name) for name in _FIELDS if getattr(a, name) == getattr(b, name)} for a, b in parses]


def _date_order(claimed: dict[str, int], stored: dict[str, int], bounded: bool) -> int | None:
    if bounded and "year" not in claimed.keys() & stored.keys():
        return None
    for name in (name for name in claimed if name in stored and claimed[name] != stored[name]):
        # Exports write a bare year as 1 January.
        is_filler = name != "year" and (stored.get("month"), stored.get("day")) == (1, 1)
        return None if is_filler else 1 if stored[name] > claimed[name] else -1
    return 0 if claimed and claimed.keys() <= stored.keys() else None


def _quantity_order(claimed: Quantity, stored: Quantity, relation: str, bounded: bool) -> int | None:
    unit = stored.unit or next(filter(None, map(unit_of, relation_words(relation).split()[1:])), "")
    if claimed.unit and unit and claimed.unit != unit:
        return None
    if claimed.amount == stored.amount:
        return 0
    said, known = claimed.amount.normalize(), stored.amount.normalize()
    rescaled = claimed.unit != unit and said.as_tuple().digits == known.as_tuple().digits
    place = int((said if abs(said) >= ROUNDED_FROM else claimed.amount).as_tuple().exponent)
    rounded = not bounded and abs(said - known) * 2 <= Decimal(10) ** place and abs(said - known) * 20 < abs(known)
    return None if rescaled or rounded else 1 if known > said else -1


def _orders(claimed: str, stored: str, relation: str, bounded: bool) -> set[int | None]:
    """How the stored value may lie to the claimed one: -1, 0, 1, or None. Empty if they are not both measures."""
    if _DATE.search(claimed) or _DATE.search(stored):
        readings = [(said, known) for said in _readings(claimed) for known in _readings(stored)]
        if readings:
            return {_date_order(said, known, bounded) for said, known in readings}
    said, known = _quantity(claimed), _quantity(stored)
    return {_quantity_order(said, known, relation, bounded)} if said and known else set()


def _shape(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text))


def _bare(text: str) -> list[str]:
    return re.sub(r"^(?:a|an|the) ", "", fold_name(text)).split()


def _as_words(claimed: str, stored: str) -> Agreement:
    said, known = _bare(claimed), _bare(stored)
    if (said and said == known) or said == _bare(DEMONYMS.get(stored, "-")) != []:
        return Agreement.SAME
    initials = ["".join(word[0] for word in own if word not in ("of", "and")) for own in (said, known)]
    is_short_for = "".join(said) == initials[1] or "".join(known) == initials[0]
    shorter, longer = sorted([said, known[:50]], key=len)
    is_part = all(any(a.startswith(b) or b.startswith(a) for b in longer) for a in shorter)  # "J. Smith"
    if is_short_for or is_part or SequenceMatcher(None, "".join(said), "".join(known)[:200]).ratio() > NEARLY_SPELLED:
        return Agreement.UNCLEAR
    return Agreement.OTHER_WORDS


def compare(claimed: str, stored: str, relation: str = "", bound: str | None = None) -> Agreement:
    """`bound` is one of BOUNDS, if the claim has it before its value."""
    said, known = (" ".join(text.casefold().split()) for text in (claimed, stored))
    if said == known and not bound:
        return Agreement.SAME
    is_measure = (has_digit(said) or said.split()[0] in _SMALL) and has_digit(known)
    if orders := _orders(said, known, relation, bool(bound)) if is_measure else set():
        verdicts = {None if order is None else order in BOUNDS.get(bound or "", (0,)) for order in orders}
        return (
            Agreement.SAME if verdicts == {True} else Agreement.DIFFERENT if verdicts == {False} else Agreement.UNCLEAR
        )
    if bound:
        return Agreement.UNCLEAR
    if not has_digit(said) and not has_digit(known):
        return _as_words(claimed, stored)
    if _shape(said) == _shape(known):  # two codes of one pattern
        return Agreement.SAME if _bare(said) == _bare(known) else Agreement.DIFFERENT
    return Agreement.UNCLEAR
