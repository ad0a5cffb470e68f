"""Cuts a question at its subject's name."""

import re
from collections.abc import Sequence

from kpstore.names import words
from models.reasoning.parser import Hop
from service.answering import Subject
from service.linking.linker import Candidate
from service.linking.tagged import TaggedText

_QUOTES = '"“”«»'
_OWNER, _PRONOUN = re.compile(r"\b(?:its|his|her|their)(?= \w)", re.I), re.compile(r"\b(?:it|he|she|him|her)\b", re.I)


def _spelled(tagged: TaggedText, subjects: Sequence[Subject]) -> tuple[int, int] | None:
    texts = [word.text for word in tagged.words]
    name = [word.text for word in words(subjects[0].header.label)]
    first = next((at for at in range(len(texts)) if texts[at : at + len(name)] == name), None)
    return tagged.span(first, first + len(name)) if name and first is not None else None


def around(text: str, start: int, end: int) -> Hop:
    before, after = text[:start], text[end:]
    if before.endswith("'") and after.startswith("'"):
        return Hop(before[:-1], after[1:])
    return Hop(before.rstrip(_QUOTES), after.lstrip(_QUOTES))


def around_name(tagged: TaggedText, subjects: Sequence[Subject]) -> Hop:
    """An entity that the caller gave may be called by a pronoun, or not at all."""
    text = tagged.text
    span = subjects[0].span or _spelled(tagged, subjects)
    if span is None and (owner := _OWNER.search(text)):
        return Hop(text[: owner.start()], "'s" + text[owner.end() :])
    if span is None and (pronoun := _PRONOUN.search(text)):
        span = pronoun.span()
    if span is None and tagged.runs:
        span = tagged.span(*max(tagged.runs, key=lambda run: tagged.mass(*run)))
    return around(text, *span or (len(text), len(text)))


def likeliest_name(tagged: TaggedText, found: Sequence[Candidate]) -> Candidate:
    """Where the linker is unsure. In a long question, capitals say more than the tagger does."""

    def is_marked(candidate: Candidate) -> bool:
        inside = (at for at, word in enumerate(tagged.words) if at and candidate.start <= word.start < candidate.end)
        return any(map(tagged.is_name_like, inside))

    return max(found, key=lambda candidate: (is_marked(candidate), candidate.features.tagged > 0, candidate.odds))
