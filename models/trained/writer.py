"""Turns what an entity's KP must hold into drills, and trains it from word embeddings."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from models.network import unit_rms
from models.pack import Manifest
from models.spans import Span
from models.t5 import multiply_in
from models.text import END, Vocabulary
from models.trained import vectors
from models.trained.fitting import Fitter, Task
from models.trained.network import FrozenWriter
from models.trained.prompted import Drill, PromptedT5
from models.trained.queries import MAX_VALUE_TOKENS, fact_query, span_query
from models.training.objective import packed
from models.training.trainer import product_dtype

# The entity's name, its (relation, value, inverse) statements, and its sentences with their spans.
Syllabus = tuple[str, Sequence[tuple[str, str, bool]], Sequence[tuple[str, Sequence[Span]]]]
TEXTS_AT_ONCE = 64


class KpTrainer:
    def __init__(self, writer: FrozenWriter, t5: Any, manifest: Manifest, device: torch.device) -> None:
        assert manifest.method
        self.writer, self.templates = writer.to(device), manifest.templates
        self.vocabulary = Vocabulary(manifest.base.file("tokenizer.json"), manifest.templates)
        self.model = PromptedT5(t5, "decoder").to(device)
        for module in (self.writer, self.model):
            multiply_in(module, product_dtype(device))
        self.fitter = Fitter(self.model, manifest.method, float(writer.scale), writer.preconditioner)
        self._mean = self.model.embeddings.mean(0)

    @torch.no_grad()
    def keys(self, texts: Sequence[str]) -> Tensor:
        """-> [texts, KEY.width]"""
        keys = []
        for at in range(0, len(texts), TEXTS_AT_ONCE):
            passages = [self.vocabulary.question(text).passage for text in texts[at : at + TEXTS_AT_ONCE]]
            layout, places = packed(passages, self._mean.device)
            found = self.writer.listener(self.model.embeddings[layout.tokens], *layout[1:])[0]
            keys += [found[place.row, place.window] for place in places]
        return torch.stack(keys)

    def lessons(self, syllabus: Syllabus) -> dict[str, list[int]]:
        """-> each query's answer. Where two read the same, the first stands."""
        _, statements, sentences = syllabus
        asked = [(fact_query(self.templates, relation, inverse), value) for relation, value, inverse in statements]
        spans = [(text, span) for text, own in sentences for span in own]
        asked += [(span_query(self.templates, text, span), text[slice(*span)]) for text, span in spans]
        return {query: [*self.vocabulary.value(value, MAX_VALUE_TOKENS), END] for query, value in reversed(asked)}

    def task(self, syllabus: Syllabus) -> Task:
        lessons = self.lessons(syllabus)
        sources = self.keys(list(lessons)) @ self.writer.spread
        drills = [Drill(source[None], target) for source, target in zip(sources, lessons.values(), strict=True)]
        return Task(self._start(syllabus[0], [token for drill in drills for token in drill.target[:-1]]), drills)

    def _start(self, name: str, words: list[int]) -> Tensor:
        """Word embeddings, drawn from the entity's own name and values so that search can find it by them."""
        count, embeddings = self.fitter.method.vectors, self.model.embeddings
        parts = [self.vocabulary.value(name, MAX_VALUE_TOKENS)]
        parts += [words[at :: count - 1] or [words[at % len(words)]] for at in range(count - 1)]
        start = torch.stack([unit_rms(embeddings[part] - self._mean).mean(0) for part in parts])
        # Equal vectors would get equal gradients for ever.
        jitter = torch.randn(start.shape, generator=torch.Generator().manual_seed(0)).to(start.device)
        return unit_rms(unit_rms(start) + 0.1 * jitter) * self.fitter.scale

    def train(self, syllabi: Sequence[Syllabus]) -> list[bytes]:
        fitted = dict(self.fitter.fit(map(self.task, syllabi)))
        return [vectors.pack(fitted[at].vectors.cpu().numpy()) for at in range(len(syllabi))]
