"""A fusion layer in the manner of ERNIE, which aligns outside entity vectors with the tokens of stored values.

It learns from entities that have both a vector and facts. For any other vector it then picks, relation by relation,
the value whose slots the entity's KP should hold.
"""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.slots import VALUE
from models.training.trainer import optimise

STEPS, LEARNING_RATE = 1200, 4e-3
WIDTH = 128
RELATIONS_A_STEP, FACTS_A_STEP = 4, 64
MASKED_SHARE = 0.15  # of the values, whose entity is hidden so that their tokens must stand for it
CHECKED_EVERY = 5  # one teacher in so many is kept out of training
LEAST_PRECISION = 0.7  # on those; a relation's less certain values are left out
LEAST_PRESENCE = 0.15  # the chance that the entity has the relation at all
ENTITIES_AT_ONCE = 2048


class Taught(NamedTuple):
    """One relation. Entities are rows of the vectors."""

    tokens: np.ndarray  # [values, VALUE.width], the mean value slot of each
    entities: np.ndarray  # [values], or -1 for a value that has no vector
    facts: list[tuple[int, int]]  # an entity and a value, or -1 for one that is too rare to list


class Checked(NamedTuple):
    """On the teachers that training did not see."""

    asked: int
    given: int
    right: int
    least: float  # the probability that a value needs


class FusionLayer(nn.Module):
    def __init__(self, vectors: Tensor, relations: list[Taught]) -> None:
        super().__init__()
        width, count = vectors.shape[1], len(relations)
        self.vectors, self.taught = vectors, relations
        self.subject = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(width, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.tokens, self.entity = nn.Linear(VALUE.width, WIDTH), nn.Linear(width, WIDTH, bias=False)
        self.fused, self.presence = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, count)
        self.gates, self.priors = nn.Parameter(torch.ones(count, WIDTH)), nn.Parameter(torch.zeros(count, WIDTH))
        # Graph embeddings such as TransE keep an object near its subject, less a shift for the relation.
        self.shifts, self.nearness = nn.Parameter(torch.zeros(count, width)), nn.Parameter(torch.zeros(count))

    def values(self, relation: int) -> tuple[Tensor, Tensor, Tensor]:
        """-> each value's tokens, its entity's vector, and whether it has one"""
        tokens, entities = map(torch.from_numpy, self.taught[relation][:2])
        return self.tokens(tokens), self.vectors[entities] * (entities >= 0)[:, None], entities >= 0

    def forward(self, subjects: Tensor, relation: int) -> Tensor:
        """-> [subjects, values] logits for the masked value of each subject's fact"""
        tokens, entities, known = self.values(relation)
        shown = torch.rand(len(tokens), 1) >= MASKED_SHARE * self.training
        fused = self.fused(functional.gelu(tokens + self.entity(entities) * shown))
        asked = self.subject(self.vectors[subjects]) * self.gates[relation] + self.priors[relation]
        distances = torch.cdist(self.vectors[subjects] + 4 * self.shifts[relation], entities[known]).square()
        near = torch.zeros(len(subjects), len(tokens))
        near[:, known] = (distances.mean(1, keepdim=True) - distances) / entities.shape[1]
        return asked @ fused.T * WIDTH**-0.5 + 20 * self.nearness[relation] * near

    def alignment_loss(self, relation: int) -> Tensor:
        """A value's tokens must find its entity among the others."""
        tokens, entities, known = self.values(relation)
        logits = tokens[known][:FACTS_A_STEP] @ self.entity(entities[known]).T * WIDTH**-0.5
        return functional.cross_entropy(logits, torch.arange(len(logits)), reduction="sum") / max(1, len(logits))


class Fusion:
    def __init__(self, vectors: np.ndarray, relations: list[Taught], steps: int = STEPS) -> None:
        torch.manual_seed(0)
        centred = vectors - vectors.mean(0)
        self._layer = FusionLayer(torch.from_numpy(centred / (centred.std() or 1)), relations)
        teachers = sorted({entity for relation in relations for entity, _ in relation.facts})
        unseen = set(Random(0).sample(teachers, len(teachers) // CHECKED_EVERY))
        self._train([entity for entity in teachers if entity not in unseen], steps)
        self._layer.eval().requires_grad_(False)
        self.checked = [self._check(at, unseen) for at in range(len(relations))]

    def _train(self, teachers: list[int], steps: int) -> None:
        layer, seen = self._layer, set(teachers)
        facts = [[fact for fact in relation.facts if fact[0] in seen and fact[1] >= 0] for relation in layer.taught]
        present = torch.zeros(len(layer.vectors), len(facts), dtype=torch.bool)
        for at, own in enumerate(facts):
            present[[entity for entity, _ in own], at] = True

        def loss_of(rng: Random) -> Tensor:
            entities = rng.choices(teachers, k=FACTS_A_STEP)
            logits = layer.presence(layer.subject(layer.vectors[entities]))
            loss = 4 * functional.binary_cross_entropy_with_logits(logits, present[entities].float())
            for at in rng.choices(range(len(facts)), [len(own) ** 0.5 for own in facts], k=RELATIONS_A_STEP):
                subjects, values = torch.tensor(rng.choices(facts[at], k=FACTS_A_STEP)).T
                loss = loss + functional.cross_entropy(layer(subjects, at), values) + 0.3 * layer.alignment_loss(at)
            return loss

        optimise(layer, loss_of, steps, LEARNING_RATE)

    def _guess(self, entities: list[int], relation: int) -> Iterator[tuple[float, int]]:
        """-> each entity's likeliest value with its probability, which is 0 if it hardly has the relation"""
        layer = self._layer
        for subjects in torch.tensor(entities, dtype=torch.long).split(ENTITIES_AT_ONCE):
            chances, values = layer(subjects, relation).softmax(1).max(1)
            presence = layer.presence(layer.subject(layer.vectors[subjects]))[:, relation].sigmoid()
            yield from zip((chances * (presence >= LEAST_PRESENCE)).tolist(), values.tolist(), strict=True)

    def _check(self, relation: int, unseen: set[int]) -> Checked:
        facts = {fact for fact in self._layer.taught[relation].facts if fact[0] in unseen}
        entities = sorted({entity for entity, _ in facts})
        guesses = zip(entities, self._guess(entities, relation), strict=True)
        best, right = Checked(len(entities), 0, 0, np.inf), 0
        for given, (chance, hit) in enumerate(sorted(((p, (e, v) in facts) for e, (p, v) in guesses), reverse=True), 1):
            right += hit
            if chance and hit and (right + 1) / (given + 2) >= LEAST_PRECISION:
                best = Checked(len(entities), given, right, min(chance, 0.9))
        return best

    def values(self, entities: list[int]) -> list[list[tuple[int, int]]]:
        """-> for each entity, the relations that its KP should hold, each with its value"""
        found: list[list[tuple[int, int]]] = [[] for _ in entities]
        for relation, checked in enumerate(self.checked):
            for own, (chance, value) in zip(
                found, self._guess(entities, relation) if checked.given else (), strict=False
            ):
                if chance >= checked.least:
                    own.append((relation, value))
        return found
