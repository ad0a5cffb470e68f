"""The small heads over the parser's states. They take arrays or tensors, so training and serving share them."""

import math
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from models.slots import CUE, KEY, VALUE
from models.tasks.english import BRIDGES

PAIR, KIND, TYPE = 256, 64, 128  # widths
PROFILE = 16  # the relations of an entity that its type is read from
LIKENESS = 10.0  # turns cosines into logits
Tokens = tuple[int, int]  # [first, last)


class Tag(IntEnum):
    ARGUMENT = 0  # part of a name or a value
    BEGINS = 1  # its first token
    EXTRA = 2  # says something beside the relation


class Match(IntEnum):
    """A claimed value beside a stored one."""

    SAME = 0
    RIVAL = 1  # another of the same type, as entity replacement makes
    UNLIKE = 2  # of another type: "Poland" neither confirms nor denies "Warsaw"


STEPS = ("[value]", "[other]", *BRIDGES)  # what may come next in a text


def layers(width: int) -> dict[str, tuple[int, int]]:
    """Each linear layer's inputs and outputs, for states of this width."""
    return {
        "tags": (width, len(Tag)),
        "subject": (width, PAIR),
        "value": (width, PAIR),
        "order": (2, PAIR),
        "salience": (width, 1),
        "word_weight": (width, 1),
        "place": (4, 2),
        "focus": (PAIR, CUE.width),
        "word_focus": (PAIR, CUE.width),
        "key": (width, KEY.width),
        "gist": (width, PAIR),
        "pair": (PAIR, PAIR),
        "turn": (PAIR, KEY.width),
        "bond": (PAIR, 1),
        "step": (width, len(STEPS)),
        "spelling": (width, VALUE.width),
        "claimed_kind": (width, KIND),
        "stored_kind": (VALUE.width, KIND),
        "kinds_agree": (KIND, len(Match)),
        "kinds_differ": (KIND, len(Match)),
        "covered": (1, len(Match)),
        "covering": (1, len(Match)),
        "label": (VALUE.width, 2 * TYPE),
        "label_type": (2 * TYPE, TYPE),
        "mention_type": (width, TYPE),
        "profile": (KEY.width, 3 * TYPE),
        "profile_type": (3 * TYPE, TYPE),
    }


class Geometry(NamedTuple):
    """Where the two arguments of some pairs lie among their text's tokens."""

    subject: Any  # [pairs, tokens] flags
    value: Any
    real: Any
    place: Any  # [pairs, tokens, 4]: in an argument, between the two, and nearness to the value from either side
    order: Any  # [pairs, 2]


def geometry(pairs: Sequence[tuple[Tokens, Tokens]], lengths: Sequence[int], width: int) -> Geometry:
    (s0, s1), (v0, v1) = np.array(pairs).transpose(1, 2, 0)[..., None]
    at = np.arange(width)
    subject, value = (s0 <= at) & (at < s1), (v0 <= at) & (at < v1)
    between = (np.minimum(s1, v1) <= at) & (at < np.maximum(s0, v0))
    before, after = (at < v0) * 0.7 ** np.abs(v0 - at), (at >= v1) * 0.7 ** np.abs(at - v1)
    place, order = np.stack([subject | value, between, before, after], -1), np.concatenate([s0 < v0, s0 > v0], -1)
    parts = subject, value, at < np.array(lengths)[:, None], place, order
    return Geometry(*(part.astype(np.float32) for part in parts))


def _mean(vectors: Any, weights: Any) -> Any:
    """[rows or 1, items, width] by [rows, items] -> [rows, width]"""
    return (weights[:, None] @ vectors)[:, 0] / (weights.sum(-1)[:, None] + 1e-9)


def _unit(vectors: Any) -> Any:
    return vectors / ((vectors * vectors).sum(-1)[..., None] + 1e-9) ** 0.5


def _exp(logits: Any) -> Any:
    return math.e ** logits.clip(-30, 30)


def _covered(cosines: Any, own: Any, others: Any) -> Any:
    """How well the rows of [batch, rows, columns] are each matched by some column. -> [batch, 1]"""
    weights = _exp(LIKENESS * cosines) * others[:, None]
    return LIKENESS * _mean(((weights * cosines).sum(-1) / weights.sum(-1))[..., None], own)


class Heads:
    def __init__(self, weights: Mapping[str, Any]) -> None:
        self._weights = weights

    def _layer(self, name: str, inputs: Any) -> Any:
        return inputs @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def tags(self, states: Any) -> Any:
        """-> [..., tokens, Tag] log-odds"""
        return self._layer("tags", states)

    def pairs(self, states: Any, cues: Any, where: Geometry) -> tuple[Any, Any, Any]:
        """Reads each pair as a question to its subject, whose answer is its value.

        states: [pairs or 1, tokens, width] -> the pointer's key and word weights, and the log-odds that the text
        relates the two at all
        """
        ends = self._layer("subject", _mean(states, where.subject)) + self._layer("value", _mean(states, where.value))
        pair = (ends + 3 * self._layer("order", where.order)).clip(0)
        place = 5 * self._layer("place", where.place)

        def attention(layer: str, focus: str, column: int) -> Any:
            focused = (cues @ self._layer(focus, pair)[..., None])[..., 0] / CUE.width**0.5
            return self._layer(layer, states)[..., 0] + focused + place[..., column]

        gist = _mean(states, _exp(attention("salience", "focus", 0)) * where.real)
        hidden = (self._layer("gist", gist) + self._layer("pair", pair)).clip(0)
        key = _unit(self._layer("key", gist) + self._layer("turn", hidden)) * KEY.width**0.5
        return key, attention("word_weight", "word_focus", 1), self._layer("bond", hidden)[:, 0]

    def step(self, state: Any) -> Any:
        """From the state of the blank that ends a text. -> [..., STEPS] logits"""
        return self._layer("step", state)

    def match(self, states: Any, claimed: Any, slots: Any, real: Any) -> Any:
        """claimed: [rows, tokens] flags, slots: [rows, slots, VALUE.width] with their flags -> [rows, Match] logits"""
        cosines = _unit(self._layer("spelling", states)) @ _unit(slots).swapaxes(1, 2)
        said, stored = (
            self._layer("claimed_kind", _mean(states, claimed)),
            self._layer("stored_kind", _mean(slots, real)),
        )
        return (
            self._layer("kinds_agree", said.clip(0) * stored.clip(0))
            + self._layer("kinds_differ", abs(said - stored))
            + 3 * self._layer("covered", _covered(cosines, claimed, real))
            + 3 * self._layer("covering", _covered(cosines.swapaxes(1, 2), real, claimed))
        )

    def label_type(self, pooled_slots: Any) -> Any:
        """From the mean value slot of `instance of: label`. -> [labels, TYPE], to multiply with those below"""
        return _unit(self._layer("label_type", self._layer("label", pooled_slots).clip(0)))

    def mention_type(self, states: Any, mention: Any) -> Any:
        return 2 * self._layer("mention_type", _mean(states, mention))

    def profile_type(self, keys: Any, real: Any) -> Any:
        """From a key slot of each of an entity's relations: [rows, relations, KEY.width]."""
        pooled = _mean(self._layer("profile", keys).clip(0), real) * real.sum(-1)[:, None] ** 0.5
        return 2 * self._layer("profile_type", pooled)
