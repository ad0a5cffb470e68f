"""Reads questions and KPs. It is given slots, and never a stored fact."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from models import slots
from models.engines import Engine, Stage
from models.layout import batches, lay_out
from models.pack import Pack
from models.text import END, MAX_TOKENS, PAD, Passage

STOCK_ANSWER_TOKENS = 24
FACTS_AT_ONCE = 512
SPELLING_STEP = 5  # a pass of the decoder costs as much as 40 tokens do, so values of like length share one


class Heard(NamedTuple):
    """A question after the encoder."""

    key: np.ndarray  # [1, KEY.width]
    words: np.ndarray  # [1, tokens, CUE.width]
    word_weights: np.ndarray  # [1, tokens]
    mention_logits: list[float]  # for each token, the log-odds that it is part of the subject's name
    offsets: list[tuple[int, int]]


class Decoded(NamedTuple):
    text: str
    probability: float


class Reader:
    def __init__(self, engine: Engine, pack: Pack) -> None:
        self.engine, self.pack = engine, pack
        self.vocabulary, self.calibration = pack.vocabulary(), pack.manifest.calibration

    def least_confidence(self, asked: float | None) -> float:
        return self.calibration.threshold if asked is None else asked

    def hear(self, texts: Sequence[str]) -> list[Heard]:
        questions = [self.vocabulary.question(text) for text in texts]
        heard = {}
        lengths = [len(question.passage.tokens) for question in questions]
        for items, length in batches(lengths, self.engine.batch_tokens, self.engine.length_step):
            layout, _ = lay_out([[questions[item].passage] for item in items], length)
            keys, words, weights, mentions = self.engine.run(Stage.LISTEN, *layout)
            for row, item in enumerate(items):
                offsets = questions[item].offsets
                real = np.s_[row : row + 1, : max(1, len(offsets))]
                heard[item] = Heard(
                    keys[row], words[real], weights[real], mentions[row, : len(offsets)].tolist(), offsets
                )
        return [heard[item] for item in range(len(texts))]

    def point(self, heard: Heard, drafts: Sequence[bytes]) -> list[float]:
        """-> for each draft, the log-odds that it answers the question, against there being no such fact"""
        scores = []
        for start in range(0, len(drafts), FACTS_AT_ONCE):
            raw = self.engine.run(Stage.POINT, *heard[:3], *slots.keys_of(drafts[start : start + FACTS_AT_ONCE]))[0][0]
            scores += (raw * self.calibration.scale + self.calibration.shift).tolist()
        return scores

    def spell(self, drafts: Sequence[bytes]) -> list[Decoded]:
        """Decodes each draft's value over the whole vocabulary."""
        values = [slots.values_of(draft) for draft in drafts]
        decoded: dict[int, Decoded] = {}
        for items, length in batches(
            [len(value) + 1 for value in values], self.engine.batch_tokens // 6, SPELLING_STEP
        ):
            memory = np.zeros((len(items), length, slots.VALUE.width), np.float32)
            segments = np.zeros(memory.shape[:2], np.int64)
            for row, value in enumerate(values[item] for item in items):
                memory[row, : len(value)], segments[row, : len(value) + 1] = value, 1
            decoded.update(self.decode(Stage.SPELL, items, [memory, segments], guessed=length - 1, limit=length))
        return [decoded[item] for item in range(len(drafts))]

    def recall(self, texts: Sequence[str]) -> list[Decoded]:
        """What the stock model says, with no KP and no adapter."""
        tokens = [[*self.vocabulary.encode(text)[:MAX_TOKENS], END] for text in texts]
        decoded: dict[int, Decoded] = {}
        for items, length in batches([len(ids) for ids in tokens], self.engine.batch_tokens // 4):
            layout, _ = lay_out([[Passage(tokens[item], [0] * len(tokens[item]), [])] for item in items], length)
            [memory] = self.engine.run(Stage.STOCK_ENCODE, layout.tokens, layout.segments)
            decoded.update(self.decode(Stage.STOCK_DECODE, items, [memory, layout.segments], 0, STOCK_ANSWER_TOKENS))
        return [decoded[item] for item in range(len(texts))]

    def decode(
        self, stage: Stage, items: list[int], memory: list[np.ndarray], guessed: int, limit: int
    ) -> Iterator[tuple[int, Decoded]]:
        """Greedy decoding by fixed point: each pass predicts every position from the last pass's tokens.

        A prediction stands once all before it have stopped changing. The result is that of decoding token by
        token, but a value that its slots spell out needs two or three passes, however long it is.
        """
        guess, waiting = np.full((len(items), guessed), PAD), np.arange(len(items))
        while len(waiting):
            given = np.concatenate([np.full((len(waiting), 1), PAD), guess], 1)
            tokens, likelihoods = self.engine.run(stage, given, np.ones_like(given), *(x[waiting] for x in memory))
            settled = 1 + (tokens[:, :-1] == guess).cumprod(1).sum(1)
            unfinished = []
            for row, item in enumerate(waiting):
                sure = tokens[row, : settled[row]].tolist()
                if END in sure or len(sure) >= limit:
                    end = sure.index(END) + 1 if END in sure else limit
                    text = self.vocabulary.decode(sure[:end])
                    yield items[item], Decoded(text, float(np.exp(likelihoods[row, :end].sum())))
                else:
                    unfinished.append(row)
            guess, waiting = tokens[unfinished, : limit - 1], waiting[unfinished]
