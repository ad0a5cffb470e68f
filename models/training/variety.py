"""Random values, names and wordings, so that the model must read its slots rather than guess."""

import string
from datetime import datetime, timedelta
from random import Random

GENERIC_QUESTIONS = [
    "what is the {r} of {}?", "What is {}'s {r}?", "{} {r}?", "who is the {r} of {}", "Name the {r} of {}.",
    "which {r} does {} have", "{r} of {}", "What {r} does {} have?", "{} {r}", "Tell me the {r} for {}",
    "what's the {r} for {}?", "{}'s {r}", "What was the {r} of {}?", "Who is {}'s {r}?", "Which {r} is {} in?",
    "look up {r} for {}", "{r} {}", "What {r} is {}?", "I need the {r} on {}",
]  # fmt: skip
GENERIC_INVERSE_QUESTIONS = [
    "What has {} as its {r}?", "whose {r} is {}?", "{} is the {r} of what?", "Which ones have {r} {}?",
    "What is {} the {r} of?", "who has {} as {r}",
]  # fmt: skip
STATEMENTS = [
    "The {r} of {s} is {o}.", "Its {r} is {o}.", "{s} has {o} as its {r}.", "{s}'s {r} is {o}.",
    "{o} is the {r} of {s}.", "It has a {r} of {o}.", "The {r} was {o}.",
]  # fmt: skip
_OPENINGS = ["please tell me ", "Do you know ", "hey, ", "quick question: ", "Can you tell me ", "so ", "remind me "]
_CLOSINGS = [" please", ", thanks", " again?", " exactly?", " these days?"]
_DATE_FORMATS = [
    "%Y-%m-%d",
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%Y",
    "%Y-%m-%d %H:%M",
    "%H:%M",
    "%d.%m.%y",
]
_UNITS = ["kg", "mm", "km", "%", "EUR", "USD", "GB", "ms", "mg", "kWh", "days", "m²", "°C", "mph", "l", "years"]


def number(rng: Random) -> str:
    size = rng.randrange(10 ** rng.randint(1, 8))
    return rng.choice(
        [str(size), f"{size:,}", f"{size / 100:.2f}", f"{size / 10:,.1f}", f"{size % 999}000", f"-{size}"]
    )


def code(rng: Random) -> str:
    alphabets = [string.ascii_uppercase, string.digits, string.digits, string.ascii_lowercase, "0123456789abcdef"]
    parts = ["".join(rng.choices(rng.choice(alphabets), k=rng.randint(1, 5))) for _ in range(rng.randint(1, 3))]
    return rng.choice(["-", "-", "", "", ".", "/", "_", " "]).join(parts)


def date(rng: Random) -> str:
    return (datetime(1500, 1, 1) + timedelta(days=196_000 * rng.random() ** 0.3)).strftime(rng.choice(_DATE_FORMATS))


def literal(rng: Random) -> str:
    kind = rng.randrange(6)
    if kind == 0:
        return f"{rng.choice(['', '', '', '<', '~', '>'])}{number(rng)} {rng.choice(_UNITS)}"
    if kind == 1:
        return rng.choice(["$", "£", "€", "", "", ""]) + number(rng)
    if kind == 2:
        return code(rng) + rng.choice(["", "", *string.punctuation]) + code(rng)
    return code(rng) if kind == 3 else date(rng)


def redraw_digits(value: str, rng: Random) -> str:
    return "".join(rng.choice(string.digits) if letter.isdigit() and rng.random() < 0.4 else letter for letter in value)


def typo(text: str, rng: Random) -> str:
    at = rng.randrange(len(text))
    if not text[at : at + 2].isalpha():
        return text
    return text[:at] + rng.choice([text[at + 1 : at + 2], text[at : at + 2][::-1]]) + text[at + 2 :]


def reword(template: str, rng: Random) -> str:
    """Small changes that keep the meaning."""
    if rng.random() < 0.35:
        template = template.rstrip("?. ") + rng.choice(["", "", "?"])
    if rng.random() < 0.05:
        template = rng.choice(_OPENINGS) + template
    if rng.random() < 0.04:
        template = template.rstrip("?. ") + rng.choice(_CLOSINGS)
    return typo(template, rng) if rng.random() < 0.06 else template
