"""Gives the store the slots that it asks for."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Protocol

from kpstore.changes import Drafts, Sentence, Source, Syllabus
from models.engines import Engine, open_engine
from models.pack import Pack
from models.reader import Reader
from models.text import Passage, Vocabulary
from models.trained.worker import TrainingWorker
from models.writer import draft
from service.right_of_way import RightOfWay
from service.settings import Settings

CONTENDED_TOKENS = 96  # in one pass while questions are coming: about as long as a question takes
REMEMBERED = 16_000  # about 12 MB; facts such as "instance of: human" recur all through an import


class Drafter(Protocol):
    def __call__(self, sources: list[Source]) -> Drafts: ...

    def forget(self) -> None:
        """Lets go of all text that it has seen."""


class SlotDrafter:
    def __init__(self, engine: Engine, vocabulary: Vocabulary, behind: RightOfWay | None = None) -> None:
        """An import's drafter stays `behind` questions."""
        self._engine, self._vocabulary, self._behind = engine, vocabulary, behind or RightOfWay()
        self._lock = threading.Lock()
        self._recent: OrderedDict[Source, Sequence[bytes]] = OrderedDict()

    def _passage(self, source: Source) -> Passage:
        assert not isinstance(source, Syllabus)
        return self._vocabulary.sentence(*source) if isinstance(source, Sentence) else self._vocabulary.fact(*source)

    def _draft(self, sources: list[Source]) -> list[list[bytes]]:
        tokens = CONTENDED_TOKENS if self._behind.is_contended else None
        return draft(self._engine, list(map(self._passage, sources)), tokens, self._behind.give_way)

    def forget(self) -> None:
        with self._lock:
            self._recent.clear()

    def __call__(self, sources: list[Source]) -> Drafts:
        with self._lock:
            new = [source for source in sources if source not in self._recent]
            self._recent.update(zip(new, self._draft(new), strict=True))
            drafts = {source: self._recent[source] for source in sources}
            for source in sources:
                self._recent.move_to_end(source)
            while len(self._recent) > REMEMBERED:
                self._recent.popitem(last=False)
        return drafts


class KpDrafter:
    """Trains. `forget` ends the worker, which starts again when it is needed."""

    def __init__(self, worker: TrainingWorker) -> None:
        self._worker = worker

    def forget(self) -> None:
        self._worker.close()

    def __call__(self, sources: list[Source]) -> Drafts:
        syllabi = [source for source in sources if isinstance(source, Syllabus)]
        return {source: [kp] for source, kp in zip(sources, self._worker.train(syllabi), strict=True)}


def open_drafter(pack: Pack, settings: Settings, reader: Reader | None = None) -> Drafter:
    """The pack's writer, for this process or a worker. It shares the model of `reader`, if there is one."""
    if pack.trains:
        return KpDrafter(TrainingWorker(pack, settings.device, settings.threads))
    if reader:
        return SlotDrafter(reader.engine, reader.vocabulary)
    return SlotDrafter(open_engine(pack, settings.device, settings.cache, settings.threads), pack.vocabulary())
