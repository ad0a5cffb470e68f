"""Finds the chain of relations that a multi-hop question asks for, from KPs alone."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpstore.tables import Header, Side, key
from kpstore.view import Group, View
from models.reader import Heard, Reader
from models.reasoning import arrays
from models.reasoning.graph_network import as_arrays, best_paths, edge_logits
from models.reasoning.local_graph import PLAIN_NAME, grow, hear_hops
from models.reasoning.parser import Hop, Parser, Reading, as_question
from models.spans import FUNCTION_WORDS
from service.answering import Step
from service.kinds import Pointed
from service.kinds.drafted import VALUES_READ, point
from service.reasoning.links import Links, area_named, only_names, relation_name
from service.schemas import Knowledge

READINGS, UNLIKELY_READING = 4, 0.02
OUTWEIGHED = 0.4  # once a reading finds its answer, those that are this much less likely are not tried
# How much likelier a reading is for each hop that finds its fact, and for each that does not.
IF_FOUND, IF_NOT_FOUND = 2.5, 0.4
# Against the reading as one hop, a chain counts for less if it finds not even its first fact,
# or if it fails after the very fact that one hop would give.
NO_START, NO_SEQUEL = 0.15, 0.4
_STEM = 4


class Chain(NamedTuple):
    pointed: Pointed | None  # the last relation, with the probability of the whole chain
    steps: Sequence[Step] = ()  # empty where the question is best read as one hop

    @property
    def succeeds(self) -> bool:
        return self.pointed is not None and self.pointed.probability > 0.5


class _Followed(NamedTuple):
    """One reading, from one subject."""

    chain: Chain
    weight: float
    begins: bool = False


def _weight(reading: Reading, found: float) -> float:
    return float(reading.probability * IF_FOUND**found * IF_NOT_FOUND ** (len(reading.hops) - found))


def _content(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in FUNCTION_WORDS]


def _names_every_hop(relation: str, reading: Reading) -> bool:
    """As a column "owner email" does in "What is the email of the owner of _?"."""
    name, *inner, last = (
        {word[:_STEM] for word in _content(text)} for text in [relation, *(h.about(" ") for h in reading.hops)]
    )
    return all(stems and stems <= name for stems in inner) and bool(name.intersection(last).difference(*inner))


def _likeliest(followed: Sequence[_Followed]) -> Chain:
    """Readings that differ only in where they cut the words lead the same way, and add up."""
    total, answerable = sum(one.weight for one in followed), 0.0
    routes: dict[object, list[tuple[Pointed, Sequence[Step], float]]] = defaultdict(list)
    for (pointed, steps), weight, _ in followed:
        if pointed:
            answerable += pointed.answerable * weight / total
            route = (*(step.group[:2] for step in steps[:-1]), pointed.group[:2])
            routes[route].append((pointed, steps, pointed.probability * weight / total))
    if not routes:
        return Chain(None)
    best = max(routes.values(), key=lambda alike: sum(share for *_, share in alike))
    pointed, steps, _ = best[0]
    return Chain(pointed._replace(probability=sum(share for *_, share in best), answerable=answerable), steps)


def _settled(one_hop: Pointed | None, readings: Sequence[Reading], followed: list[_Followed]) -> Chain:
    sure = one_hop.probability if one_hop else 0.0
    whole = [_Followed(Chain(one_hop), _weight(reading, sure)) for reading in readings if len(reading.hops) == 1]
    plain, rival = (sum(one.weight for one in own) for own in (whole, followed))
    if not any(one.begins for one in followed):
        rival *= NO_START
    elif one_hop and not any(one.chain.succeeds for one in followed):
        rival *= NO_SEQUEL if any(step.group == one_hop.group for step in followed[0].chain.steps[:1]) else 1
    return Chain(one_hop) if plain > rival else _likeliest(followed + whole)


class Reasoner:
    def __init__(self, reader: Reader, weights: arrays.Weights) -> None:
        self._reader, self._weights, self._parser = reader, weights, Parser(weights, reader.vocabulary)

    @classmethod
    def of(cls, reader: Reader) -> "Reasoner | None":
        weights = reader.pack.tensors(arrays.FILE)
        return cls(reader, weights) if weights else None

    def first_hop(self, question: Hop) -> Hop | None:
        """As a question of its own, if there seem to be several."""
        [(_, hops)] = self._parser.readings(question, least=1)
        return as_question(hops[0], is_last=False) if len(hops) > 1 else None

    def readings(self, view: View, question: Hop, subject: Header) -> list[Reading]:
        """Empty where the question is plainly one hop."""
        readings = []
        for probability, hops in self._parser.readings(question, UNLIKELY_READING)[:READINGS]:
            merges = len(hops) > 1 and only_names(view, hops[0], key(subject.id))
            readings.append(Reading(probability, [hops[1].around(hops[0]), *hops[2:]] if merges else hops))
        return readings if any(len(reading.hops) > 1 for reading in readings) else []

    def follow(
        self,
        view: View,
        readings: Sequence[Reading],
        headers: Sequence[Header],
        one_hop: Sequence[Pointed | None],
        knowledge: Knowledge,
    ) -> list[Chain]:
        """`one_hop` is what each subject's KP says to the whole question."""
        links, starts = Links(view, uploads=knowledge == "memory"), [key(header.id) for header in headers]
        nested = [reading for reading in readings if len(reading.hops) > 1]
        heard: dict[str, Heard] = {}
        found: list[list[_Followed]] = []
        enough = 0.0
        for reading in nested:
            if reading.probability < enough:
                break
            found.append(self._paths(links, reading, starts, self._hear(reading.hops, heard)))
            if any(one.chain.succeeds for one in found[-1]):
                enough = max(enough, OUTWEIGHED * reading.probability)
        chains = []
        for start, pointed, *followed in zip(starts, one_hop, *found, strict=True):
            chain = _settled(pointed, readings, followed)
            if not chain.succeeds:
                column = self._column(view, links.relations(start), nested[0])
                chain = column or self._continent(links, start, nested[0], heard) or chain
            chains.append(chain)
        return chains

    def _hear(self, hops: Sequence[Hop], heard: dict[str, Heard]) -> list[Heard]:
        texts = [as_question(hop, at == len(hops)).about(PLAIN_NAME) for at, hop in enumerate(hops, 1)]
        if new := list(dict.fromkeys(text for text in texts if text not in heard)):
            heard.update(zip(new, hear_hops(self._reader, new), strict=True))
        return [heard[text] for text in texts]

    def _continent(self, links: Links, start: bytes, reading: Reading, heard: dict[str, Heard]) -> Chain | None:
        """Few things store their continent, so the last hop asks for their country, and goes on from there."""
        *inner, last = reading.hops
        if area_named(last) != "continent":
            return None
        hops = [*inner, last._replace(before=last.before.lower().replace("continent", "country"))]
        [(chain, _, _)] = self._paths(links, reading, [start], self._hear(hops, heard))
        if not chain.succeeds:
            return None
        _, group, area = chain.steps[-1]
        return chain if links.wider(group, links.target(group, group.items[0]), area) else None

    def _column(self, view: View, kp: list[Group], reading: Reading) -> Chain | None:
        """A flat table holds the whole chain as one relation."""
        columns = [g for g in kp if g.side is Side.OWN and _names_every_hop(relation_name(view, g), reading)]
        if not columns:
            return None
        words = " ".join(word for hop in reading.hops for word in _content(hop.about(" ")))
        [heard] = self._reader.hear([f"What is the {words} of {PLAIN_NAME}?"])
        return Chain(point(self._reader, heard, [columns])[0])

    def _paths(self, links: Links, reading: Reading, starts: list[bytes], hops: list[Heard]) -> list[_Followed]:
        links.areas = [area_named(hop) for hop in reading.hops]
        nodes = grow(self._reader, links, starts, hops)
        followed = []
        for path in best_paths(nodes, edge_logits(np, self._weights, as_arrays(nodes, hops)), len(hops))[: len(starts)]:
            steps = [
                Step(nodes[node].entity, nodes[node].edges[edge].relation, area)
                for (node, edge), area in zip(path.steps, links.areas, strict=False)
            ]
            pointed = Pointed(steps[-1].group, path.probability, path.answerable) if len(steps) == len(hops) else None
            followed.append(_Followed(Chain(pointed, steps), _weight(reading, path.found), path.found > 0.5))
        return followed


def last_drafts(view: View, step: Step, most: int) -> list[bytes]:
    """The slots that spell the answers of a chain's last step."""
    links, (entity, group, area) = Links(view, uploads=False), step
    if area and (wider := links.wider(group, links.target(group, group.items[0]), area)):
        return wider[-1][1].drafts[:most]
    if most > len(group.drafts) == VALUES_READ:
        group = next(whole for whole in view.kp(entity, most, [group.side]) if whole.key == group.key)
    return group.drafts[:most]
