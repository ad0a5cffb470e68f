"""The paper's own drills: triples and linked sentences with one span masked, for any T5."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from models.network import unit_rms
from models.spans import Span, salient_spans
from models.text import END, MAX_TOKENS, Vocabulary
from models.trained.fitting import Task
from models.trained.prompted import Drill, PromptedT5
from models.trained.queries import MAX_VALUE_TOKENS

SAMPLED_WORDS = range(100, 5000)  # common word pieces, past the punctuation


class Masked(NamedTuple):
    before: str
    hidden: str
    after: str


def masked_triple(name: str, relation: str, value: str, inverse: bool) -> Masked:
    """`Germany capital <mask>` for Germany's KP, and `<mask> capital Berlin` for Berlin's."""
    return Masked("", value, f"{relation} {name}") if inverse else Masked(f"{name} {relation}", value, "")


def masked_sentence(text: str, own: Span | None, others: Sequence[Span]) -> list[Masked]:
    """Hides each other entity and each salient span in turn. `own` is where the KP's entity is named."""
    spans = sorted({*others, *salient_spans(text, [*others, *filter(None, [own])])})
    kept = [(start, end) for start, end in spans if not (own and start < own[1] and own[0] < end)]
    return [Masked(text[:start].strip(), text[start:end], text[end:].strip()) for start, end in kept]


class Masker:
    def __init__(self, model: PromptedT5, vocabulary: Vocabulary, vectors: int) -> None:
        self._model, self._vocabulary = model, vocabulary
        with torch.no_grad():
            sample = torch.cat(model.sources([list(SAMPLED_WORDS[at::250]) for at in range(8)]))
        self.scale = float(sample.square().mean().sqrt())
        # One sample for all entities, so that their KPs differ only by what they have learned.
        words = torch.randint(
            SAMPLED_WORDS.start, SAMPLED_WORDS.stop, [vectors], generator=torch.Generator().manual_seed(0)
        )
        self.start: Tensor = unit_rms(model.embeddings[words]) * self.scale

    def tokens(self, masked: Masked) -> tuple[list[int], list[int]]:
        """-> the input and the target"""
        before, after = (self._vocabulary.encode(text)[: MAX_TOKENS // 2] for text in (masked.before, masked.after))
        target = self._vocabulary.value(masked.hidden, MAX_VALUE_TOKENS)
        return [*before, self._vocabulary.mask, *after, END], [*target, END]

    @torch.no_grad()
    def task(self, texts: Sequence[Masked]) -> Task:
        pairs = [(tuple(source), target) for source, target in map(self.tokens, dict.fromkeys(texts))]
        distinct = list(dict.fromkeys(source for source, _ in pairs))
        sources = dict(zip(distinct, self._model.sources([list(source) for source in distinct]), strict=True))
        return Task(self.start, [Drill(sources[source], target) for source, target in pairs])
