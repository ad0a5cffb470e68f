"""The entities and relations that a question's hops may pass through, grown outward from its subjects' KPs."""

from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from models import slots
from models.engines import Stage
from models.layout import lay_out
from models.reader import Heard, Reader

EDGES = 4  # the relations that an entity keeps, by the pointer's scores
VALUES_SCORED = 2
LAYER_SIZE = 12  # entities in one hop, however many a hub leads to
UNLIKELY = 0.004  # an edge that the pointer gives less is not followed
PLAIN_NAME = "Arvo Keld"  # means nothing, and cannot be taken for a relation


class Slots(Protocol):
    @property
    def drafts(self) -> Sequence[bytes]: ...


Entity = TypeVar("Entity", bound=Hashable)
Relation = TypeVar("Relation", bound=Slots)


class Neighbourhood(Protocol[Entity, Relation]):
    def relations(self, entity: Entity) -> Sequence[Relation]: ...

    def is_inverse(self, relation: Relation) -> bool: ...

    def targets(self, entity: Entity, relation: Relation, hop: int) -> Sequence[Entity]: ...


class Edge(NamedTuple, Generic[Relation]):
    relation: Relation
    logit: float  # the pointer's
    key: np.ndarray
    inverse: bool
    targets: list[int]  # nodes of the next hop


class Node(NamedTuple, Generic[Entity, Relation]):
    entity: Entity
    hop: int
    profile: np.ndarray  # the mean key of its KP, which tells what kind of thing it is
    edges: list[Edge[Relation]]


def hear_hops(reader: Reader, texts: Sequence[str]) -> list[Heard]:
    """As `Reader.hear`, but end to end in one row: a pass costs far more than its few tokens do."""
    questions = [reader.vocabulary.question(text) for text in texts]
    passages = [question.passage for question in questions]
    layout, places = lay_out([passages], sum(len(passage.tokens) for passage in passages))
    keys, words, weights, _ = reader.engine.run(Stage.LISTEN, *layout)
    spans = [np.s_[:, place.token : place.token + len(q.offsets)] for place, q in zip(places, questions, strict=True)]
    return [Heard(keys[0, at : at + 1], words[span], weights[span], [], []) for at, span in enumerate(spans)]


def _layer(
    reader: Reader, world: Neighbourhood[Entity, Relation], entities: Sequence[Entity], heard: Heard, hop: int
) -> list[Node[Entity, Relation]]:
    kps = [world.relations(entity) for entity in entities]
    scores = iter(reader.point(heard, [d for kp in kps for relation in kp for d in relation.drafts[:VALUES_SCORED]]))
    nodes = []
    for entity, kp in zip(entities, kps, strict=True):
        counts = [min(len(relation.drafts), VALUES_SCORED) for relation in kp]
        logits = [sum(next(scores) for _ in range(count)) / count for count in counts]
        keys = slots.key_slots([relation.drafts[0] for relation in kp])
        best = sorted(range(len(kp)), key=lambda at: -logits[at])[:EDGES]
        edges = [Edge(kp[at], logits[at], keys[at], world.is_inverse(kp[at]), []) for at in best]
        nodes.append(Node(entity, hop, keys.sum(0) / max(1, len(kp)), edges))
    return nodes


def grow(
    reader: Reader, world: Neighbourhood[Entity, Relation], starts: Sequence[Entity], hops: Sequence[Heard]
) -> list[Node[Entity, Relation]]:
    """-> the nodes hop by hop, beginning with `starts`"""
    nodes: list[Node[Entity, Relation]] = []
    chances = dict.fromkeys(starts, 1.0)
    for hop, heard in enumerate(hops):
        layer = _layer(reader, world, list(chances), heard, hop)
        nodes += layer
        if hop == len(hops) - 1:
            break
        onward = []
        for node in layer:
            odds = np.exp([edge.logit for edge in node.edges])
            likely = zip(node.edges, chances[node.entity] * odds / (1 + odds.sum()), strict=True)
            onward += [(chance, node.entity, edge) for edge, chance in likely if chance > UNLIKELY]
        chances, places = {}, dict[Entity, int]()
        for chance, entity, edge in sorted(onward, key=lambda item: -item[0]):
            for target in world.targets(entity, edge.relation, hop):
                if target in places or len(places) < LAYER_SIZE:
                    chances.setdefault(target, chance)
                    edge.targets.append(places.setdefault(target, len(nodes) + len(places)))
    return nodes
