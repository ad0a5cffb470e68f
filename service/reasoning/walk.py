"""Reads the stored facts along a chain of relations, through every value of each, within bounds."""

from collections.abc import Iterator, Sequence
from itertools import islice

from kpstore import tables
from kpstore.tables import Header, Side, key
from kpstore.view import Evidence, Group, View
from service.answering import Step
from service.reasoning.links import Links

MAX_PASSED = 100  # entities that one step leads on to
MAX_READ = 5_000  # facts in all

Trail = tuple[Evidence, ...]


def answering_entity(fact: Evidence, group: Group) -> str | None:
    return fact.subject_id if group.side is Side.INCOMING else fact.object_id


class Walk:
    def __init__(self, view: View, steps: Sequence[Step], wanted: Sequence[str] = ()) -> None:
        """`wanted` are entities that must be found if they answer, however long the list that they are in."""
        self._view, self._steps, self._wanted, self._links = view, steps, wanted, Links(view, uploads=False)
        self._passed: list[set[bytes]] = [set() for _ in steps]
        self._between: dict[bytes, Header] = {}
        self._reads_left = MAX_READ
        self.partial = False

    def passed(self, trails: Sequence[Trail]) -> list[Header]:
        """The entities that some trails lead through."""
        named = {end for trail in trails for fact in trail for end in (fact.subject_id, fact.object_id)}
        return [header for header in self._between.values() if header.id in named]

    def _facts(self, header: Header, hop: int) -> Iterator[Evidence]:
        entity, group, _ = self._steps[hop]
        if group.side in (Side.SENTENCE, Side.DESCRIPTION) and key(header.id) != entity:
            return
        if self._wanted and hop == len(self._steps) - 1 and group.side is Side.INCOMING and not self._steps[hop].area:
            subjects = (
                s for s in map(key, self._wanted) if self._view.fact(s + group.key + tables.link(key(header.id)))
            )
            yield from filter(None, (self._view.spelled(header, group, subject) for subject in subjects))
            return
        for fact in self._view.evidence(header, group):
            self._reads_left -= 1
            if self._reads_left < 0:
                self.partial = True
                return
            yield fact

    def _target(self, fact: Evidence, group: Group) -> bytes | None:
        item = key(fact.subject_id) if group.side is Side.INCOMING else tables.value_key(fact.object, fact.object_id)
        return self._links.target(group, item)

    def trails(self, header: Header, hop: int = 0, before: Trail = ()) -> Iterator[tuple[Trail, str | None]]:
        """-> the facts that lead to each answer, and the answer's id"""
        _, asked, area = self._steps[hop]
        for fact in self._facts(header, hop):
            trail, group = (*before, fact), asked
            target = self._target(fact, group) if area or hop < len(self._steps) - 1 else None
            for place, group in self._links.wider(asked, target, area):
                inner = self._view.header(place)
                assert inner
                self._between[place] = inner
                trail = (*trail, *islice(self._view.evidence(inner, group), 1))
                target = self._target(trail[-1], group)
            if hop == len(self._steps) - 1:
                yield trail, answering_entity(trail[-1], group)
            elif len(self._passed[hop]) >= MAX_PASSED:
                self.partial = True
                return
            elif target and target not in self._passed[hop] and (reached := self._view.header(target)):
                self._passed[hop].add(target)
                self._between[target] = reached
                yield from self.trails(reached, hop + 1, trail)
