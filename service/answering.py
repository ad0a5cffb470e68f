"""Chooses one relation of one entity for a question. After linking it sees slots, and no stored fact."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from kpstore.tables import Header, key
from kpstore.view import Group, View
from models.reader import Heard, Reader
from service.linking.linker import shares
from service.schemas import Reason

VALUES_READ = 6  # of each relation, so that a question's cost does not grow with a long list
# How much likelier a question is if its entity has the fact, which lets the KPs weigh in on linking.
IF_FACT_ABSENT, IF_ENTITY_UNKNOWN = 0.05, 0.3
CLEAR_WINNER = 0.75  # the share that an entity needs among its rivals


class Subject(NamedTuple):
    header: Header
    odds: float  # log-odds against the question being about no known entity
    span: tuple[int, int] | None = None


class Pointed(NamedTuple):
    group: Group
    probability: float
    answerable: float  # the probability that any of the entity's groups answers


class Choice(NamedTuple):
    ranked: list[tuple[Subject, float]]  # with their probabilities, best first
    pointed: Pointed | None = None
    confidence: float = 0.0
    reason: Reason | None = None


def point(reader: Reader, heard: Heard, kps: Sequence[list[Group]]) -> list[Pointed | None]:
    """Reads several KPs in one pass. A relation scores the mean of its values, so many values are no advantage."""
    scores = reader.point(heard, [draft for kp in kps for group in kp for draft in group.drafts])
    starts = accumulate((len(group.drafts) for kp in kps for group in kp), initial=0)
    results: list[Pointed | None] = []
    for kp in kps:
        own = [scores[start : start + len(group.drafts)] for group, start in zip(kp, starts, strict=False)]
        probabilities = shares([sum(values) / len(values) for values in own])
        if not kp:
            results.append(None)
            continue
        top = probabilities.index(max(probabilities))
        results.append(Pointed(kp[top], probabilities[top], sum(probabilities)))
    return results


def choose(view: View, reader: Reader, heard: Heard, subjects: Sequence[Subject], min_confidence: float) -> Choice:
    if not subjects:
        return Choice([], reason="no_entity")
    pointed = point(reader, heard, [view.kp(key(subject.header.id), VALUES_READ) for subject in subjects])
    priors = shares([subject.odds for subject in subjects])
    weights = [
        prior * (IF_FACT_ABSENT + (1 - IF_FACT_ABSENT) * (found.answerable if found else 0))
        for prior, found in zip(priors, pointed, strict=True)
    ]
    total = sum(weights) + (1 - sum(priors)) * IF_ENTITY_UNKNOWN
    order = sorted(range(len(subjects)), key=lambda at: -weights[at])
    ranked, best = [(subjects[at], weights[at] / total) for at in order], pointed[order[0]]
    confidence = ranked[0][1] * best.probability if best else 0.0
    if sum(priors) < 0.5 and sum(weights) < total / 2:
        return Choice([], confidence=confidence, reason="no_entity")
    if best is None or best.probability < min_confidence:
        return Choice(ranked, confidence=confidence, reason="no_fact")
    if weights[order[0]] < CLEAR_WINNER * sum(weights):
        return Choice(ranked, confidence=confidence, reason="ambiguous")
    if confidence < min_confidence:
        return Choice(ranked, confidence=confidence, reason="no_fact")
    return Choice(ranked, best, confidence)
