"""Splits a question into hops, by finding the noun phrases that nest around its subject's name.

"Who manages [the team that owns [X]]?" has one such phrase, and so the hops "the team that owns _" and
"Who manages _?". The parser reads words alone, so it stays valid when the reader is fine-tuned.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from models.reasoning.arrays import HIDDEN, Array, Shapes, Weights, linear, linear_shapes, normed, relu, softmax
from models.spans import FUNCTION_WORDS
from models.text import END, PAD, Vocabulary

MAX_HOPS = 5
MAX_WORDS = 64
WORD_WIDTH, WIDTH, HEADS, LAYERS = 48, 96, 4, 3
REACH = 16  # words further from the name than this share one position
SPANS_TRIED, UNLIKELY_SPAN = 7, -6.0
WORD = re.compile(r"['’]s\b|(?<=s)['’](?!\w)|\w+(?:-\w+)*|[,/(]")
_POSSESSIVE = frozenset(["'s", "’s", "'", "’"])
_KINDS = frozenset(["kind", "type", "sort"])
_EMPTY = (FUNCTION_WORDS | _KINDS | {"name"}) - {"made", "written"}
_OPENS_A_PHRASE = frozenset(["the", "a", "an", "of", "whoever", "someone", "somebody", "something"])


class Hop(NamedTuple):
    """The text on each side of the entity that a hop starts from."""

    before: str
    after: str

    def about(self, name: str) -> str:
        return self.before + name + self.after

    def around(self, inner: "Hop") -> "Hop":
        return Hop(self.before + inner.before, inner.after + self.after)


class Reading(NamedTuple):
    probability: float
    hops: list[Hop]  # from the name outward; the last is the question that remains


def as_question(hop: Hop, is_last: bool) -> Hop:
    """The reader knows questions, and takes a bare phrase for one that has no answer."""
    return hop if is_last else Hop("name ", "").around(hop)


def shapes() -> Shapes:
    found = {"parser.positions": (2 * REACH + 1, WIDTH)} | linear_shapes("parser.word", 2 * WORD_WIDTH, WIDTH)
    for layer in range(LAYERS):
        for name, inputs, outputs in [("near", 3, 2), ("mix", 2, 1), ("attend", 1, 3), ("gather", 1, 1)]:
            found |= linear_shapes(f"parser.{layer}.{name}", inputs * WIDTH, outputs * WIDTH)
    for name, outputs in [("first", WIDTH), ("last", WIDTH), ("span", 1)]:
        found |= linear_shapes(f"parser.{name}", WIDTH, outputs)
    return found


def span_scores(xp: Any, weights: Weights, words: Array, places: Array, real: Array) -> Array:
    """words: [rows, length, 2 * WORD_WIDTH]; places, counted from the name, and real: [rows, length]

    -> [rows, words taken on the left, words taken on the right], the log-odds that the span is a hop's phrase
    """
    rows, length = places.shape
    x = linear(weights, "parser.word", words) + weights["parser.positions"][places.clip(-REACH, REACH) + REACH]
    padding = (1 - real[:, None, None]) * HIDDEN
    for layer in (f"parser.{layer}" for layer in range(LAYERS)):
        own = normed(x) * real[..., None]
        edged = xp.concatenate([own[:, :1] * 0, own, own[:, :1] * 0], 1)
        near = xp.concatenate([edged[:, :-2], own, edged[:, 2:]], 2)
        x = x + linear(weights, f"{layer}.mix", relu(linear(weights, f"{layer}.near", near)))
        heads = linear(weights, f"{layer}.attend", normed(x)).reshape(rows, length, 3 * HEADS, -1).swapaxes(1, 2)
        query, key, value = (heads[:, part * HEADS : (part + 1) * HEADS] for part in range(3))
        attention = softmax(xp, query @ key.swapaxes(2, 3) * (WIDTH // HEADS) ** -0.5 + padding)
        x = x + linear(weights, f"{layer}.gather", (attention @ value).swapaxes(1, 2).reshape(rows, length, WIDTH))
    x, row, name = normed(x), xp.arange(rows)[:, None], -places[:, :1]
    left, right = xp.arange(int(name.max()) + 1), xp.arange(int((places * real).max()) + 1)
    first = linear(weights, "parser.first", x[row, (name - left).clip(min=0)])
    last = linear(weights, "parser.last", x[row, (name + right).clip(max=length - 1)])
    scores = linear(weights, "parser.span", relu(first[:, :, None] + last[:, None]))[..., 0]
    fits = (left <= name)[:, :, None] & (name + right < real.sum(1)[:, None])[:, None] & (left[:, None] + right > 0)
    return xp.where(fits, scores, HIDDEN)


class Lexicon:
    """A word is known by its first and last tokens, which hold its stem and its ending."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._tokens = lru_cache(maxsize=20_000)(self._ends)

    def _ends(self, word: str) -> tuple[int, int]:
        tokens = self._vocabulary.encode("'s" if word in _POSSESSIVE else word) or [END]
        return tokens[0], tokens[-1]

    def tokens(self, left: Sequence[str], right: Sequence[str]) -> list[tuple[int, int]]:
        return [*map(self._tokens, left), (PAD, PAD), *map(self._tokens, right)]


