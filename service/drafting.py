"""Gives the store the slots that it asks for."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

from kpstore.changes import Drafts, Sentence, Source
from models.engines import Engine, open_engine
from models.pack import Pack
from models.reader import Reader
from models.text import Passage, Vocabulary
from models.writer import draft
from service.settings import Settings

REMEMBERED = 16_000  # about 12 MB; facts such as "instance of: human" recur all through an import


class Drafter:
    def __init__(self, engine: Engine, vocabulary: Vocabulary) -> None:
        self._engine, self._vocabulary = engine, vocabulary
        self._lock = threading.Lock()
        self._recent: OrderedDict[Source, Sequence[bytes]] = OrderedDict()

    def _passage(self, source: Source) -> Passage:
        return self._vocabulary.sentence(*source) if isinstance(source, Sentence) else self._vocabulary.fact(*source)

    def forget(self) -> None:
        with self._lock:
            self._recent.clear()

    def __call__(self, sources: list[Source]) -> Drafts:
        with self._lock:
            new = [source for source in sources if source not in self._recent]
            self._recent.update(zip(new, draft(self._engine, list(map(self._passage, new))), strict=True))
            drafts = {source: self._recent[source] for source in sources}
            for source in sources:
                self._recent.move_to_end(source)
            while len(self._recent) > REMEMBERED:
                self._recent.popitem(last=False)
        return drafts


def open_drafter(pack: Pack, settings: Settings, reader: Reader | None = None) -> Drafter:
    """The pack's writer, for this process or a worker. It shares the model of `reader`, if there is one."""
    if reader:
        return Drafter(reader.engine, reader.vocabulary)
    return Drafter(open_engine(pack, settings.device, settings.cache, settings.threads), pack.vocabulary())
