"""Answers batches of questions: encode, choose, then ground or decode."""

from collections.abc import Sequence

from kpstore.errors import Rejected
from kpstore.store import Store
from models.reader import Heard
from service import replies
from service.kinds import Kind
from service.kp_space import KpSpace
from service.metrics import Metrics
from service.retrieval import Retriever, given_entities
from service.schemas import Answer, AnswerRequest


class Answerer:
    def __init__(self, store: Store, kind: Kind, space: KpSpace, metrics: Metrics) -> None:
        self.store, self.reader, self.metrics = store, kind.reader, metrics
        self.retriever = Retriever(kind, space)

    def answer_all(self, requests: Sequence[AnswerRequest]) -> list[Answer | Rejected]:
        """The questions share the model's passes, and each gets the answer that it would get alone."""
        self.metrics.batch_size.observe(len(requests))
        with self.metrics.timing("encode"):
            heard = iter(self.reader.hear([request.question for request in requests if request.knowledge != "none"]))
        results: list[Answer | Rejected] = []
        to_spell: list[tuple[Answer, bytes]] = []
        for request in requests:
            try:
                results.append(self._look_up(request, None if request.knowledge == "none" else next(heard), to_spell))
            except Rejected as error:
                results.append(error)
        answers = zip(results, requests, strict=True)
        to_recall = [(a, r.question) for a, r in answers if isinstance(a, Answer) and r.knowledge == "none"]
        if to_spell or to_recall:
            with self.metrics.timing("decode"):
                self._decode(to_spell, to_recall)
        return results

    def _look_up(self, request: AnswerRequest, heard: Heard | None, to_spell: list[tuple[Answer, bytes]]) -> Answer:
        with self.metrics.timing("retrieve"), self.store.read() as view:
            if heard is None:
                given_entities(view, request)  # an unknown id is an error in every mode
                return Answer(knowledge=request.knowledge)
            choice = self.retriever.resolve(view, request, heard, self.reader.least_confidence(request.min_confidence))
            confidence, used = round(choice.confidence, 4), replies.used(choice)
            answer = Answer(knowledge=request.knowledge, confidence=confidence, reason=choice.reason, entities=used)
            if choice.pointed and request.knowledge == "memory":
                if choice.pointed.text is None:
                    to_spell.append((answer, choice.pointed.group.drafts[0]))
                else:
                    answer.answer, answer.answers = choice.pointed.text, [choice.pointed.text]
            elif choice.pointed:
                replies.ground(view, choice.ranked[0][0].header, choice.pointed, request, answer)
        return answer

    def _decode(self, to_spell: list[tuple[Answer, bytes]], to_recall: list[tuple[Answer, str]]) -> None:
        decoded = self.reader.spell([draft for _, draft in to_spell]) + self.reader.recall([q for _, q in to_recall])
        for (answer, _), (text, probability) in zip([*to_spell, *to_recall], decoded, strict=True):
            answer.answer, answer.answers = text, [text]
            if answer.knowledge == "none":
                answer.confidence = round(probability, 4)