def may_nest(left: Sequence[str], right: Sequence[str]) -> bool:
    """Most one-hop questions fail this test, and never reach the network."""
    content = sum(word not in _EMPTY and word[0].isalnum() for word in (*left, *right))
    openers = (word for before, word in pairwise(["", *left[:-1]]) if before not in _KINDS)
    opens = "of" in left[-1:] or not (_OPENS_A_PHRASE.isdisjoint(openers) and _POSSESSIVE.isdisjoint(right))
    return content >= 2 and opens


def _chains(scores: np.ndarray) -> list[tuple[float, list[tuple[int, int]]]]:
    """Every way to nest the likeliest spans, with its probability."""
    best = [at for at in np.argsort(-scores, None)[:SPANS_TRIED].tolist() if scores.flat[at] > UNLIKELY_SPAN]
    chains = [(1.0, [(0, 0)])]
    for span in sorted(divmod(at, scores.shape[1]) for at in best):
        inside = [(odds, chain) for odds, chain in chains if chain[-1][1] <= span[1] and len(chain) < MAX_HOPS]
        chains += [(odds * math.exp(scores[span]), [*chain, span]) for odds, chain in inside]
    total = sum(odds for odds, _ in chains)
    return sorted(((odds / total, chain) for odds, chain in chains), reverse=True)


class Parser:
    def __init__(self, weights: Weights, vocabulary: Vocabulary) -> None:
        self._weights, self._lexicon = weights, Lexicon(vocabulary)

    def readings(self, question: Hop, least: float) -> list[Reading]:
        """Those that are at least so likely, best first."""
        before, after = question
        left, right = list(WORD.finditer(before)), list(WORD.finditer(after))
        texts = [[word[0].lower() for word in side] for side in (left, right)]
        if len(left) + len(right) > MAX_WORDS or not may_nest(*texts):
            return [Reading(1.0, [question])]
        words = self._weights["parser.tokens"][np.array(self._lexicon.tokens(*texts))] * self._weights["parser.scale"]
        places = np.arange(-len(left), len(right) + 1)[None]
        real = np.ones(places.shape, np.float32)
        scores = span_scores(np, self._weights, words.reshape(1, len(words), -1), places, real)[0]
        starts = [len(before), *(word.start() for word in reversed(left))]
        ends = [0, *(word.end() for word in right)]
        found: list[Reading] = []
        for probability, chain in _chains(scores):
            if found and probability < least:
                break
            cuts = [*((starts[a], ends[b]) for a, b in chain), (0, len(after))]
            hops = [Hop(before[outer[0] : inner[0]], after[inner[1] : outer[1]]) for inner, outer in pairwise(cuts)]
            found.append(Reading(probability, hops))
        return found
