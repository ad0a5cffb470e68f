"""Cloze queries (LAMA)."""

from collections.abc import Iterator
from itertools import islice

from kpstore.view import View
from models.tasks.parser import Parser, Text
from models.tasks.tokens import BLANK
from service.memory import Memory
from service.tasks.blanks import Filling, fill
from service.tasks.schemas import MASK, Prediction, Predictions, ProbeRequest
from service.tasks.statement import Statement, Task, shown


def _stored_values(view: View, filling: Filling) -> Iterator[Prediction]:
    seen = set()
    for group, confidence in filling.groups:
        assert filling.header
        for fact in view.evidence(filling.header, group):
            if fact.answer not in seen:
                seen.add(fact.answer)
                yield Prediction(text=fact.answer, score=round(confidence, 4), evidence=shown(fact))


def _decoded_values(memory: Memory, filling: Filling, k: int) -> list[Prediction]:
    drafts = [(draft, confidence) for group, confidence in filling.groups for draft in group.drafts][:k]
    scores: dict[str, float] = {}
    for (text, _), (_, confidence) in zip(memory.reader.spell([draft for draft, _ in drafts]), drafts, strict=True):
        scores.setdefault(text, round(confidence, 4))
    return [Prediction(text=text, score=score) for text, score in scores.items()]


def probe(memory: Memory, parser: Parser, request: ProbeRequest) -> Task[Predictions]:
    before, after = MASK.split(request.text)
    if request.knowledge == "none":
        [(text, probability)] = memory.reader.recall([f"Fill in the blank: {before}_{after}"])
        return Predictions(predictions=[Prediction(text=text, score=round(probability, 4))], knowledge="none")
    # In "[MASK]s" the blank must stay a word of its own.
    before, after = before + " " * before[-1:].isalnum(), " " * after[:1].isalnum() + after
    parsed = yield Text(before + BLANK + after, (len(before), len(before) + len(BLANK)))
    with memory.store.read() as view:
        filling = fill(
            Statement(view, parser, parsed), request.min_confidence, request.ensemble, request.knowledge == "memory"
        )
        found = list(islice(_stored_values(view, filling), request.k)) if request.knowledge == "grounded" else None
    predictions = _decoded_values(memory, filling, request.k) if found is None else found
    shift = len(request.text) - len(parsed.text)
    for entity in filling.entities:
        if entity.start and entity.end and entity.start > len(before):
            entity.start, entity.end = entity.start + shift, entity.end + shift
    reason = None if predictions else filling.reason or "no_fact"
    return Predictions(
        predictions=predictions, reason=reason, knowledge=request.knowledge, entities=list(filling.entities)
    )
