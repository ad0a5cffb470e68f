"""The key vectors of a store in FAISS. It derives from the store, and can always be rebuilt."""

import threading
import zlib
from collections.abc import Sequence
from pathlib import Path

import faiss
import msgspec
import numpy as np

EXACT_UP_TO = 20_000
SHORTLIST = 400  # the approximate scan's best are ranked again by their full vectors
DIMENSIONS_PER_CODE = 4
LARGEST_COMPONENT = 0.4  # of a unit vector; sets the 8-bit scale
_ROWS_AT_ONCE = 50_000
_STATE, _FULL, _CODES = "index.state", "index.vectors", "index.codes"


class _Saved(msgspec.Struct):
    space: str
    sequence: int
    entities: list[bytes | None]
    checksums: dict[str, int]


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            total = zlib.crc32(chunk, total)
    return total


class _Rows:
    """Rows are only ever appended. A replaced row stays, masked out of searches, until compaction."""

    def __init__(self, width: int) -> None:
        self.full = faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_8bit_uniform, faiss.METRIC_INNER_PRODUCT)
        self.full.train(np.array([[-LARGEST_COMPONENT] * width, [LARGEST_COMPONENT] * width], np.float32))
        self.codes: faiss.Index | None = None
        self.entities: list[bytes | None] = []
        self.row_of: dict[bytes, int] = {}
        self.live = np.zeros(0, np.uint8)  # a bit for each row

    def remove(self, entity: bytes) -> None:
        if (row := self.row_of.pop(entity, None)) is not None:
            self.entities[row] = None
            self.live[row >> 3] &= 0xFF ^ (1 << (row & 7))

    def append(self, entities: Sequence[bytes], vectors: np.ndarray) -> None:
        first = len(self.entities)
        self.row_of.update(zip(entities, range(first, first + len(entities)), strict=True))
        self.entities += entities
        if (lacking := len(self.entities) // 8 + 1 - len(self.live)) > 0:
            self.live = np.append(self.live, np.full(lacking + len(self.live), 0xFF, np.uint8))
        for index in filter(None, (self.full, self.codes)):
            index.add(vectors)

    def rebuilt(self) -> "_Rows":
        """Without the replaced rows, and approximate if it is large enough."""
        width, rows = self.full.d, np.fromiter(self.row_of.values(), np.int64, len(self.row_of))
        fresh, entities = _Rows(width), list(self.row_of)
        if len(rows) > EXACT_UP_TO:
            fresh.codes = faiss.IndexPQFastScan(width, width // DIMENSIONS_PER_CODE, 4, faiss.METRIC_INNER_PRODUCT)
            fresh.codes.train(self.full.reconstruct_batch(np.random.default_rng(0).choice(rows, 4000)))
        for at in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(at, at + _ROWS_AT_ONCE)
            fresh.append(entities[part], self.full.reconstruct_batch(rows[part]))
        return fresh


class VectorIndex:
    """One thread updates it, and any may search it."""

    def __init__(self, folder: Path, width: int, space: str) -> None:
        """`space` names what made the vectors. Files that are damaged, or of another space, are ignored."""
        self._folder, self._space, self._lock = folder, space, threading.Lock()
        try:
            self._rows, self.sequence = self._load(width)
        except (OSError, ValueError, RuntimeError):
            self._rows, self.sequence = _Rows(width), 0
        self.saved_sequence = self.sequence

    def __len__(self) -> int:
        return len(self._rows.row_of)

    @property
    def is_exact(self) -> bool:
        return self._rows.codes is None

    def clear(self) -> None:
        self._rows, self.sequence = _Rows(self._rows.full.d), 0

    def compact_into(self, folder: Path) -> None:
        """Drops the replaced rows. Later saves go to `folder`."""
        self._rows, self._folder, self.saved_sequence = self._rows.rebuilt(), folder, 0

    def update(self, vectors: dict[bytes, np.ndarray | None]) -> None:
        """None removes an entity."""
        faiss.omp_set_num_threads(1)
        rows = self._rows
        added = {
            entity: vector for entity, vector in vectors.items() if vector is not None and self._differs(entity, vector)
        }
        with self._lock:
            for entity, vector in vectors.items():
                if vector is None or entity in added:
                    rows.remove(entity)
            if added:
                rows.append(list(added), np.stack(list(added.values())))
        outgrown = rows.codes is None and len(self) > EXACT_UP_TO
        if outgrown or len(rows.entities) > 1000 + 1.5 * len(self):
            self._rows = rows.rebuilt()  # searches go on in the old rows meanwhile

    def _differs(self, entity: bytes, vector: np.ndarray) -> bool:
        row, full = self._rows.row_of.get(entity), self._rows.full
        return row is None or not np.array_equal(full.reconstruct(row), full.sa_decode(full.sa_encode(vector[None]))[0])

    def entities(self) -> list[bytes]:
        with self._lock:
            return list(self._rows.row_of)

    def vector(self, entity: bytes) -> np.ndarray | None:
        with self._lock:
            rows = self._rows
            row = rows.row_of.get(entity)
            return None if row is None else rows.full.reconstruct(row)

    def nearest(self, vector: np.ndarray, k: int, exact: bool = False) -> list[tuple[bytes, float]]:
        """-> entities and their cosines, best first"""
        faiss.omp_set_num_threads(1)
        with self._lock:
            rows = self._rows
            if not rows.row_of:
                return []
            only_live = faiss.IDSelectorBitmap(rows.live)
            options = faiss.SearchParameters(sel=only_live)
            index, count = (rows.full, k) if exact or rows.codes is None else (rows.codes, SHORTLIST + 2 * k)
            found = index.search(vector[None], count, params=options)[1][0]
            found = found[found >= 0]
            cosines = np.einsum("rd,d->r", rows.full.reconstruct_batch(found), vector).clip(-1, 1)
            best = [(rows.entities[found[at]], float(cosines[at])) for at in np.argsort(-cosines, kind="stable")[:k]]
        return [(entity, cosine) for entity, cosine in best if entity]

    def save(self) -> None:
        """From the updating thread. A save that is cut short fails its checksums, and is rebuilt."""
        indexes = {name: index for name, index in ((_FULL, self._rows.full), (_CODES, self._rows.codes)) if index}
        for name, index in indexes.items():
            faiss.write_index(index, str(self._folder / name))
        checksums = {name: _checksum(self._folder / name) for name in indexes}
        state = msgspec.msgpack.encode(_Saved(self._space, self.sequence, self._rows.entities, checksums))
        (self._folder / _STATE).write_bytes(zlib.crc32(state).to_bytes(4) + state)
        self.saved_sequence = self.sequence

    def _load(self, width: int) -> tuple[_Rows, int]:
        state = (self._folder / _STATE).read_bytes()
        if not state[4:] or zlib.crc32(state[4:]).to_bytes(4) != state[:4]:
            raise ValueError("damaged")
        saved = msgspec.msgpack.decode(state[4:], type=_Saved)
        if saved.space != self._space or any(_checksum(self._folder / n) != c for n, c in saved.checksums.items()):
            raise ValueError("damaged, or of another space")
        rows = _Rows(width)
        rows.full = faiss.read_index(str(self._folder / _FULL))
        rows.codes = faiss.read_index(str(self._folder / _CODES)) if _CODES in saved.checksums else None
        rows.entities = saved.entities
        rows.row_of = {entity: row for row, entity in enumerate(saved.entities) if entity}
        rows.live = np.packbits([*map(bool, saved.entities), *[True] * 8], bitorder="little")
        return rows, saved.sequence
