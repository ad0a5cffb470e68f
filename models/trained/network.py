"""The learned parts of a trained pack. The KPs themselves are learned one entity at a time, against `writer`."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.network import Listener, unit_rms
from models.slots import KEY
from models.t5 import Decoder


class FrozenWriter(nn.Module):
    """All that a KP is trained against, beside the stock decoder. A change here makes a new writer."""

    scale: Tensor
    spread: Tensor
    preconditioner: Tensor
    centre: Tensor

    def __init__(self, t5: Any, rank: int) -> None:
        super().__init__()
        width = t5.config.d_model
        self.listener = Listener(t5, rank)
        self.register_buffer("scale", torch.tensor(1.0))  # of the stock encoder's states
        self.register_buffer("spread", torch.zeros(KEY.width, width))  # a query's key -> one such state
        self.register_buffer("preconditioner", torch.eye(width))
        self.register_buffer("centre", torch.zeros(width))


class Refiner(nn.Module):
    """Moves a question's key towards that of the query that KPs were trained on."""

    def __init__(self) -> None:
        super().__init__()
        self.inward, self.outward = nn.Linear(KEY.width, 1024), nn.Linear(1024, KEY.width)
        nn.init.zeros_(self.outward.weight)

    def forward(self, keys: Tensor) -> Tensor:
        hidden = functional.dropout(functional.gelu(self.inward(keys)), 0.1, self.training)
        return unit_rms(keys + self.outward(hidden))


class TunedReader(nn.Module):
    """Fine-tuned with the KPs frozen."""

    def __init__(self, t5: Any, rank: int) -> None:
        super().__init__()
        self.refiner, self.decoder = Refiner(), Decoder(t5, rank)


class WordSearch(nn.Module):
    """Weighs a text's word embeddings into the space of key vectors."""

    def __init__(self, embeddings: Tensor) -> None:
        super().__init__()
        width = embeddings.shape[1]
        self.mean = nn.Buffer(embeddings.mean(0), persistent=False)
        self.gates = nn.Sequential(nn.Linear(width, 64), nn.GELU(), nn.Linear(64, 2))
        self.stretch = nn.Parameter(torch.ones(2, width))

    def forward(self, embedded: Tensor, segments: Tensor) -> tuple[Tensor, ...]:
        """-> a vector for each row, and each token's direction and weight"""
        words = unit_rms(embedded - self.mean)
        gates = functional.softplus(self.gates(words)) * (segments > 0)[..., None]
        return (gates.transpose(1, 2) @ words * self.stretch).flatten(1), words, gates.sum(-1)


class TrainedNetwork(nn.Module):
    embeddings: Tensor

    def __init__(self, t5: Any, encoder_rank: int, decoder_rank: int) -> None:
        super().__init__()
        self.register_buffer("embeddings", t5.shared.weight.detach(), persistent=False)
        self.writer = FrozenWriter(t5, encoder_rank)
        self.reader = TunedReader(t5, decoder_rank)
        self.search = WordSearch(self.embeddings)
