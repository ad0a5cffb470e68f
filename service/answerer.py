"""Answers batches of questions: encode, choose, then ground or decode."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from kpstore.errors import Rejected
from kpstore.store import Store
from kpstore.tables import key
from kpstore.view import View
from models.reader import Heard
from service import replies
from service.answering import Choice, Step
from service.kinds import Kind
from service.kp_space import KpSpace
from service.metrics import Metrics
from service.reasoning.chains import last_drafts
from service.reasoning.choices import Choices, before_matching, borne_out
from service.reasoning.demands import Demand, Found
from service.retrieval import Retriever, given_entities
from service.schemas import Answer, AnswerRequest

SPELLED_FOR_CHOICES = 24  # values of one relation


@dataclass
class _Job:
    request: AnswerRequest
    answer: Answer
    to_spell: Sequence[bytes] = ()
    meets_demand: Callable[[str], bool] | None = None

    def take(self, decoded: Sequence[str]) -> None:
        if self.request.choices:
            decoded = list(dict.fromkeys(filter(None, map(Choices(self.request.choices).match, decoded))))
        self.answer.answer, self.answer.answers = next(iter(decoded), None), list(decoded)
        self.answer.reason = None if decoded else "no_choice"


def _prompt(request: AnswerRequest) -> str:
    return f"{request.question} Options: {', '.join(request.choices)}" if request.choices else request.question


class Answerer:
    def __init__(self, store: Store, kind: Kind, space: KpSpace, metrics: Metrics) -> None:
        self.store, self.reader, self.metrics = store, kind.reader, metrics
        self.retriever = Retriever(kind, space)

    def answer_all(self, requests: Sequence[AnswerRequest]) -> list[Answer | Rejected]:
        """The questions share the model's passes, and each gets the answer that it would get alone."""
        self.metrics.batch_size.observe(len(requests))
        with self.metrics.timing("encode"):
            heard = iter(self.reader.hear([request.question for request in requests if request.knowledge != "none"]))
        results: list[_Job | Rejected] = []
        for request in requests:
            try:
                results.append(self._look_up(request, None if request.knowledge == "none" else next(heard)))
            except Rejected as error:
                results.append(error)
        jobs = [result for result in results if isinstance(result, _Job)]
        to_spell, to_recall = [j for j in jobs if j.to_spell], [j for j in jobs if j.request.knowledge == "none"]
        if to_spell or to_recall:
            with self.metrics.timing("decode"):
                self._decode(to_spell, to_recall)
        return [self._checked(result) if isinstance(result, _Job) else result for result in results]

    def _look_up(self, request: AnswerRequest, heard: Heard | None) -> _Job:
        with self.metrics.timing("retrieve"), self.store.read() as view:
            if heard is None:
                given_entities(view, request)  # an unknown id is an error in every mode
                return _Job(request, Answer(knowledge=request.knowledge))
            least = self.reader.least_confidence(request.min_confidence)
            choice = self.retriever.resolve(view, request, heard, before_matching(least) if request.choices else least)
            confidence, used = round(choice.confidence, 4), replies.used(choice)
            answer = Answer(knowledge=request.knowledge, confidence=confidence, reason=choice.reason, entities=used)
            job, demand = _Job(request, answer), Demand.of(choice.question) if choice.question and least else None
            if choice.pointed:
                steps = choice.steps or [Step(key(choice.ranked[0][0].header.id), choice.pointed.group)]
                job.meets_demand = partial(demand.is_met, Found.of(view, steps)) if demand else None
                self._fill(view, choice, steps, job)
            elif demand and demand.is_never_met:
                answer.reason = "unsupported"
            return job

    def _fill(self, view: View, choice: Choice, steps: Sequence[Step], job: _Job) -> None:
        assert choice.pointed
        request, subject = job.request, choice.ranked[0][0].header
        if request.knowledge == "grounded" and (choice.steps or request.choices):
            replies.ground_chain(view, subject, steps, request, job.answer)
        elif request.knowledge == "grounded":
            replies.ground(view, subject, choice.pointed, request, job.answer)
        elif choice.pointed.text is not None:
            job.take([choice.pointed.text])
        else:
            job.to_spell = last_drafts(view, steps[-1], SPELLED_FOR_CHOICES if request.choices else 1)
            between = filter(None, (view.header(step.entity) for step in steps[1:]))
            job.answer.entities += [replies.passed(header, job.answer.confidence) for header in between]

    def _decode(self, to_spell: list[_Job], to_recall: list[_Job]) -> None:
        spelled = iter(self.reader.spell([draft for job in to_spell for draft in job.to_spell]))
        for job in to_spell:
            job.take([text for text, _ in islice(spelled, len(job.to_spell))])
        for job, (text, probability) in zip(
            to_recall, self.reader.recall([_prompt(j.request) for j in to_recall]), strict=True
        ):
            job.take([text])
            job.answer.confidence = round(probability, 4)

    def _checked(self, job: _Job) -> Answer:
        request, answer = job.request, job.answer
        if answer.answer is not None and job.meets_demand and not job.meets_demand(answer.answer):
            return Answer(knowledge=answer.knowledge, reason="unsupported", entities=answer.entities[:1])
        if request.choices and request.knowledge != "none":
            if answer.answer is not None:
                answer.confidence = round(borne_out(answer.confidence), 4)
            elif answer.reason == "no_choice" and answer.confidence < self.reader.least_confidence(
                request.min_confidence
            ):
                answer.reason = "no_fact"
        return answer
