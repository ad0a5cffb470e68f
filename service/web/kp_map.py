"""The map of KP space. It keeps only places: names and types are read from the store, so nothing deleted can show."""

import logging
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from kpstore.tables import key
from service.memory import Memory
from service.web import traits, tsne

log = logging.getLogger(__name__)
MAX_POINTS = 100_000
MAX_TYPES = 9
# Entities that changed are placed on the map as it is, until they are this share of it or this many at once.
REFIT_SHARE, MAX_PLACED = 0.2, 2_000
RETRY_SECONDS = 30
LONGEST_LABEL = 80
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

Status = Literal["ready", "computing", "failed"]


class MapPoints(BaseModel):
    """The lists from `ids` on have an item for each point."""

    status: Status = Field(description="While a new layout is `computing`, the points are those of the last one.")
    total: int = Field(description=f"Entities with a key vector. Beyond {MAX_POINTS:,}, the map is a sample.")
    types: list[str] = Field(description="The commonest types, most common first.")
    ids: list[str]
    labels: list[str]
    x: list[float]
    y: list[float]
    type: list[int] = Field(description="An index into `types`, or -1.")


@dataclass
class _Layout:
    sequence: int
    places: dict[bytes, complex]
    anchors: np.ndarray  # [anchors, width]
    anchor_points: np.ndarray  # [anchors, 2]
    placed_since: int = 0

    def beside_anchors(self, rows: Iterable[tuple[bytes, np.ndarray]]) -> dict[bytes, complex]:
        if not (vectors := dict(rows)) or not len(self.anchors):
            return {}
        return _as_places(vectors, tsne.place(np.stack(list(vectors.values())), self.anchors, self.anchor_points))


def _as_places(entities: Iterable[bytes], points: np.ndarray) -> dict[bytes, complex]:
    """A complex number takes a quarter of a tuple's memory."""
    return dict(zip(entities, points.view(np.complex64).ravel().tolist(), strict=True))


class KpMap:
    """Does no work until it is asked for. One thread at a time may call `points`."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._layout: _Layout | None = None
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._retry_at, self._closed = 0.0, False

    def close(self) -> None:
        self._closed = True
        if self._process:
            self._process.kill()

    def points(self, relation: str | None, limit: int | None, entity_id: str | None = None) -> MapPoints:
        status = self._update()
        places = self._layout.places if self._layout else {}
        if entity_id and self._layout:
            entity = key(entity_id)
            places = (
                {entity: places[entity]} if entity in places else self._layout.beside_anchors(self._vectors([entity]))
            )
        reply = MapPoints(
            status=status, total=len(self._memory.space.index), types=[], ids=[], labels=[], x=[], y=[], type=[]
        )
        own_types, shared = [], dict[tuple[str, ...], tuple[str, ...]]()
        with self._memory.store.read() as view:
            relations = traits.relations_in_use(view, [relation] if relation else traits.TYPE)
            for entity, place in islice(places.items(), limit):
                if header := view.header(entity):
                    reply.ids.append(header.id)
                    reply.labels.append(header.label[:LONGEST_LABEL])
                    reply.x.append(round(place.real, 5))
                    reply.y.append(round(place.imag, 5))
                    own = tuple(traits.values_of(view, entity, relations))
                    own_types.append(shared.setdefault(own, own))
        commonest = [name for name, _ in Counter(name for own in own_types for name in own).most_common(MAX_TYPES)]
        rank = {name: at for at, name in enumerate(commonest)}
        reply.types = [name[:LONGEST_LABEL] for name in commonest]
        reply.type = [min((rank[name] for name in own if name in rank), default=-1) for own in own_types]
        return reply

    def _update(self) -> Status:
        if self._thread and self._thread.is_alive():
            return "computing"
        if self._layout and self._follow(self._layout):
            return "ready"
        if time.monotonic() < self._retry_at:
            return "failed"
        self._thread = threading.Thread(target=self._lay_out, name="map", daemon=True)
        self._thread.start()
        return "computing"

    def _vectors(self, entities: Iterable[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        vector_of = self._memory.space.index.vector
        return ((entity, vector) for entity in entities if (vector := vector_of(entity)) is not None)

    def _follow(self, layout: _Layout) -> bool:
        """Places the entities that changed. -> False if they are too many"""
        sequence = self._memory.position
        with self._memory.store.read() as view:
            changed = list(islice(view.changed_since(layout.sequence), MAX_PLACED + 1))
        if len(changed) > MAX_PLACED:
            return False
        vectors = dict(self._vectors(changed))
        if layout.placed_since + len(vectors) > REFIT_SHARE * len(layout.places):
            return False
        for entity in changed:
            layout.places.pop(entity, None)
        layout.places |= layout.beside_anchors(vectors.items())
        layout.sequence, layout.placed_since = sequence, layout.placed_since + len(vectors)
        return True

    def _lay_out(self) -> None:
        try:
            self._layout = self._fit()
        except Exception as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if not self._closed:
                log.error("The map was not computed: %s", error)

    def _fit(self) -> _Layout:
        """t-SNE runs in a process of its own, at low priority. The vectors reach it by a pipe, not the disk."""
        sequence, known = self._memory.position, self._memory.space.index.entities()
        rows = self._vectors(random.Random(0).sample(known, min(len(known), MAX_POINTS)))
        first = dict(islice(rows, tsne.ANCHORS))
        if not first:
            return _Layout(sequence, {}, np.empty((0, 0)), np.empty((0, 2)))
        entities, anchors = list(first), np.stack(list(first.values()))
        command = [sys.executable, "-P", tsne.__file__, str(anchors.shape[1])]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | _ONE_THREAD) as self._process:
            assert self._process.stdin
            self._process.stdin.write(anchors.astype(np.float16).tobytes())
            for entity, vector in rows:
                entities.append(entity)
                self._process.stdin.write(vector.astype(np.float16).tobytes())
            output, _ = self._process.communicate()
        if self._process.returncode:
            raise ChildProcessError(f"t-SNE ended with status {self._process.returncode}")
        points = np.frombuffer(output, np.float32).reshape(-1, 2)
        return _Layout(sequence, _as_places(entities, points), anchors, points[: len(anchors)])
