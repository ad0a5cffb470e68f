"""The learned parts of a drafted pack, as torch modules around a frozen T5."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.key_vectors import NAME_WIDTH, PROFILE_WIDTH
from models.slots import CUE, KEY, VALUE
from models.t5 import MASKED, Decoder, Encoder, by_distance, segment_mask
from models.text import Role


def unit_rms(x: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-9)


class Gist(nn.Module):
    """Encodes passages, and says what each window is about. Facts and questions meet in this space."""

    def __init__(self, t5: Any, rank: int) -> None:
        super().__init__()
        width = t5.config.d_model
        self.embedding_scale = float(t5.shared.weight[:2000].detach().std())
        self.roles = nn.Parameter(torch.zeros(len(Role), width))
        self.encoder = Encoder(t5, rank)
        self.salience = nn.Linear(width, 1)
        self.key = nn.Linear(width, KEY.width)
        self.cue = nn.Linear(width, CUE.width)

    def forward(self, embedded: Tensor, roles: Tensor, segments: Tensor, windows: Tensor) -> tuple[Tensor, ...]:
        """windows: [rows, windows, length] flags. -> states and cues for each token, and a key for each window."""
        states = unit_rms(self.encoder(embedded + self.embedding_scale * self.roles[roles], segments))
        weights = (self.salience(states).transpose(1, 2) + (~windows).float() * MASKED).softmax(-1)
        return states, unit_rms(self.key(weights @ states)), unit_rms(self.cue(states))


class WriterNetwork(nn.Module):
    """Everything that decides a stored slot. A change here makes a new writer."""

    def __init__(self, t5: Any, rank: int) -> None:
        super().__init__()
        self.gist = Gist(t5, rank)
        self.value = nn.Linear(t5.config.d_model, VALUE.width)

    def forward(self, embedded: Tensor, roles: Tensor, segments: Tensor, windows: Tensor) -> tuple[Tensor, ...]:
        states, keys, cues = self.gist(embedded, roles, segments, windows)
        return keys, cues, unit_rms(self.value(states))


class Listener(nn.Module):
    """Encodes a question."""

    def __init__(self, t5: Any, rank: int) -> None:
        super().__init__()
        self.gist = Gist(t5, rank)
        self.tags = nn.Linear(t5.config.d_model, 2)

    def forward(self, embedded: Tensor, roles: Tensor, segments: Tensor, windows: Tensor) -> tuple[Tensor, ...]:
        """-> the key, and for each token its cue, its log weight, and the log-odds that it names the subject."""
        states, keys, cues = self.gist(embedded, roles, segments, windows)
        tags = self.tags(states)
        return keys, cues, tags[..., 0], tags[..., 1]


class Pointer(nn.Module):
    """Scores facts against questions; "no such fact" scores 0.

    Beside the keys' cosine it asks how well each side's words are covered by the other's, which is
    what tells "sale price" from "list price" in a domain that it has never seen.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cue_weight = nn.Linear(CUE.width, 1)
        self.log_scales = nn.Parameter(torch.tensor([14.0, 6.0, 6.0]).log())
        self.offset = nn.Parameter(torch.tensor(-0.4))

    def forward(
        self, asked: Tensor, words: Tensor, word_weights: Tensor, keys: Tensor, cues: Tensor, cue_mask: Tensor
    ) -> Tensor:
        """asked: [questions, key], words: [questions, tokens, cue], cues: [facts, cues, cue] -> [questions, facts]"""
        hidden = (~cue_mask).float() * MASKED
        padding = (word_weights < MASKED / 2).float() * MASKED
        matches = words @ unit_rms(cues).flatten(0, 1).T / CUE.width
        matches = matches.reshape(words.shape[0], words.shape[1], cues.shape[0], cues.shape[1])
        words_covered = ((matches + hidden).amax(3) * word_weights.softmax(1)[:, :, None]).sum(1)
        cue_weights = (self.cue_weight(cues)[..., 0] + hidden).softmax(1)
        cues_covered = ((matches + padding[:, :, None, None]).amax(1) * cue_weights).sum(2)
        evidence = torch.stack([asked @ unit_rms(keys).T / KEY.width, words_covered, cues_covered], -1)
        return ((evidence + self.offset) * self.log_scales.exp()).sum(-1)


class Speller(nn.Module):
    """The decoder, reading one fact's value slots by cross-attention."""

    ALIGNMENT_REACH = 4
    state_scale: Tensor

    def __init__(self, t5: Any, rank: int) -> None:
        super().__init__()
        self.decoder = Decoder(t5, rank)
        self.expand = nn.Linear(VALUE.width, t5.config.d_model)
        self.end = nn.Parameter(torch.zeros(t5.config.d_model))
        self.register_buffer("state_scale", torch.tensor(1.0))
        # Stock cross-attention is blind to order, and loses its place in a value like 1000100.
        self.alignment = nn.Parameter(torch.zeros(t5.config.num_heads, 2 * self.ALIGNMENT_REACH + 1))

    def forward(self, embedded: Tensor, segments: Tensor, slots: Tensor, slot_segments: Tensor) -> Tensor:
        """slots: [rows, slots, VALUE.width], where a slot of zeros ends a value. -> decoder states"""
        is_end = slots[..., :1] == 0
        memory = torch.where(is_end, self.end, self.expand(slots)) * self.state_scale
        bias = 10 * by_distance(self.alignment, segments, slot_segments) + segment_mask(segments, slot_segments)
        return self.decoder(embedded, segments, memory, bias)


class ReaderNetwork(nn.Module):
    """Everything that can be retrained without touching a stored KP."""

    def __init__(self, t5: Any, encoder_rank: int, decoder_rank: int) -> None:
        super().__init__()
        self.listener = Listener(t5, encoder_rank)
        self.pointer = Pointer()
        self.speller = Speller(t5, decoder_rank)


class SearchHead(nn.Module):
    """Pools the writer's states for a text into the space of key vectors. It starts as their own pooling."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, 192)
        self.gates = nn.Linear(192, 2)
        self.profile = nn.Linear(192, PROFILE_WIDTH)
        self.name = nn.Linear(VALUE.width, NAME_WIDTH)
        self.values = nn.Linear(VALUE.width, VALUE.width)
        for correction in (self.profile, self.name, self.values):
            nn.init.zeros_(correction.weight)

    def forward(self, states: Tensor, words: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
        """words: the tokens' value slots. -> a vector for each row, and each token's weight"""
        hidden = functional.gelu(self.hidden(states))
        gates = functional.softplus(self.gates(hidden)) * windows.transpose(1, 2)
        as_name, as_values = (gates.transpose(1, 2) @ words).unbind(1)
        profile = (gates[..., :1] * self.profile(hidden)).sum(1)
        name, values = as_name[:, :NAME_WIDTH] + 0.2 * self.name(as_name), as_values + 0.2 * self.values(as_values)
        return torch.cat([name, values, profile], -1), gates.sum(-1)


class Network(nn.Module):
    embeddings: Tensor

    def __init__(self, t5: Any, encoder_rank: int, decoder_rank: int) -> None:
        super().__init__()
        self.register_buffer("embeddings", t5.shared.weight.detach(), persistent=False)
        self.writer = WriterNetwork(t5, encoder_rank)
        self.reader = ReaderNetwork(t5, encoder_rank, decoder_rank)
        self.search = SearchHead(t5.config.d_model)
        self.parser: Gist | None = None  # encodes statements, in a pack that has the task heads

    def embed(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens, self.embeddings)
