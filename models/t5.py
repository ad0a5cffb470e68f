"""The T5 forward pass that training, the torch engine and the ONNX export share.

A row may hold several sequences: tokens attend only within their own segment, and 0 marks padding.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

MASKED = -1e9


class Projection(nn.Module):
    """Frozen T5 matrices, fused into one product, plus an optional low-rank adapter."""

    weight: Tensor
    gain: Tensor

    def __init__(self, layers: list[nn.Linear], rank: int) -> None:
        super().__init__()
        weight = torch.cat([layer.weight.detach() for layer in layers])
        self.register_buffer("weight", weight, persistent=False)
        self.adapted = rank > 0
        if self.adapted:
            # T5's matrices differ tenfold in scale; the gain lets one learning rate suit them all.
            self.register_buffer("gain", 5 * weight.square().mean(1, keepdim=True).sqrt(), persistent=False)
            self.down = nn.Parameter(torch.randn(rank, weight.shape[1]) / weight.shape[1] ** 0.5)
            self.up = nn.Parameter(torch.zeros(weight.shape[0], rank))

    def merge(self) -> None:
        """Folds the adapter in, for inference."""
        if self.adapted:
            self.weight = self.weight + (self.gain * self.up @ self.down).detach()
            self.adapted = False
            del self.up, self.down

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        if not self.adapted:
            return functional.linear(x, self.weight)
        low_rank = functional.linear(x, self.down.to(x.dtype))
        return functional.linear(x, self.weight) + functional.linear(low_rank, (self.gain * self.up).to(x.dtype))


class Norm(nn.Module):
    weight: Tensor

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.register_buffer("weight", source.weight.detach(), persistent=False)
        self.epsilon = source.variance_epsilon

    def forward(self, x: Tensor) -> Tensor:
        # Spelled so that ONNX Runtime fuses it into one operator.
        return self.weight * (x / (x.pow(2).mean(-1, keepdim=True) + self.epsilon).sqrt())


class Attention(nn.Module):
    """Self-attention, or cross-attention when it is given a memory."""

    def __init__(self, layer: Any, rank: int) -> None:
        super().__init__()
        cross = hasattr(layer, "EncDecAttention")
        source = layer.EncDecAttention if cross else layer.SelfAttention
        self.heads, self.head_width = source.n_heads, source.key_value_proj_dim
        self.norm = Norm(layer.layer_norm)
        self.inward = Projection([source.q] if cross else [source.q, source.k, source.v], rank)
        if cross:
            self.remember = Projection([source.k, source.v], rank)
        self.outward = Projection([source.o], rank)

    def _split(self, x: Tensor, parts: int) -> tuple[Tensor, ...]:
        """[rows, length, parts * inner] -> parts of [rows, heads, length, head width]"""
        heads = x.reshape(x.shape[0], x.shape[1], parts * self.heads, self.head_width).transpose(1, 2)
        return tuple(heads.split([self.heads] * parts, 1))

    def forward(self, x: Tensor, bias: Tensor, memory: Tensor | None = None) -> Tensor:
        projected = self.inward(self.norm(x))
        if memory is None:
            query, key, value = self._split(projected, 3)
        else:
            query, key, value = self._split(projected, 1) + self._split(self.remember(memory), 2)
        weights = (query @ key.transpose(2, 3) + bias).softmax(-1).to(value.dtype)
        return x + self.outward((weights @ value).transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, layer: Any, rank: int) -> None:
        super().__init__()
        source = layer.DenseReluDense
        self.gated = hasattr(source, "wi_0")  # T5 v1.1 and flan; the first T5 uses ReLU
        self.inner_width = source.wo.in_features
        self.norm = Norm(layer.layer_norm)
        self.inward = Projection([source.wi_0, source.wi_1] if self.gated else [source.wi], rank)
        self.outward = Projection([source.wo], rank)

    def forward(self, x: Tensor) -> Tensor:
        inner = self.inward(self.norm(x))
        if not self.gated:
            return x + self.outward(inner.relu())
        gate, value = inner.split([self.inner_width] * 2, -1)
        return x + self.outward(functional.gelu(gate, approximate="tanh") * value)


def by_distance(table: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
    """Looks up [heads, 2 * reach + 1] by key position less query position -> [heads, queries, keys]."""
    reach = table.shape[-1] // 2
    key_at, query_at = (torch.arange(segments.shape[1], device=table.device) for segments in (keys, queries))
    return table[:, (key_at[None] - query_at[:, None]).clamp(-reach, reach) + reach]


def segment_mask(queries: Tensor, keys: Tensor) -> Tensor:
    """-> [rows, 1, queries, keys]"""
    return (queries[:, None, :, None] != keys[:, None, None, :]).float() * MASKED


class Stack(nn.Module):
    distance_bias: Tensor

    def __init__(self, source: Any, rank: int) -> None:
        super().__init__()
        self.attend = nn.ModuleList(Attention(block.layer[0], rank) for block in source.block)
        self.feed = nn.ModuleList(FeedForward(block.layer[-1], rank) for block in source.block)
        self.norm = Norm(source.final_layer_norm)
        first = source.block[0].layer[0].SelfAttention
        reach = first.relative_attention_max_distance
        table = first.compute_bias(reach + 1, 2 * reach + 1)[0, :, reach].detach().clone()
        if first.is_decoder:
            table[:, reach + 1 :] = MASKED
        self.register_buffer("distance_bias", table, persistent=False)

    def self_bias(self, segments: Tensor) -> Tensor:
        return by_distance(self.distance_bias, segments, segments) + segment_mask(segments, segments)


class Encoder(Stack):
    def __init__(self, t5: Any, rank: int = 0) -> None:
        super().__init__(t5.encoder, rank)

    def forward(self, x: Tensor, segments: Tensor) -> Tensor:
        """[rows, length, d_model] embeddings -> states of the same shape."""
        bias = self.self_bias(segments)
        for attend, feed in zip(self.attend, self.feed, strict=True):
            x = feed(attend(x, bias))
        return self.norm(x)


class Decoder(Stack):
    def __init__(self, t5: Any, rank: int = 0) -> None:
        super().__init__(t5.decoder, rank)
        self.consult = nn.ModuleList(Attention(block.layer[1], rank) for block in t5.decoder.block)
        self.vocabulary = Projection([t5.lm_head], 0)
        self.output_scale = t5.config.d_model**-0.5 if t5.config.scale_decoder_outputs else 1.0

    def forward(self, x: Tensor, segments: Tensor, memory: Tensor, memory_bias: Tensor) -> Tensor:
        """[rows, length, d_model] embeddings -> states, which `vocabulary` turns into logits."""
        bias = self.self_bias(segments)
        for attend, consult, feed in zip(self.attend, self.consult, self.feed, strict=True):
            x = feed(consult(attend(x, bias), memory_bias, memory))
        return self.norm(x) * self.output_scale


def projections(module: nn.Module) -> list[Projection]:
    return [child for child in module.modules() if isinstance(child, Projection)]


def multiply_in(module: nn.Module, dtype: torch.dtype) -> None:
    """Sets the dtype of the matrix products. The residual stream, which reaches 145,000, stays in fp32."""
    for projection in projections(module):
        projection.weight = projection.weight.to(dtype)
