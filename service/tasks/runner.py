"""Runs a batch of requests of any kind, so that those of the tasks share the encoder's passes."""

from collections.abc import Sequence
from typing import Any

from kpstore.errors import Rejected
from kpstore.view import View
from models.tasks.parser import Parsed, Parser, Text
from service.memory import Memory
from service.schemas import AnswerRequest
from service.tasks.complete import complete
from service.tasks.labels import StoreLabels
from service.tasks.mention_types import mention_types
from service.tasks.probe import probe
from service.tasks.relation import relation
from service.tasks.schemas import CompleteRequest, ProbeRequest, RelationRequest, TaskRequest, VerifyRequest
from service.tasks.statement import Task
from service.tasks.verify import verify


class Tasks:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._parser = memory, Parser.of(memory.reader)
        self._labels: StoreLabels | None = None

    def _store_labels(self, view: View) -> StoreLabels:
        assert self._parser
        if self._labels is None or self._labels.sequence != view.sequence:
            self._labels = StoreLabels(view, self._parser)
        return self._labels

    def _task(self, request: TaskRequest) -> Task[Any]:
        memory, parser = self._memory, self._parser
        if parser is None:
            raise Rejected(
                f"The pack {memory.pack.manifest.name} has no heads for this task. The shipped drafted-small has: "
                "see `kpserve upgrade`."
            )
        if isinstance(request, VerifyRequest):
            return (yield from verify(memory, parser, request))
        if isinstance(request, CompleteRequest):
            return (yield from complete(memory, parser, request))
        if isinstance(request, ProbeRequest):
            return (yield from probe(memory, parser, request))
        if isinstance(request, RelationRequest):
            return (yield from relation(memory, parser, request, self._store_labels))
        return (yield from mention_types(memory, parser, request, self._store_labels))

    def run_all(self, requests: Sequence[AnswerRequest | TaskRequest]) -> list[Any]:
        """-> each one's reply or refusal, the same that it would get alone"""
        questions = {at: request for at, request in enumerate(requests) if isinstance(request, AnswerRequest)}
        answers = self._memory.answer_all(list(questions.values())) if questions else []
        results: dict[int, Any] = dict(zip(questions, answers, strict=True))
        tasks = {at: self._task(r) for at, r in enumerate(requests) if not isinstance(r, AnswerRequest)}
        ready: dict[int, Parsed | None] = dict.fromkeys(tasks)
        while True:
            wanted: dict[int, Text] = {}
            for at, parsed in ready.items():
                try:
                    wanted[at] = next(tasks[at]) if parsed is None else tasks[at].send(parsed)
                except StopIteration as done:
                    results[at] = done.value
                except Rejected as error:
                    results[at] = error
            if not wanted:
                return [results[at] for at in range(len(requests))]
            assert self._parser
            with self._memory.metrics.timing("encode"):
                ready = dict(zip(wanted, self._parser.parse(list(wanted.values())), strict=True))

    def run(self, request: TaskRequest) -> Any:
        [result] = self.run_all([request])
        if isinstance(result, Rejected):
            raise result
        return result
