"""Spells a workbook's numbers as their formats show them, but with no digit rounded away or grouped."""

import re
from datetime import timedelta
from decimal import Decimal

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|.', re.IGNORECASE)
_PLACES = ("0", "#", "?")
# With a condition, an exponent, a fraction or a scale, the texts of a format do not fit the whole number.
_RESHAPED = re.compile(r"\[[<>=]|[Ee][-+]|[?#0]/|[0#?],(?![0#?])")


def _text(token: str) -> str:
    if token[0] == "[":  # a currency, as in [$€-407], or a colour
        return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
    return "" if token[0] in "_*,.@" else token[1:] if token[0] == "\\" else token.strip('"')


def _section(layout: str, is_negative: bool) -> list[str]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(layout):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append("#" if token.lower() == "general" else token)
    return sections[is_negative and len(sections) > 1]


def _filled(tokens: list[str], digits: str) -> str:
    """The digits take their places from the right, as in 000-00-0000. The first place takes what is left."""
    shown = ""
    for token in reversed(tokens):
        if token in _PLACES:
            shown, digits = (digits[-1:] or "0" * (token == "0")) + shown, digits[:-1]
        else:
            shown = _text(token) + shown
    return digits + shown


def shown_number(value: float, layout: str) -> str:
    tokens = _section(layout, value < 0)
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}") * (100 if "%" in tokens else 1)
    whole, _, fraction = f"{abs(number):f}".partition(".")
    sign, fraction = "-" * (number < 0), fraction.rstrip("0")
    places = [at for at, token in enumerate(tokens) if token in _PLACES]
    if not places or _RESHAPED.search("".join(token[:2] if token[0] == "[" else token[0] for token in tokens)):
        return sign + f"{whole}.{fraction}".rstrip(".") + "%" * ("%" in tokens)
    first, end = places[0], places[-1] + 1
    point = tokens.index(".") if "." in tokens[:end] else end
    digits = f"{_filled(tokens[first:point], whole)}.{fraction.ljust(tokens[point:end].count('0'), '0')}".rstrip(".")
    before, after = ("".join(map(_text, part)) for part in (tokens[:first], tokens[end:]))
    if sign:  # it has one spelling, whatever the format's
        before, after = re.sub(r"[-(]", "", before), re.sub(r"[-)]", "", after)
    return sign + (before + digits + after).strip()


def shown_duration(value: timedelta) -> str:
    minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
    clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}" + f":{seconds:06.3f}".rstrip("0").rstrip(".") * bool(seconds)
    return "-" * (value < timedelta()) + clock
