"""What every task does first: finds a text's arguments, links them, and asks their KPs about each other."""

import re
from collections.abc import Container, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from kpstore import view as stored
from kpstore.tables import Header, key, link
from kpstore.view import Group, View
from models import slots
from models.reader import Heard
from models.spans import FUNCTION_WORDS, Span
from models.tasks.heads import Tag
from models.tasks.parser import Asking, Parsed, Parser, Text
from models.text import relation_words
from service import replies
from service.answering import CLEAR_WINNER, Choice, Subject
from service.kinds.drafted import VALUES_READ
from service.linking.linker import Candidate, find_mentions
from service.linking.tagged import SUREST, TaggedText
from service.schemas import Evidence, UsedEntity

Reply = TypeVar("Reply")
Task = Generator[Text, Parsed, Reply]  # yields each text that it needs encoded, so that tasks can share a pass

MAX_BEARERS, MAX_RELATIONS = 4, 500
LINKED = 0.3  # the probability from which a mention is taken to name a stored entity
FAINT = -4.0  # log-odds
RIVAL_WEIGHT = 0.25  # "is in" means several relations at once, so they count little against each other
NEGATION = re.compile(
    r"\b(?:not|never|no longer|cannot|neither|nor|false|untrue|wrong|incorrect)\b|n['’]t\b", re.IGNORECASE
)
HEDGE = re.compile(
    r"\b(?:may|might|could|would|should|will|perhaps|maybe|probably|possibly|allegedly|supposedly|if|unless|or|only"
    r"|solely|exclusively|former(?:ly)?|used to|almost|nearly|want\w*|wish\w*|hop(?:e|es|ed|ing)|plan(?:s|ned)? to"
    r"|tried|refus\w+|fail\w+|den(?:y|ie[sd])|claim\w*|pretend\w*|stopped|ceased|without|except|unlike|near|outside"
    r"|incapable|unable|declin\w+|avoid\w*|lack\w*|absent|barred|always|entirely|strictly|sole|yet to"
    r"|far|myth|a lie|rumou?r\w*"
    r"|than|until|longer|anymore|doubt\w*|no|nobody|none)\b|\b(?:about|around|before|after|since|by)(?= [$€£¥]?\d)",
    re.IGNORECASE,
)
_WORD = re.compile(r"\w+")


@dataclass(eq=False)
class Argument:
    """A name or a value in a text."""

    span: Span
    bearers: list[tuple[Candidate, float]] = field(default_factory=list)  # with their probabilities, best first

    @property
    def header(self) -> Header | None:
        """Its entity, unless namesakes tie."""
        shares = [share for _, share in self.bearers]
        return self.bearers[0][0].header if shares and shares[0] >= CLEAR_WINNER * sum(shares) else None

    def used(self, header: Header | None = None) -> list[UsedEntity]:
        bearers = sorted(self.bearers, key=lambda bearer: bearer[0].header is not header)
        return replies.used(Choice([(Subject(c.header, c.odds, self.span), share) for c, share in bearers]))


class Meant(NamedTuple):
    """A relation of a KP, and how surely a text means it."""

    group: Group
    sureness: float
    share: float  # the probability that it is the only one meant
    odds: float  # against there being no such fact


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def relation_of(view: View, header: Header, group: Group) -> str:
    """The words of the relation behind one of an entity's groups of facts."""
    entity, item = key(header.id), group.items[0]
    fact = view.fact(entity + group.key + item if group.side is stored.Side.OWN else item + group.key + link(entity))
    return relation_words(view.relation_label(fact.relation)) if fact else ""


def shown(fact: stored.Evidence) -> Evidence:
    return Evidence(**fact._asdict())


