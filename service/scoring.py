"""Scores answers against examples, and checks that a store's KPs read back."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anyascii import anyascii
from pydantic import BaseModel

from kpstore import tables
from kpstore.errors import Rejected
from kpstore.tables import Header, Side, key, scan
from kpstore.view import Evidence, Group, View
from models.text import relation_words
from service.examples import Example
from service.kinds.drafted import VALUES_READ, point
from service.memory import Memory
from service.schemas import MAX_QUESTION, Answer, AnswerRequest, Knowledge, Retrieval

BATCH = 64


def plain(text: str) -> str:
    """Letters and digits alone, since the model spells without accents. "1.5" and "15" stay apart."""
    return re.sub(r"(?<=\d)\W+(?=\d)|(\W|_)", lambda gap: "" if gap[1] else ".", anyascii(text).lower()) or text


class Truth(NamedTuple):
    listed: set[str]
    any_true: set[str]  # also every stored value of the asked relation


def truth_of(view: View, example: Example) -> Truth:
    listed = {plain(text) for answer in example.answers for text in (answer, view.label(key(answer)) or answer)}
    stored: set[str] = set()
    if example.entity and example.relation and not example.unanswerable:
        prefix = key(example.entity) + key(example.relation)
        if example.inverse:
            texts = [view.label(subject) for subject, _ in scan(view.txn, view.tables.incoming, prefix)]
        else:
            texts = [view.spell(tables.decode_fact(row)) for _, row in scan(view.txn, view.tables.facts, prefix)]
        stored = {plain(text) for text in texts if text}
    return Truth(listed or stored, listed | stored)


class Score(BaseModel):
    """Percentages, or None where no question applies."""

    questions: int
    any_true: float | None
    strict: float | None
    answered: float | None
    right_when_answered: float | None
    abstains_when_it_should: float | None


def percent(flags: Sequence[bool]) -> float | None:
    return round(100 * sum(flags) / len(flags), 1) if flags else None


def score(answers: Sequence[str | None], truths: Sequence[Truth], examples: Sequence[Example]) -> Score:
    given = [None if answer is None else plain(answer) for answer in answers]
    rows = list(zip(given, truths, examples, strict=True))
    answerable = [(answer, truth) for answer, truth, example in rows if not example.unanswerable]
    return Score(
        questions=len(rows),
        any_true=percent([answer in truth.any_true for answer, truth in answerable]),
        strict=percent([answer in truth.listed for answer, truth in answerable]),
        answered=percent([answer is not None for answer in given]),
        right_when_answered=percent([answer in truth.any_true for answer, truth, _ in rows if answer is not None]),
        abstains_when_it_should=percent([answer is None for answer, _, example in rows if example.unanswerable]),
    )


def ask_all(memory: Memory, requests: Sequence[AnswerRequest]) -> list[Answer]:
    """A question whose entity is not in the store gets no answer."""
    results = [
        result for at in range(0, len(requests), BATCH) for result in memory.answer_all(requests[at : at + BATCH])
    ]
    return [
        Answer(knowledge=request.knowledge, reason="no_entity") if isinstance(result, Rejected) else result
        for request, result in zip(requests, results, strict=True)
    ]


def evaluate(
    memory: Memory,
    examples: Sequence[Example],
    knowledge: Knowledge,
    given: bool,
    min_confidence: float | None = None,
    retrieval: Retrieval = "auto",
) -> Score:
    """`given` passes each example's entity in place of linking."""
    requests = [
        AnswerRequest(
            question=example.question,
            entities=[example.entity] if given and example.entity else None,
            knowledge=knowledge,
            min_confidence=min_confidence,
            retrieval=retrieval,
            limit=1,
        )
        for example in examples
    ]
    with memory.store.read() as view:
        truths = [truth_of(view, example) for example in examples]
    return score([answer.answer for answer in ask_all(memory, requests)], truths, examples)


class Misread(BaseModel):
    entity: str
    relation: str
    value: str
    knowledge: Knowledge
    got: str | None


def _own_facts(view: View, header: Header, kp: list[Group]) -> Iterator[tuple[Group, int, Evidence]]:
    for group in (group for group in kp if group.side is Side.OWN):
        yield from (
            (group, at, fact) for at, item in enumerate(group.items) if (fact := view.spelled(header, group, item))
        )


def _by_name(fact: Evidence) -> str:
    return f"What is the {relation_words(fact.relation_label or '')} of {fact.subject}?"


def _recite_back(memory: Memory, header: Header, min_confidence: float) -> tuple[int, list[Misread]]:
    """A trained KP holds each relation's first value only."""
    with memory.store.read() as view:
        facts = [fact for _, _, fact in _own_facts(view, header, view.kp(key(header.id), 1))]
    modes: list[Knowledge] = ["grounded", "memory"]
    asked = [(fact, knowledge) for fact in facts for knowledge in modes]
    requests = [
        AnswerRequest(
            question=_by_name(fact)[:MAX_QUESTION],
            entities=[header.id],
            knowledge=knowledge,
            min_confidence=min_confidence,
        )
        for fact, knowledge in asked
    ]
    answers = zip(asked, (reply.answer for reply in ask_all(memory, requests)), strict=True)
    return len(facts), [_misread(f, mode, got) for (f, mode), got in answers if plain(got or "") != plain(f.answer)]


def _misread(fact: Evidence, knowledge: Knowledge, got: str | None) -> Misread:
    relation = fact.relation_label or ""
    return Misread(entity=fact.subject_id, relation=relation, value=fact.answer, knowledge=knowledge, got=got)


def read_back(memory: Memory, header: Header, min_confidence: float) -> tuple[int, list[Misread]]:
    """Asks for each relation by name, and decodes each value from its slots. -> facts tried, and the failures"""
    if memory.pack.trains:
        return _recite_back(memory, header, min_confidence)
    with memory.store.read() as view:
        facts = list(_own_facts(view, header, view.kp(key(header.id))))
        kp = view.kp(key(header.id), VALUES_READ)
    firsts = [(group, fact) for group, at, fact in facts if at == 0]
    questions = [_by_name(fact) for _, fact in firsts]
    names = {group.key: fact.relation_label for group, fact in firsts}
    failures: list[tuple[Evidence, Knowledge, str | None]] = []
    for (group, fact), heard in zip(firsts, memory.reader.hear(questions), strict=True):
        [found] = point(memory.reader, heard, [kp])
        if not found or found.probability < min_confidence:
            failures.append((fact, "grounded", None))
        elif found.group[:2] != group[:2]:
            other = names.get(found.group.key) if found.group.side is Side.OWN else found.group.side.name.lower()
            failures.append((fact, "grounded", other))
    decoded = memory.reader.spell([group.drafts[at] for group, at, _ in facts])
    spellings = zip(facts, decoded, strict=True)
    failures += [(fact, "memory", text) for (_, _, fact), (text, _) in spellings if plain(text) != plain(fact.answer)]
    return len(facts), [_misread(*failure) for failure in failures]
