"""Chooses one relation of one entity for a question, from what each candidate's KP says."""

from collections.abc import Sequence
from typing import NamedTuple

from kpstore.tables import Header
from kpstore.view import Group
from models.reasoning.parser import Hop
from service.kinds import Pointed
from service.linking.linker import shares
from service.schemas import Reason

# How much likelier a question is if its entity has the fact, which lets the KPs weigh in on linking.
IF_FACT_ABSENT, IF_ENTITY_UNKNOWN = 0.05, 0.3
CLEAR_WINNER = 0.75  # the share that an entity needs among its rivals


class Subject(NamedTuple):
    header: Header
    odds: float  # log-odds against the question being about no known entity
    span: tuple[int, int] | None = None


class Step(NamedTuple):
    """One hop of a chain."""

    entity: bytes
    group: Group
    area: str | None = None  # the kind of place that it asks for, such as "country"


class Choice(NamedTuple):
    ranked: list[tuple[Subject, float]]  # with their probabilities, best first
    pointed: Pointed | None = None
    confidence: float = 0.0
    reason: Reason | None = None
    steps: Sequence[Step] = ()  # of a multi-hop answer
    question: Hop | None = None  # cut at the subject's name


def choose(subjects: Sequence[Subject], pointed: Sequence[Pointed | None], min_confidence: float) -> Choice:
    if not subjects:
        return Choice([], reason="no_entity")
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
