"""Encodes a text for KP search, and says how much of it a KP spells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models import slots
from models.engines import Engine, Stage
from models.layout import Layout, lay_out
from models.text import Vocabulary

_UNRELATED = 0.3  # the cosine that different word pieces reach by chance


class Query(NamedTuple):
    vector: np.ndarray  # [key_vectors.WIDTH], of unit length
    words: np.ndarray  # [tokens, VALUE.width]
    weights: np.ndarray  # [tokens], summing to 1


def query_layout(vocabulary: Vocabulary, texts: Sequence[str]) -> Layout[np.ndarray]:
    """Two rows for each text, since "curie" and "Curie" share no word piece and either may be stored."""
    passages = [vocabulary.fact("name", spelling) for text in texts for spelling in (text.lower(), text.title())]
    rows = [[p._replace(windows=[p.windows[0]._replace(start=p.windows[0].value_start)])] for p in passages]
    return lay_out(rows, max(len(passage.tokens) for passage in passages))[0]


def encode_query(engine: Engine, vocabulary: Vocabulary, text: str) -> Query:
    layout = query_layout(vocabulary, [text])
    vectors, words, weights = engine.run(Stage.SEARCH, *layout)
    vector, real = vectors.sum(0), layout.windows[:, 0]
    return Query(vector / np.linalg.norm(vector), words[real], weights[real] / weights[real].sum())


def coverage(query: Query, kps: Sequence[Sequence[bytes]]) -> np.ndarray:
    """For each KP, the share of the query's weight that one of its value slots matches."""
    tokens, starts = slots.values_of_all([draft for kp in kps for draft in kp])
    firsts = starts[np.cumsum([0, *map(len, kps[:-1])])]
    cosines = np.maximum.reduceat(tokens @ query.words.T, firsts) / slots.VALUE.width
    return np.asarray(((cosines - _UNRELATED) / (1 - _UNRELATED)).clip(0, 1) @ query.weights)
