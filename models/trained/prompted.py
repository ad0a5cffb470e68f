"""A T5 that reads KPs beside its input. Training a KP and fine-tuning a reader both run on it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.t5 import Decoder, Encoder, segment_mask
from models.text import PAD, Passage
from models.training.objective import packed

Injection = Literal["encoder", "decoder"]
ROW_TARGETS, ROW_SOURCES = 48, 128


class Drill(NamedTuple):
    """One input with the text that it should give."""

    source: Tensor  # [tokens, d_model]: embeddings for injection at the encoder, its states for the decoder
    target: list[int]  # ends in END


class Batch(NamedTuple):
    """Drills packed into rows. Only the prompts change from step to step, so all else is laid out once."""

    fixed: Tensor  # a row of zeros, then every source
    places: Tensor  # [rows, sources], into `fixed` followed by the prompts
    source_segments: Tensor
    tokens: Tensor  # [rows, targets]
    segments: Tensor
    memory_bias: Tensor
    targets: Tensor  # [real tokens], in the order of the drills


class _Row:
    def __init__(self) -> None:
        self.places, self.source_segments = list[int](), list[int]()
        self.targets, self.tokens, self.segments, self.owners = list[int](), list[int](), list[int](), list[int]()


def _padded(rows: Sequence[list[int]], device: torch.device) -> Tensor:
    longest = max(map(len, rows))
    return torch.tensor([row + [0] * (longest - len(row)) for row in rows], device=device)


def pack_drills(owners: Sequence[tuple[int, Sequence[Drill]]], injection: Injection) -> Batch:
    """Takes each prompt's number of vectors with its drills.

    At the encoder a prompt mixes with its input, so each drill has a copy. At the decoder a row's drills share one.
    """
    sources = [drill.source for _, drills in owners for drill in drills]
    rows, source_at, prompt_at, segment = [_Row()], 1, 1 + sum(map(len, sources)), 0
    for owner, (vectors, drills) in enumerate(owners, 1):
        for source, target in drills:
            row, segment = rows[-1], segment + 1
            is_full = len(row.targets) + len(target) > ROW_TARGETS or len(row.places) + len(source) > ROW_SOURCES
            if row.targets and is_full:
                rows.append(row := _Row())
            if injection == "encoder" or -owner not in row.owners:
                row.places += range(prompt_at, prompt_at + vectors)
                row.source_segments += [segment if injection == "encoder" else -owner] * vectors
            row.places += range(source_at, source_at := source_at + len(source))
            row.source_segments += [segment] * len(source)
            row.targets += target
            row.tokens += [PAD, *target[:-1]]
            row.segments += [segment] * len(target)
            row.owners += [-owner] * len(target)
        prompt_at += vectors
    places, source_segments, tokens, segments, row_owners, targets = (
        _padded([getattr(row, name) for row in rows], sources[0].device)
        for name in ("places", "source_segments", "tokens", "segments", "owners", "targets")
    )
    bias = torch.maximum(segment_mask(segments, source_segments), segment_mask(row_owners, source_segments))
    fixed = functional.pad(torch.cat(sources), (0, 0, 1, 0))
    return Batch(fixed, places, source_segments, tokens, segments, bias, targets[segments > 0])


class PromptedT5(nn.Module):
    embeddings: Tensor

    def __init__(self, t5: Any, injection: Injection, encoder_rank: int = 0, decoder_rank: int = 0) -> None:
        super().__init__()
        self.injection = injection
        self.register_buffer("embeddings", t5.shared.weight.detach(), persistent=False)
        self.encoder, self.decoder = Encoder(t5, encoder_rank), Decoder(t5, decoder_rank)

    def encode(self, texts: Sequence[list[int]]) -> list[Tensor]:
        layout, places = packed([Passage(text, [0] * len(text), []) for text in texts], self.embeddings.device)
        states = self.encoder(self.embeddings[layout.tokens], layout.segments)
        return [states[row, start : start + len(text)] for text, (row, start, _) in zip(texts, places, strict=True)]

    def sources(self, texts: Sequence[list[int]]) -> list[Tensor]:
        """What a prompt is joined to."""
        return [self.embeddings[text] for text in texts] if self.injection == "encoder" else self.encode(texts)

    def memory(self, prompts: Tensor, batch: Batch) -> Tensor:
        """prompts: [all their vectors, d_model]"""
        joined = functional.embedding(batch.places, torch.cat([batch.fixed, prompts]))
        return self.encoder(joined, batch.source_segments) if self.injection == "encoder" else joined

    def forward(self, prompts: Tensor, batch: Batch) -> Tensor:
        """-> the decoder's state before each of `batch.targets`"""
        memory = self.memory(prompts, batch)
        return self.decoder(self.embeddings[batch.tokens], batch.segments, memory, batch.memory_bias)[
            batch.segments > 0
        ]
