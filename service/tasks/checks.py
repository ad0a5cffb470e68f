"""Checks one value of a claim against one relation of one entity."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from kpstore import tables
from kpstore.names import NameKind, fold_name
from kpstore.tables import Header, Side, key
from kpstore.view import Evidence, Group, View
from models.spans import Span
from models.tasks.heads import Match
from models.text import relation_words
from service.tasks.cardinality import takes_one_value
from service.tasks.schemas import Reason
from service.tasks.statement import HEDGE, NEGATION, Argument, Statement, overlap, relation_of
from service.tasks.values import BOUNDS, Agreement, compare, unit_of

VALUES_COMPARED = 200  # one by one; a link, or the exact text, is found in a list of any length
WIDER_STEPS, WIDER_FACTS = 3, 100
SAME_WEIGHT = 0.03
SIGNS = "-−<>~$€£¥"
_BOUND = re.compile(rf"\b({'|'.join(BOUNDS)})\s+(?=[$€£¥]?\d|\w+ \d)", re.IGNORECASE)
_INSIDE = re.compile(r"\bin\s+(?:the\s+)?$", re.IGNORECASE)
_CONTAINS = re.compile(
    r"(?:country|continent|region|state|province|county|district|city|town"
    r"|part of|subclass of|located in(?: the admin.*)?)"
)


class Outcome(NamedTuple):
    verdict: Literal["supported", "refuted"] | Reason
    evidence: list[Evidence]
    covers: Span  # the words of the claim that it accounts for
    confidence: float = 1.0


def _bearers(view: View, name: str) -> set[bytes]:
    return {named.entity for named in view.named(fold_name(name)) if named.kind is not NameKind.TAIL}


def _containers(view: View, entity: bytes) -> Iterator[Evidence]:
    if header := view.header(entity):
        for group in view.kp(entity, 1, [Side.OWN], WIDER_FACTS):
            if _CONTAINS.fullmatch(relation_of(view, header, group)):
                yield from islice(view.evidence(header, group), WIDER_STEPS)


def _wider(view: View, entities: set[bytes]) -> Iterator[list[Evidence]]:
    """Chains of facts to what the entities lie in: Warsaw, Poland, Europe."""
    chains: dict[bytes, list[Evidence]] = {entity: [] for entity in sorted(entities)[:WIDER_STEPS]}
    for _ in range(WIDER_STEPS):
        reached = {}
        for entity, chain in islice(chains.items(), WIDER_STEPS**2):
            for fact in _containers(view, entity):
                yield [*chain, fact]
                if fact.object_id:
                    reached[key(fact.object_id)] = [*chain, fact]
        chains = reached


class Claimed:
    """A value as a claim gives it, with the unit after it and the "more than" before."""

    def __init__(self, statement: Statement, argument: Argument) -> None:
        self.statement, self.view = statement, statement.view
        (start, end), text = argument.span, statement.text
        self.bound, first = None, start
        for found in _BOUND.finditer(text, max(0, start - 16), end):
            if found.end() >= start:
                self.bound, first, start = found[1].lower(), min(start, found.start()), found.end()
        unit = re.match(r" ?([^\s\d.,;]+)", text[end:]) if text[end - 1].isdigit() else None
        end += unit.end() if unit and unit_of(unit[1].lower()) else 0
        while start and text[start - 1] in SIGNS and text[start:end].lstrip(SIGNS)[:1].isdigit():
            start -= 1
        self.span, self.text, self.covers = (start, end), text[start:end], (min(first, start), end)
        linked = {key(candidate.header.id) for candidate, _ in argument.bearers if not candidate.features.completed}
        self.entities = set() if self.bound else _bearers(self.view, self.text) | linked

    def _spelled(self, value: str) -> Span | None:
        """Where the claim has a stored value word for word, though the parser cut it otherwise."""
        pattern = rf"(?<![\w<>~$€£¥.,-]){re.escape(value)}(?![.,-]?\w)"
        if self.bound or value.lower() not in self.statement.text.lower():
            return None
        spans = (found.span() for found in re.finditer(pattern, self.statement.text, re.IGNORECASE))
        return next((s for s in spans if overlap(s, self.span) and not self.statement.content(self.span, [s])), None)

    def _is(self, fact: Evidence) -> Agreement:
        if fact.object_id and key(fact.object_id) in self.entities:
            return Agreement.SAME
        relation = fact.relation_label or ""
        # The parser may take the relation's own word along, as in "port 5432" or "the English language".
        spare = set(relation_words(relation).split()) - set(fact.answer.lower().split())
        text = " ".join(word for word in self.text.split() if word.lower() not in spare or unit_of(word.lower()))
        return compare(text or self.text, fact.answer, relation, self.bound)

    def _looked_up(self, header: Header, group: Group) -> Evidence | None:
        items = [*map(tables.link, sorted(self.entities)), tables.value_key(self.text, None)]
        held = (item for item in items if self.view.fact(key(header.id) + group.key + item))
        return next(filter(None, (self.view.spelled(header, group, item) for item in held)), None)

    def against(self, header: Header, group: Group) -> Outcome:
        if group.side is Side.OWN and not self.bound and (found := self._looked_up(header, group)):
            return Outcome("supported", [found], self.covers)
        facts = list(islice(self.view.evidence(header, group), VALUES_COMPARED))
        if group.side is not Side.OWN:  # a span of "is not hosted in Dublin" does not show the "not"
            facts = [fact for fact in facts if not any(p.search(fact.sentence or "") for p in (NEGATION, HEDGE))]
        for fact in facts:
            if span := self._spelled(fact.answer) or (self.covers if self._is(fact) is Agreement.SAME else None):
                return Outcome("supported", [fact], (min(span[0], self.covers[0]), max(span[1], self.covers[1])))
        if group.side is not Side.OWN or not facts:  # prose never says that nothing else is true
            return Outcome("no_fact", [], self.covers)
        if not takes_one_value(self.view, group, facts[0].relation_label or "", facts[0].answer):
            return Outcome("many_values", facts[:10], self.covers)
        return self._against_only_value(facts[0], group.drafts[0])

    def _against_only_value(self, fact: Evidence, draft: bytes) -> Outcome:
        agreement, unclear = self._is(fact), Outcome("not_comparable", [fact], self.covers)
        if agreement is not Agreement.OTHER_WORDS:
            return Outcome("refuted", [fact], self.covers) if agreement is Agreement.DIFFERENT else unclear
        named = {key(fact.object_id)} if fact.object_id else _bearers(self.view, fact.answer)
        if named & self.entities:
            return Outcome("supported", [fact], self.covers)
        for chain in _wider(self.view, named):
            if self._is(chain[-1]) is Agreement.SAME:
                is_inside = fact.object_id and _INSIDE.search(self.statement.text, 0, self.span[0])
                return Outcome("supported", [fact, *chain], self.covers) if is_inside else unclear
        if any(fold_name(chain[-1].answer) == fold_name(fact.answer) for chain in _wider(self.view, self.entities)):
            return unclear
        match = self.statement.parser.match(self.statement.parsed, self.span, draft)
        # The words are known to differ, so `SAME` counts only where the head is all but certain.
        rival = float(match[Match.RIVAL] / (match[Match.RIVAL] + match[Match.UNLIKE] + SAME_WEIGHT * match[Match.SAME]))
        return Outcome("refuted", [fact], self.covers, rival) if rival > 0.5 else unclear
