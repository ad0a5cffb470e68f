"""The read path (link, look up, read) and the write path (validate, draft, commit, index) of one store."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

from kpstore.changes import Applied, Change, Drafts, LogPosition, Source, erases
from kpstore.errors import Rejected, WriteFailed
from kpstore.folder import FORMAT, Folder
from kpstore.write_queue import WriteQueue
from models.reader import Reader
from models.trained.reader import TrainedReader
from service import replies, schemas
from service.answerer import Answerer
from service.drafting import open_drafter
from service.errors import CommandError
from service.kinds import Kind
from service.kinds.drafted import Drafted
from service.kinds.trained import Trained
from service.kp_space import KpSpace
from service.linking.linker import find_mentions
from service.linking.tagged import TaggedText
from service.metrics import Metrics
from service.right_of_way import RightOfWay
from service.schemas import Answer, AnswerRequest, Links, Ranking
from service.settings import Settings
from service.stores import engine_for, open_store, pack_for
from service.upkeep import Upkeep

if TYPE_CHECKING:
    from service.cluster.member import Member

log = logging.getLogger(__name__)


class Memory:
    def __init__(self, settings: Settings) -> None:
        self.metrics, self.right_of_way = Metrics(), RightOfWay()
        with ExitStack() as opened:
            folder = Folder(settings.store)
            opened.callback(folder.release)
            self.pack = pack_for(folder, settings.pack)
            engine = engine_for(self.pack, settings)
            self.kind: Kind = (
                Trained(TrainedReader(engine, self.pack)) if self.pack.trains else Drafted(Reader(engine, self.pack))
            )
            self.reader = self.kind.reader
            self.drafter = open_drafter(self.pack, settings, self.reader)
            opened.callback(self.drafter.forget)
            self.store = open_store(folder, self.pack)
            opened.callback(self.store.close)
            with self.store.read() as view:
                folder.sweep(spare=f"-{view.sequence}")  # an upgrade that can still resume
                # A member that is opened outside its cluster must not change by itself.
                redrafting = bool(settings.nats_url or not view.log_position)
            self.space = KpSpace(self.store, self.kind)
            opened.callback(self.space.save)
            self._answerer = Answerer(self.store, self.kind, self.space, self.metrics)
            self.upkeep = Upkeep(folder, self.store, self.space)
            try:
                self.upkeep.compact_if_erased()
            except WriteFailed as error:
                log.error("%s", error)
            self.cluster = self._join(settings, opened)
            apply = self.cluster.apply if self.cluster else self._apply
            self.writes = WriteQueue(self.store, apply, self._draft, redrafting)
            opened.callback(self.writes.close)
            self._watch()
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _join(self, settings: Settings, opened: ExitStack) -> "Member | None":
        if not settings.nats_url:
            return None
        if not find_spec("nats"):
            raise CommandError("A cluster needs the extra `cluster`: scripts/install cluster")
        from service.cluster.jetstream import JetStreamLog
        from service.cluster.member import Member

        journal = JetStreamLog(settings.nats_url, settings.nats_replicas)
        member = Member(journal, self.store, self._apply, self._draft, self.upkeep)
        opened.callback(member.close)
        self.metrics.watch("log_lag", "Entries of the log that are not applied yet.", lambda: member.lag)
        self.metrics.watch("log_connected", "Whether NATS can be reached.", lambda: member.connected)
        return member

    def _watch(self) -> None:
        watch = self.metrics.watch
        watch("queued_writes", "Changes waiting to be written.", self.writes.__len__)
        watch("entities", "Entities in the store.", lambda: self.store_info().entities)
        watch("facts", "Facts in the store.", lambda: self.store_info().facts)
        watch(
            "pending_redrafts",
            "Renames whose slots are not all redrafted.",
            lambda: self.store_info().pending_redrafts,
        )
        watch("store_bytes", "The size of the store's data.", lambda: self.store.size)

    @property
    def is_ready(self) -> bool:
        return self.cluster is None or self.cluster.ready.is_set()

    def wait_until_ready(self) -> None:
        while self.cluster and not self.cluster.ready.wait(0.1):
            if self.cluster.refusal.done():
                self.cluster.refusal.result()

    @property
    def position(self) -> int:
        """The latest change that answers and searches use."""
        return self.space.index.sequence

    def warm_up(self) -> None:
        """Loads the model, so that the first request does not wait for it."""
        self.kind.warm_up()

    def write(self, change: Change) -> Future[list[Applied]]:
        """The future is done once the change is durable and the next answer will use it."""
        return self.writes.submit([change])

    def _draft(self, sources: list[Source]) -> Drafts:
        with self.metrics.timing("draft"):
            return self.drafter(sources)

    def _apply(self, changes: Sequence[Change], drafts: Drafts, position: LogPosition | None = None) -> list[Applied]:
        with self.metrics.timing("commit"):
            applied = self.store.apply(changes, drafts, position)
        with self.metrics.timing("index"):
            self.space.follow()
        self.metrics.writes.inc(len(changes))
        if erases(changes):
            self.drafter.forget()
            self.upkeep.compact_if_erased()
        return applied

    def answer(self, request: AnswerRequest) -> Answer:
        [result] = self.answer_all([request])
        if isinstance(result, Rejected):
            raise result
        return result

    def answer_all(self, requests: Sequence[AnswerRequest]) -> list[Answer | Rejected]:
        return self._answerer.answer_all(requests)

    def link(self, text: str) -> Links:
        tagged = TaggedText(text, self.reader.hear([text])[0])
        with self.store.read() as view:
            return Links(entities=[replies.linked(bearers) for bearers in find_mentions(view, tagged)])

    def search(self, text: str, k: int) -> Ranking:
        with self.store.read() as view:
            return Ranking(entities=[replies.scored(*hit) for hit in self.space.search(view, text, k)])

    def neighbours(self, entity_id: str, k: int) -> Ranking:
        with self.store.read() as view:
            return Ranking(entities=[replies.scored(*hit) for hit in self.space.neighbours(view, entity_id, k)])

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
        return schemas.Info(
            version=version("kpserve"), engine=self.reader.engine.name, pack=pack, store=self.store_info()
        )

    def store_info(self) -> schemas.StoreInfo:
        with self.store.read() as view:
            return schemas.StoreInfo(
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
