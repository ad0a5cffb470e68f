"""The read path (link, look up, read) and the write path (validate, draft, commit, index) of one store."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from importlib.metadata import version
from itertools import islice
from typing import Self

from kpstore.changes import Applied, Change, Statement
from kpstore.errors import Rejected
from kpstore.folder import FORMAT, Folder
from kpstore.importing import ImportFile, ImportReport, run_import
from kpstore.tables import Header
from kpstore.view import View
from kpstore.write_queue import Priority, WriteQueue
from models.reader import Heard, Reader
from service import schemas
from service.answering import CLEAR_WINNER, Choice, Pointed
from service.drafting import Drafter
from service.kp_space import KpSpace
from service.linking.linker import find_mentions
from service.linking.tagged import TaggedText
from service.retrieval import Retriever, given_entities
from service.schemas import Answer, AnswerRequest, LinkedEntity, Links, Ranking, Scored, UsedEntity
from service.settings import Settings
from service.stores import engine_for, open_store, pack_for

MAX_ALTERNATIVES = 10


class Memory:
    def __init__(self, settings: Settings) -> None:
        with ExitStack() as opened:
            folder = Folder(settings.store)
            opened.callback(folder.release)
            self.pack = pack_for(folder, settings.pack)
            vocabulary, engine = self.pack.vocabulary(), engine_for(self.pack, settings)
            self.store = open_store(folder, self.pack)
            opened.callback(self.store.close)
            self.reader = Reader(engine, vocabulary, self.pack.manifest.calibration)
            self.drafter = Drafter(engine, vocabulary)
            self.space = KpSpace(self.store)
            opened.callback(self.space.save)
            self.retriever = Retriever(self.reader, self.space)
            self.writes = WriteQueue(self.store, self.drafter, self.space.follow)
            opened.callback(self.writes.close)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def write(self, change: Change) -> Future[list[Applied]]:
        """The future is done once the change is durable and the next answer will use it."""
        return self.writes.submit([change])

    def import_files(self, files: Sequence[ImportFile], report: ImportReport) -> None:
        try:
            run_import(files, lambda changes: self.writes.submit(changes, Priority.BULK).result(), report)
            self.writes.finish_redrafts()
        except BaseException as error:
            report.status, report.error = "failed", str(error) or "The import was stopped."
            raise
        report.status, report.progress = "done", 1

    def warm_up(self) -> None:
        """Loads the model, so that the first request does not wait for it."""
        probe = Statement("state", "ready")
        self.reader.point(self.reader.hear(["Is it ready?"])[0], self.drafter([probe])[probe])

    def least_confidence(self, asked: float | None) -> float:
        return self.reader.calibration.threshold if asked is None else asked

    def answer(self, request: AnswerRequest) -> Answer:
        [result] = self.answer_all([request])
        if isinstance(result, Rejected):
            raise result
        return result

    def answer_all(self, requests: Sequence[AnswerRequest]) -> list[Answer | Rejected]:
        """The questions share the model's passes, and each gets the answer that it would get alone."""
        results: dict[int, Answer | Rejected] = {}
        to_spell: list[tuple[Answer, bytes]] = []
        to_recall: list[tuple[Answer, str]] = []
        heard = iter(self.reader.hear([request.question for request in requests if request.knowledge != "none"]))
        for at, request in enumerate(requests):
            try:
                if request.knowledge == "none":
                    with self.store.read() as view:
                        given_entities(view, request)
                    results[at] = answer = Answer(knowledge="none")
                    to_recall.append((answer, request.question))
                else:
                    results[at] = self._look_up(request, next(heard), to_spell)
            except Rejected as error:
                results[at] = error
        for (answer, _), decoded in zip(to_spell, self.reader.spell([draft for _, draft in to_spell]), strict=True):
            answer.answer, answer.answers = decoded.text, [decoded.text]
        for (answer, _), decoded in zip(to_recall, self.reader.recall([text for _, text in to_recall]), strict=True):
            answer.answer, answer.answers, answer.confidence = (
                decoded.text,
                [decoded.text],
                round(decoded.probability, 4),
            )
        return [results[at] for at in range(len(requests))]

    def _look_up(self, request: AnswerRequest, heard: Heard, to_spell: list[tuple[Answer, bytes]]) -> Answer:
        least = self.least_confidence(request.min_confidence)
        with self.store.read() as view:
            choice = self.retriever.resolve(view, request, heard, least)
            answer = Answer(
                knowledge=request.knowledge,
                confidence=round(choice.confidence, 4),
                reason=choice.reason,
                entities=_used(choice),
            )
            if choice.pointed and request.knowledge == "memory":
                to_spell.append((answer, choice.pointed.group.drafts[choice.pointed.best]))
            elif choice.pointed:
                _ground(view, choice.ranked[0][0].header, choice.pointed, request, answer)
        return answer

    def link(self, text: str) -> Links:
        tagged, entities = TaggedText(text, self.reader.hear([text])[0]), []
        with self.store.read() as view:
            for (best, score), *rest in find_mentions(view, tagged):
                entities.append(
                    LinkedEntity(
                        **_scored(best.header, score).model_dump(),
                        start=best.start,
                        end=best.end,
                        tie=score < CLEAR_WINNER * (score + sum(share for _, share in rest)),
                        alternatives=[_scored(rival.header, share) for rival, share in rest[:MAX_ALTERNATIVES]],
                    )
                )
        return Links(entities=entities)

    def search(self, text: str, k: int) -> Ranking:
        with self.store.read() as view:
            return Ranking(entities=[_scored(*hit) for hit in self.retriever.search(view, text, k)])

    def neighbours(self, entity_id: str, k: int) -> Ranking:
        with self.store.read() as view:
            return Ranking(entities=[_scored(*hit) for hit in self.space.neighbours(view, entity_id, k)])

    def info(self) -> schemas.Info:
        manifest = self.pack.manifest
        pack = schemas.PackInfo(
            name=manifest.name,
            id=self.pack.id,
            kind=manifest.kind,
            writer=self.pack.writer_id,
            model=manifest.base.model,
            revision=manifest.base.revision,
            min_confidence=manifest.calibration.threshold,
        )
        with self.store.read() as view:
            store = schemas.StoreInfo(
                format=FORMAT,
                entities=view.count(view.tables.entities),
                facts=view.count(view.tables.facts),
                sentences=view.count(view.tables.sentences),
                sequence=view.sequence,
                pending_redrafts=view.count(view.tables.redrafts),
                bytes=self.store.size,
                key_vectors=len(self.space.index),
                index="exact" if self.space.index.is_exact else "approximate",
            )
        return schemas.Info(version=version("kpserve"), engine=self.reader.engine.name, pack=pack, store=store)


