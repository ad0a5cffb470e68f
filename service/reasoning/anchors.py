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
_WHAT_IS = re.compile(r"(?:(?:who|what)(?:['’]s| is| was| are| were)|(?:tell me )?about|describe)(?: the| an?)?", re.I)
_NAME_OF = re.compile(r"(['’]s? .+)['’]s name\W*", re.I)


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


def plainer(question: Hop) -> Hop | None:
    """Another wording, for two kinds of question that the reader is unsure of."""
    if not question.after.strip(" ?.!") and _WHAT_IS.fullmatch(question.before.strip()):
        return Hop("What is the description of ", "?")
    named = _NAME_OF.fullmatch(question.after)
    return Hop(question.before, named[1] + "?") if named else None


def likeliest_name(tagged: TaggedText, found: Sequence[Candidate]) -> tuple[int, int] | None:
    """Where the linker is unsure. In a long question, capitals and digits say more than the tagger does."""
    marked = [at for at in range(1, len(tagged.words)) if tagged.is_name_like(at) and tagged.surface(at, at + 1) != "I"]
    starts = [tagged.words[at].start for at in marked]
    if marked:
        holding = (c for c in found if any(c.start <= start < c.end for start in starts))
        return next(((c.start, c.end) for c in holding), tagged.span(marked[0], marked[-1] + 1))
    best = max(found, key=lambda candidate: (candidate.features.tagged > 0, candidate.odds), default=None)
    return (best.start, best.end) if best else None
