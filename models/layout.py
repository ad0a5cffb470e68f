"""Lays passages out as the arrays that the encoder takes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from models.text import Passage

Array = TypeVar("Array")


class Layout(NamedTuple, Generic[Array]):
    tokens: Array  # [rows, length]
    roles: Array  # [rows, length]
    segments: Array  # [rows, length]
    windows: Array  # [rows, windows, length]


class Place(NamedTuple):
    row: int
    token: int
    window: int


def lay_out(rows: Sequence[Sequence[Passage]], length: int) -> tuple[Layout[np.ndarray], list[Place]]:
    """Puts each row's passages end to end. Also returns where each one starts."""
    tokens, roles, segments = np.zeros((3, len(rows), length), np.int64)
    windows = np.zeros((len(rows), max(sum(len(p.windows) for p in row) for row in rows), length), bool)
    places = []
    for row, passages in enumerate(rows):
        start = window = 0
        for segment, passage in enumerate(passages, 1):
            places.append(Place(row, start, window))
            end = start + len(passage.tokens)
            tokens[row, start:end], roles[row, start:end], segments[row, start:end] = (
                passage.tokens,
                passage.roles,
                segment,
            )
            for span in passage.windows:
                windows[row, window, start + span.start : start + span.end] = True
                window += 1
            start = end
    return Layout(tokens, roles, segments, windows), places


def batches(lengths: Sequence[int], batch_tokens: int, step: int = 2) -> Iterator[tuple[list[int], int]]:
    """Groups items of like length. -> each batch's items and its padded length

    An item's padding depends on that item alone, so its result is the same in any batch.
    """
    groups = defaultdict(list)
    for item, length in enumerate(lengths):
        groups[-(-length // step) * step].append(item)
    for length, items in groups.items():
        size = max(1, batch_tokens // length)
        for start in range(0, len(items), size):
            yield items[start : start + size], length