def _scored(header: Header, score: float) -> Scored:
    return Scored(id=header.id, label=header.label, score=round(score, 4))


def _used(choice: Choice) -> list[UsedEntity]:
    if not choice.ranked:
        return []
    (best, score), *rest = choice.ranked
    start, end = best.span or (None, None)
    rivals = [_scored(rival.header, share) for rival, share in rest if rival.span == best.span or share > 0.1]
    return [
        UsedEntity(
            id=best.header.id,
            label=best.header.label,
            score=round(score, 4),
            version=best.header.version,
            start=start,
            end=end,
            alternatives=rivals,
        )
    ]


def _ground(view: View, header: Header, pointed: Pointed, request: AnswerRequest, answer: Answer) -> None:
    """Fills the answer in with the stored spelling of the facts that the model pointed at."""
    page = list(islice(view.evidence(header, pointed.group, pointed.best, request.offset), request.limit + 1))
    best = next(view.evidence(header, pointed.group, pointed.best), None) if request.offset else next(iter(page), None)
    if best is None:
        answer.reason = "no_fact"
        return
    if len(page) > request.limit:
        page.pop()
        answer.next_offset = request.offset + request.limit
    answer.answer, answer.answers = best.answer, [found.answer for found in page]
    answer.evidence = [schemas.Evidence(**found._asdict()) for found in page]
