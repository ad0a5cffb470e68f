"""An entity's key vector: one fixed pooling of its own slots, in the space that search and neighbours use."""

from collections.abc import Sequence

import numpy as np

from models import slots

NAME_WIDTH, PROFILE_WIDTH = 128, 64
WIDTH = NAME_WIDTH + slots.VALUE.width + PROFILE_WIDTH
VALUES_POOLED = 4  # of each relation
_NAME_WEIGHT, _PROFILE_WEIGHT = 0.7, 0.7
_FULL_LENGTH = 2.5  # of the summed values; below it they weigh less, or one fact would outrank a rich entity


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


def key_vector(name: bytes, relations: Sequence[Sequence[bytes]]) -> np.ndarray:
    """Three parts side by side: what it is called, what its values are, and which relations it has. -> [WIDTH]"""
    drafts = [draft for relation in relations for draft in relation[:VALUES_POOLED]]
    counts = np.array([min(len(r), VALUES_POOLED) for r in relations for _ in r[:VALUES_POOLED]], np.float32)
    tokens, starts = slots.values_of_all([name, *drafts])
    pooled = unit(np.add.reduceat(tokens, starts))
    values = counts**-0.5 @ pooled[1:]
    profile = counts**-1 @ slots.key_slots(drafts)[:, :PROFILE_WIDTH]
    parts = [
        _NAME_WEIGHT * unit(pooled[0, :NAME_WIDTH]),
        values / max(_FULL_LENGTH, float(np.linalg.norm(values))),
        _PROFILE_WEIGHT * unit(profile),
    ]
    return unit(np.concatenate(parts))