class Statement:
    def __init__(self, view: View, parser: Parser, parsed: Parsed, given: Sequence[Span] = ()) -> None:
        """`given` spans are the arguments, in place of those that the parser finds."""
        self.view, self.parser, self.parsed, self.text = view, parser, parsed, parsed.text
        runs = parsed.runs(Tag.ARGUMENT)
        if len(runs) == 1 and not parsed.blank:  # a statement has two, though "is a country" hardly looks like one
            runs += [run for run in parsed.runs(Tag.ARGUMENT, FAINT) if not overlap(run, runs[0])]
        found = [_trimmed(self.text, span) for span in sorted(runs)]
        spans = list(given) or [span for span in found if _WORD.search(self.at(span))]
        self.arguments = [Argument(span) for span in spans]
        odds = parsed.tags[: len(parsed.offsets), Tag.ARGUMENT].tolist()
        for at, token in enumerate(parsed.offsets):
            if given or (parsed.blank and overlap(token, parsed.blank)):
                odds[at] = SUREST if any(overlap(token, span) for span in given) else -SUREST
        tagged = TaggedText(self.text, Heard(parsed.states, parsed.cues, parsed.tags, odds, parsed.offsets))
        # Of two arguments side by side, as in "Polish chemist", neither is left out of the other's name.
        tagged.runs = [run for span in spans if (run := _words_in(tagged, span))]
        for at in (at for run in tagged.runs for at in range(*run)):
            tagged.odds[at] = max(0.0, tagged.odds[at])
        for bearers in find_mentions(view, tagged):
            self._link(bearers[:MAX_BEARERS], fixed=bool(given))
        if not given:
            self.arguments.sort(key=lambda argument: argument.span)

    def _link(self, bearers: list[tuple[Candidate, float]], fixed: bool) -> None:
        """The store knows better than the parser where its names end."""
        best = bearers[0][0]
        name = (best.start, best.end)
        touched = [argument for argument in self.arguments if overlap(argument.span, name)]
        if sum(share for _, share in bearers) < LINKED or (self.parsed.blank and overlap(name, self.parsed.blank)):
            return
        if any(argument.bearers or self.content(argument.span, outside=[name]) for argument in touched):
            return
        if fixed:
            for argument in touched:
                argument.bearers = bearers
        elif touched or best.odds > 1:
            self.arguments = [*(a for a in self.arguments if a not in touched), Argument(name, bearers)]

    def at(self, span: Span) -> str:
        return self.text[span[0] : span[1]]

    def content(self, span: Span, outside: Sequence[Span]) -> list[str]:
        """The words of a span that carry meaning, but for those in other spans."""
        words = self.found(_WORD, outside, span)
        return [word for word in words if word not in FUNCTION_WORDS]

    def found(self, pattern: re.Pattern[str], outside: Sequence[Span], within: Span | None = None) -> list[str]:
        matches = pattern.finditer(self.text, *(within or (0, len(self.text))))
        return [m[0].lower() for m in matches if not any(overlap(m.span(), span) for span in outside)]

    def meant(self, asking: Asking, header: Header, sides: Container[stored.Side] = stored.ANSWERING) -> list[Meant]:
        """The entity's relations, likeliest first."""
        return self.meant_among(asking, self.view.kp(key(header.id), VALUES_READ, sides, MAX_RELATIONS))

    def meant_among(self, asking: Asking, kp: list[Group]) -> list[Meant]:
        if not kp:
            return []
        scores = self.parser.point(asking, slots.keys_of([draft for group in kp for draft in group.drafts]))
        edges = np.cumsum([0, *(len(group.drafts) for group in kp)])
        odds = np.exp([scores[start:end].mean(dtype=float) for start, end in pairwise(edges)])
        sureness = asking.bond * odds / (1 + odds + RIVAL_WEIGHT * (odds.sum() - odds))
        shares = asking.bond * odds / (1 + odds.sum())
        return [
            Meant(kp[at], float(sureness[at]), float(shares[at]), odds[at]) for at in np.argsort(-odds, kind="stable")
        ]

    def pairs(self) -> Iterator[tuple[Argument, Argument, Asking]]:
        """Each linked argument with each other argument."""
        pairs = [(a, b) for a in self.arguments if a.bearers for b in self.arguments if a is not b]
        askings = self.parser.askings(self.parsed, [(a.span, b.span) for a, b in pairs])
        return ((a, b, asking) for (a, b), asking in zip(pairs, askings, strict=True))


def _trimmed(text: str, span: Span) -> Span:
    """Without a "not" before it or punctuation after, which the parser may take along."""
    start, end = span
    while (denial := NEGATION.match(text, start, end)) and denial.end() < end:
        start = end - len(text[denial.end() : end].lstrip())
    return start, start + len(text[start:end].rstrip(".,;:?! "))


def _words_in(tagged: TaggedText, span: Span) -> tuple[int, int] | None:
    inside = [at for at, word in enumerate(tagged.words) if overlap((word.start, word.end), span)]
    return (inside[0], inside[-1] + 1) if inside else None
