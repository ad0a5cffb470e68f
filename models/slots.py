"""The bytes of a drafted fact: a key slot, a few cue slots and one slot per value token.

Layout: the number of cue slots (one byte), then the key, cue and value slots, packed low bits first.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from models.text import CUE_TOKENS


class SlotFormat:
    """A uniform quantiser for vectors of unit RMS; `step` is the best one for a normal distribution."""

    def __init__(self, width: int, bits: int, step: float) -> None:
        self.width, self.step = width, step
        self.size = width * bits // 8
        self._top = 2**bits - 1
        self._shifts = np.arange(0, 8, bits, dtype=np.uint8)

    def codes(self, vectors: Any) -> Any:
        """Takes an array or a tensor, so that training rounds exactly as storage does."""
        return (vectors / self.step + self._top / 2).round().clip(0, self._top)

    def levels(self, codes: Any) -> Any:
        return (codes - self._top / 2) * self.step

    def pack(self, vectors: np.ndarray) -> np.ndarray:
        """[..., width] floats -> [..., size] bytes."""
        codes = self.codes(vectors).astype(np.uint8).reshape(*vectors.shape[:-1], self.size, -1)
        packed = codes[..., 0].copy()
        for place in range(1, len(self._shifts)):
            packed |= codes[..., place] << self._shifts[place]
        return packed

    def unpack(self, data: bytes) -> np.ndarray:
        """-> [slots, width]"""
        return self._table.take(np.frombuffer(data, np.uint8), axis=0).reshape(-1, self.width)

    @cached_property
    def _table(self) -> np.ndarray:
        codes = (np.arange(256)[:, None] >> self._shifts) & self._top
        return np.asarray(self.levels(codes), np.float32)


KEY = SlotFormat(256, 4, 0.335)  # what the fact is about
CUE = SlotFormat(64, 4, 0.335)  # one per word piece of the relation
VALUE = SlotFormat(256, 2, 0.996)  # one per word piece of the value


class Keys(NamedTuple):
    """What the pointer reads of some facts."""

    keys: np.ndarray  # [facts, KEY.width]
    cues: np.ndarray  # [facts, CUE_TOKENS, CUE.width]
    cue_mask: np.ndarray  # [facts, CUE_TOKENS]


def join(key: np.ndarray, cues: np.ndarray, values: np.ndarray) -> bytes:
    """Takes packed slots."""
    return bytes([len(cues)]) + key.tobytes() + cues.tobytes() + values.tobytes()


def _values_at(fact: bytes) -> int:
    return 1 + KEY.size + fact[0] * CUE.size


def key_slots(facts: Sequence[bytes]) -> np.ndarray:
    return KEY.unpack(b"".join([fact[1 : 1 + KEY.size] for fact in facts]))


def keys_of(facts: Sequence[bytes]) -> Keys:
    cues = b"".join([fact[1 + KEY.size : _values_at(fact)].ljust(CUE_TOKENS * CUE.size) for fact in facts])
    counts = np.array([fact[0] for fact in facts])
    return Keys(
        key_slots(facts),
        CUE.unpack(cues).reshape(len(facts), CUE_TOKENS, CUE.width),
        np.arange(CUE_TOKENS) < counts[:, None],
    )


def values_of(fact: bytes) -> np.ndarray:
    """-> [value tokens, VALUE.width]"""
    return VALUE.unpack(fact[_values_at(fact) :])


def values_of_all(facts: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """-> all their value slots in a row, and where each fact's start"""
    packed = [fact[_values_at(fact) :] for fact in facts]
    return VALUE.unpack(b"".join(packed)), np.cumsum([0, *map(len, packed[:-1])]) // VALUE.size


def slot_count(fact: bytes) -> int:
    return 1 + fact[0] + (len(fact) - _values_at(fact)) // VALUE.size
