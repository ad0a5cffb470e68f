"""Local graphs to train on: entities have the relations of real ones, and links are drawn at random."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from models.reader import Reader
from models.reasoning.graph_network import GraphArrays, as_arrays
from models.reasoning.local_graph import PLAIN_NAME, grow
from models.reasoning.parser import Hop, as_question
from models.reasoning.wordings import Phrasebook, Wordings
from models.training.corpus import Corpus, Predicate, Split
from models.writer import draft

KEPT_SHARE = 0.75  # of a domain's relations that an entity has
REMOVED_SHARE = 0.2  # of the hops, whose entity then lacks the fact
SAME_KIND = 0.4  # the chance that another link of a private entity leads to the same kind of thing


@dataclass(eq=False)
class Relation:
    drafts: list[bytes]
    inverse: bool
    wordings: Wordings | None
    links: bool
    predicate: Predicate | None = None  # of Wikidata


@dataclass(eq=False)
class Entity:
    relations: list[Relation]
    domain: int | None = None
    onward: "tuple[Relation, Entity] | None" = None  # the step that the question means


class Lesson(NamedTuple):
    graph: GraphArrays
    right: np.ndarray  # [nodes]: 0 where the node lacks the fact, or 1 + its edge


class MadeUpWorld:
    def __init__(self, reader: Reader, corpus: Corpus, split: Split, rng: Random) -> None:
        self._reader, self._corpus, self._rng = reader, corpus, rng
        self._book = book = Phrasebook(corpus, split)
        self._holders: dict[Predicate, list[str]] = defaultdict(list)
        for entity, predicates in corpus.predicates.items():
            for predicate in predicates if len(predicates) >= 4 else ():
                self._holders[predicate].append(entity)
        statements: dict[Relation, tuple[str, str]] = {}
        self._public, self._private = {}, []
        for p, values in corpus.values.items():
            links = p in book.public and book.links(p) and p._replace(inverse=not p.inverse) in self._holders
            self._public[p] = Relation([], p.inverse, book.public.get(p), links, p)
            statements[self._public[p]] = corpus.properties[p.id]["label"], rng.choice(values)
        for domain, wordings in zip(split.domains, book.private, strict=True):
            own = {
                side: Relation([], side[1], w, bool(w.phrases) and (side[0], True) in wordings)
                for side, w in wordings.items()
            }
            for (at, inverse), relation in own.items():
                source = domain.relations[at]
                statements[relation] = (
                    rng.choice(source.names),
                    rng.choice(domain.entities if inverse else source.values),
                )
            self._private.append(list(own.values()))
        passages = [reader.vocabulary.fact(*words, relation.inverse) for relation, words in statements.items()]
        for relation, drafts in zip(statements, draft(reader.engine, passages), strict=True):
            relation.drafts = drafts
        self._first_hops = [r for p, r in self._public.items() if r.links and p in self._holders]
        self._first_weights = [book.weight(r.predicate) for r in self._first_hops if r.predicate]

    def _holder(self, predicate: Predicate) -> Entity:
        predicates = self._corpus.predicates[self._rng.choice(self._holders[predicate])]
        return Entity([self._public[p] for p in sorted(predicates)])

    def _of_domain(self, domain: int | None = None) -> Entity:
        domain = self._rng.randrange(len(self._private)) if domain is None else domain
        return Entity([r for r in self._private[domain] if self._rng.random() < KEPT_SHARE], domain)

    def _target(self, relation: Relation, domain: int | None = None) -> Entity:
        if relation.predicate:
            return self._holder(relation.predicate._replace(inverse=not relation.inverse))
        return self._of_domain(domain)

    def relations(self, entity: Entity) -> list[Relation]:
        return entity.relations

    def is_inverse(self, relation: Relation) -> bool:
        return relation.inverse

    def targets(self, entity: Entity, relation: Relation, hop: int) -> list[Entity]:
        meant, target = entity.onward or (None, entity)
        if not relation.links:
            return []
        others = [self._target(relation) for _ in range(self._rng.choice([1, 2]) if self._rng.random() < 0.15 else 0)]
        if relation is meant:
            return [target, *others]
        return [self._target(relation, target.domain if self._rng.random() < SAME_KIND else None), *others]

    def _chain(self, length: int) -> tuple[Entity, list[Relation], list[Hop]] | None:
        rng, asked, hops = self._rng, [], []
        [first] = rng.choices(self._first_hops, self._first_weights)
        start = entity = self._holder(first.predicate) if first.predicate and rng.random() < 0.5 else self._of_domain()
        for hop in range(length):
            is_last = hop == length - 1
            options = [(r, r.wordings) for r in entity.relations if r.wordings and (is_last or r.links)]
            if not options:
                return None
            weights = [(r is first and not hop) * 99 + (0.3 if r.inverse else 1) for r, _ in options]
            [(relation, wordings)] = rng.choices(options, weights)
            asked.append(relation)
            hops.append((self._book.question if is_last else self._book.phrase)(wordings, rng))
            if rng.random() < REMOVED_SHARE:
                entity.relations.remove(relation)
            if not is_last:
                entity.onward = relation, self._target(relation)
                entity = entity.onward[1]
        return start, asked, hops

    def lessons(self, count: int) -> list[Lesson]:
        chains = [chain for _ in range(count) if (chain := self._chain(self._rng.choice([2, 2, 2, 3, 4])))]
        texts = [
            [as_question(hop, at == len(hops)).about(PLAIN_NAME) for at, hop in enumerate(hops, 1)]
            for *_, hops in chains
        ]
        distinct = list(dict.fromkeys(text for own in texts for text in own))
        heard = dict(zip(distinct, self._reader.hear(distinct), strict=True))
        lessons = []
        for (start, asked, _), own in zip(chains, texts, strict=True):
            hops = [heard[text] for text in own]
            nodes = grow(self._reader, self, [start], hops)
            right = [next((at for at, e in enumerate(n.edges, 1) if e.relation is asked[n.hop]), 0) for n in nodes]
            lessons.append(Lesson(as_arrays(nodes, hops), np.array(right)))
        return lessons
