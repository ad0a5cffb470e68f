"""Lays vectors out in the plane: t-SNE fits a sample of them, the anchors, and the others go beside similar anchors.

As a program, `tsne.py WIDTH` reads float16 rows, the anchors first, and writes two float32 for each.
"""

import os
import sys

import numpy as np

ANCHORS = 4_000
NEAREST = 8
ROWS_AT_ONCE = 500
_SHARPNESS = 25.0  # how quickly an anchor's pull falls with its cosine
_REACH = 0.05  # of the map, which spans -1 to 1


def fit(anchors: np.ndarray) -> np.ndarray:
    """[anchors, width] -> [anchors, 2], within -1 and 1"""
    if len(anchors) < 3:
        return np.array([[-0.5, 0], [0.5, 0]], np.float32)[: len(anchors)] * (len(anchors) - 1)
    from sklearn.manifold import TSNE

    distinct = anchors + np.random.default_rng(0).normal(0, 1e-4, anchors.shape).astype(np.float32)
    points = TSNE(perplexity=min(30, len(anchors) / 4), max_iter=600, random_state=0).fit_transform(distinct)
    points -= (points.min(0) + points.max(0)) / 2
    return np.asarray(points / np.abs(points).max(), np.float32)


def place(vectors: np.ndarray, anchors: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A weighted mean of the nearest anchors' points. [vectors, width] -> [vectors, 2]"""
    cosines = vectors @ anchors.T
    nearest = np.argpartition(-cosines, min(NEAREST, len(anchors)) - 1, axis=1)[:, :NEAREST]
    cosines, around = np.take_along_axis(cosines, nearest, 1), points[nearest]  # [vectors, NEAREST(, 2)]
    best = around[np.arange(len(vectors)), cosines.argmax(1)]
    # Anchors that lie far from the best one do not pull, or the point would land between two clusters.
    apart = np.square((around - best[:, None]) / _REACH).sum(-1)
    weights = np.exp(_SHARPNESS * (cosines - cosines.max(1, keepdims=True))) / (1 + apart) ** 2
    mean = np.einsum("vn,vnd->vd", weights / weights.sum(1, keepdims=True), around)
    # Points that share an anchor must not hide each other. A vector always gets the same small shift.
    shift = vectors @ np.random.default_rng(0).normal(0, 0.5 / len(anchors) ** 0.5, (vectors.shape[1], 2))
    return np.asarray(mean + shift, np.float32)


def _main(width: int) -> None:
    def read(rows: int) -> np.ndarray:
        return np.frombuffer(sys.stdin.buffer.read(2 * width * rows), np.float16).reshape(-1, width).astype(np.float32)

    anchors = read(ANCHORS)
    points = [fit(anchors)]
    while len(vectors := read(ROWS_AT_ONCE)):
        points.append(place(vectors, anchors, points[0]))
    sys.stdout.buffer.write(np.concatenate(points).tobytes())


if __name__ == "__main__":
    os.nice(10)
    _main(int(sys.argv[1]))
