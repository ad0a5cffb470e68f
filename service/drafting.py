"""Gives the store the slots that it asks for."""

from collections import OrderedDict
from collections.abc import Sequence

from kpstore.changes import Drafts, Sentence, Source
from models.engines import Engine
from models.text import Passage, Vocabulary
from models.writer import draft

REMEMBERED = 40_000  # about 30 MB; facts such as "instance of: human" recur all through an import


class Drafter:
    """For one thread at a time."""

    def __init__(self, engine: Engine, vocabulary: Vocabulary) -> None:
        self._engine, self._vocabulary = engine, vocabulary
        self.recent: OrderedDict[Source, Sequence[bytes]] = OrderedDict()

    def passage(self, source: Source) -> Passage:
        return self._vocabulary.sentence(*source) if isinstance(source, Sentence) else self._vocabulary.fact(*source)

    def __call__(self, sources: list[Source]) -> Drafts:
        new = [source for source in sources if source not in self.recent]
        self.recent.update(zip(new, draft(self._engine, [self.passage(source) for source in new]), strict=True))
        drafts = {source: self.recent[source] for source in sources}
        for source in sources:
            self.recent.move_to_end(source)
        while len(self.recent) > REMEMBERED:
            self.recent.popitem(last=False)
        return drafts
