"""Reads statements: where their names and values are, and what each pair of them asks of a KP."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from models import slots
from models.engines import Stage
from models.layout import batches, lay_out
from models.pack import TASKS, Calibration
from models.reader import Heard, Reader
from models.spans import Span
from models.tasks.heads import STEPS, Heads, Tag, geometry
from models.tasks.tokens import Mark, statement, tokens_at

KNOWN_PROMPT = 0.9  # the cosine from which a query counts as one of a relation's prompts
_CHUNK = re.compile(r"\w+|\S")


class Text(NamedTuple):
    text: str
    blank: Span | None = None
    mark: Mark = Mark.MASK


class Parsed(NamedTuple):
    text: str
    blank: Span | None
    offsets: list[Span]
    states: np.ndarray  # [1, tokens, width], with the end token
    cues: np.ndarray  # [1, tokens, CUE.width]
    tags: np.ndarray  # [tokens, Tag]

    def flags(self, span: Span) -> np.ndarray:
        flags = np.zeros(self.states.shape[:2], np.float32)
        flags[0, slice(*tokens_at(self.offsets, span))] = 1
        return flags

    def runs(self, tag: Tag, above: float = 0.0) -> list[Span]:
        """The runs of whole words that have a tag. The blank is in none."""
        starts, ends = np.array(self.offsets).reshape(-1, 2).T
        runs: list[Span] = []
        is_open = False
        for start, end in (chunk.span() for chunk in _CHUNK.finditer(self.text)):
            own = self.tags[: len(starts)][(starts < end) & (start < ends)]
            is_tagged = len(own) > 0 and own[:, tag].mean() > above and (start, end) != self.blank
            if is_tagged and is_open and not (runs[-1][1] < start and own[0, Tag.BEGINS] > 0):
                runs[-1] = (runs[-1][0], end)
            elif is_tagged:
                runs.append((start, end))
            is_open = is_tagged
        return runs


class Asking(NamedTuple):
    """What a text asks of one argument's KP, with another for the answer."""

    heard: Heard
    bond: float  # the probability that it relates the two at all


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max())
    return np.asarray(weights / weights.sum())


class Parser:
    def __init__(self, reader: Reader, weights: dict[str, np.ndarray]) -> None:
        self._weights, self.heads = weights, Heads(weights)
        self._engine, self._vocabulary = reader.engine, reader.vocabulary
        self.calibration = Calibration(*weights["calibration"].tolist())

    @classmethod
    def of(cls, reader: Reader) -> Self | None:
        weights = reader.pack.tensors(TASKS)
        return None if weights is None else cls(reader, weights)

    def parse(self, texts: Sequence[Text]) -> list[Parsed]:
        tokens, parsed = [statement(self._vocabulary, *text) for text in texts], {}
        lengths = [len(own.passage.tokens) for own in tokens]
        for items, length in batches(lengths, self._engine.batch_tokens, self._engine.length_step):
            layout, _ = lay_out([[tokens[item].passage] for item in items], length)
            states, _, cues = self._engine.run(Stage.PARSE, *layout)
            for row, item in enumerate(items):
                real = np.s_[row : row + 1, : lengths[item]]
                tags = self.heads.tags(states[real][0])
                parsed[item] = Parsed(*texts[item][:2], tokens[item].offsets, states[real], cues[real], tags)
        return [parsed[item] for item in range(len(texts))]

    def askings(self, parsed: Parsed, pairs: Sequence[tuple[Span, Span]]) -> list[Asking]:
        if not pairs:
            return []
        ends = [(tokens_at(parsed.offsets, subject), tokens_at(parsed.offsets, value)) for subject, value in pairs]
        length = parsed.states.shape[1]
        keys, weights, bonds = self.heads.pairs(
            parsed.states, parsed.cues, geometry(ends, [length] * len(ends), length)
        )
        return [
            Asking(
                Heard(keys[at : at + 1], parsed.cues, weights[at : at + 1], [], []),
                float(softmax(np.array([0, bond]))[1]),
            )
            for at, bond in enumerate(bonds)
        ]

    def point(self, asking: Asking, keys: slots.Keys) -> np.ndarray:
        """-> for each fact, the log-odds that the text means it, against there being no such fact"""
        [[raw]] = self._engine.run(Stage.POINT, *asking.heard[:3], *keys)
        return np.asarray(raw * self.calibration.scale + self.calibration.shift)

    def ensembled(self, asking: Asking) -> Asking:
        """A query that is close to a known prompt is asked together with that prompt's paraphrases."""
        key = asking.heard.key
        cosines = self._weights["prompts"] @ key[0] / slots.KEY.width
        if cosines.max() < KNOWN_PROMPT:
            return asking
        joint = key + self._weights["ensembles"][int(self._weights["prompt_relations"][cosines.argmax()])]
        return asking._replace(heard=asking.heard._replace(key=joint / np.sqrt(np.square(joint).mean())))

    def steps(self, parsed: Parsed) -> dict[str, float]:
        """The probability of each thing that may stand in the blank of an unfinished text."""
        assert parsed.blank
        logits = self.heads.step(parsed.states[0, tokens_at(parsed.offsets, parsed.blank)[0]])
        return dict(zip(STEPS, softmax(logits).tolist(), strict=True))

    def match(self, parsed: Parsed, claimed: Span, draft: bytes) -> np.ndarray:
        """-> the probability of each `Match` between a span and a fact's value slots"""
        values = slots.values_of(draft)[None]
        return softmax(self.heads.match(parsed.states, parsed.flags(claimed), values, np.ones(values.shape[:2]))[0])

    def label_types(self, drafts: Sequence[bytes]) -> np.ndarray:
        """From facts whose values are types. -> [drafts, TYPE]"""
        return np.asarray(self.heads.label_type(np.stack([slots.values_of(draft).mean(0) for draft in drafts])))

    def mention_type(self, parsed: Parsed, mention: Span, profile: Sequence[bytes]) -> np.ndarray:
        """`profile` has a draft for each relation of the mention's entity, if any. -> [TYPE]"""
        vector = self.heads.mention_type(parsed.states, parsed.flags(mention))
        if profile:
            vector = vector + self.heads.profile_type(slots.key_slots(profile)[None], np.ones((1, len(profile))))
        return np.asarray(vector[0])
