"""The bytes of a trained KP, and its key vector."""

import numpy as np

from models.key_vectors import unit


def pack(vectors: np.ndarray) -> bytes:
    """[vectors, d_model] -> each vector's float32 scale, then its int8 codes"""
    scales = (np.abs(vectors).max(1, keepdims=True) / 127 + 1e-12).astype("<f4")
    return np.concatenate([scales.view(np.int8), (vectors / scales).round().astype(np.int8)], 1).tobytes()


def unpack(data: bytes, width: int) -> np.ndarray:
    rows = np.frombuffer(data, np.int8).reshape(-1, 4 + width)
    return np.asarray(rows[:, :4].copy().view("<f4") * rows[:, 4:])


def key_vector(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The first vector starts from the entity's name and the others from its values, and training leaves a trace of
    that. `centre` is what all KPs have in common. -> [2 * d_model]
    """
    own = unit(vectors) - centre
    return unit(np.concatenate([unit(own[0]), unit(own[1:].sum(0) if len(own) > 1 else own[0])]))
