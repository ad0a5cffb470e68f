"""KP search and neighbours, over an index that follows the store's change sequence."""

import logging
from itertools import islice
from typing import NamedTuple

from kpstore.errors import NotFound
from kpstore.store import Store
from kpstore.tables import Header, key
from kpstore.vector_index import VectorIndex
from kpstore.view import View
from service.kinds import Kind

log = logging.getLogger(__name__)
POOLING = 1  # raise it when `key_vector` changes, and saved indexes are rebuilt
CATCH_UP_AT_ONCE = 5_000
RERANKED = 32
SAVE_AFTER_CHANGES = 50_000  # bounds the catching up after a crash


class Hit(NamedTuple):
    header: Header
    score: float


def _linkable(view: View, entity: bytes) -> Header | None:
    header = view.header(entity)
    return header if header and not view.names_a_relation(header) else None


def _catch_up(index: VectorIndex, view: View, kind: Kind) -> None:
    changed = view.changed_since(index.sequence)
    while entities := list(islice(changed, CATCH_UP_AT_ONCE)):
        index.update(
            {entity: kind.key_vector(view, entity) if _linkable(view, entity) else None for entity in entities}
        )
    index.sequence = view.sequence


class KpSpace:
    def __init__(self, store: Store, kind: Kind) -> None:
        self._store, self._kind = store, kind
        self.reopen()

    def compact(self) -> None:
        self.index.compact_into(self._store.data)
        self.save()

    def reopen(self) -> None:
        """Searches use the earlier index until the new one is complete."""
        index = VectorIndex(self._store.data, self._kind.key_width, f"{self._store.writer}-{POOLING}")
        with self._store.read() as view:
            if index.sequence > view.sequence:  # the data is from an earlier backup
                index.clear()
            if view.sequence - index.sequence > CATCH_UP_AT_ONCE:
                log.info("Bringing the search index up to date.")
            _catch_up(index, view, self._kind)
        self.index = index

    def follow(self) -> None:
        """After each commit, from the writing thread."""
        with self._store.read() as view:
            _catch_up(self.index, view, self._kind)
        if self.index.sequence - self.index.saved_sequence > max(SAVE_AFTER_CHANGES, len(self.index) // 4):
            self.save()

    def save(self) -> None:
        if self.index.sequence != self.index.saved_sequence:
            try:
                self.index.save()
            except (OSError, RuntimeError) as error:
                self.index.saved_sequence = self.index.sequence
                log.warning("The search index was not saved, and will be rebuilt at the next start: %s", error)

    def neighbours(self, view: View, entity_id: str, k: int) -> list[Hit]:
        """Empty for an entity that has no facts, description or sentences of its own."""
        entity = key(entity_id)
        if not view.header(entity):
            raise NotFound(entity_id)
        vector = self.index.vector(entity)
        nearest = [] if vector is None else self.index.nearest(vector, k + 1)
        return [Hit(h, cosine) for other, cosine in nearest if other != entity and (h := _linkable(view, other))][:k]

    def search(self, view: View, text: str, k: int) -> list[Hit]:
        search = self._kind.search(text)
        nearest = self.index.nearest(search.vector, max(k, RERANKED))
        found = {(entity, cosine): header for entity, cosine in nearest if (header := _linkable(view, entity))}
        hits = map(Hit, found.values(), search.scores(view, list(found)))
        return sorted(hits, key=lambda hit: -hit.score)[:k]
