"""The modules that every engine runs, with their adapters folded in."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from models.engines import Stage
from models.network import Network, SearchHead, Speller, WriterNetwork, unit_rms
from models.t5 import Decoder, Encoder, projections, segment_mask


class StockDecoder(nn.Module):
    def __init__(self, t5: Any) -> None:
        super().__init__()
        self.decoder = Decoder(t5)

    def forward(self, embedded: Tensor, segments: Tensor, memory: Tensor, memory_segments: Tensor) -> Tensor:
        return self.decoder(embedded, segments, memory, segment_mask(segments, memory_segments))


class Predictor(nn.Module):
    """-> the likeliest next token at each position, and its log probability"""

    def __init__(self, source: Speller | StockDecoder) -> None:
        super().__init__()
        self.source = source

    def forward(
        self, embedded: Tensor, segments: Tensor, memory: Tensor, memory_segments: Tensor
    ) -> tuple[Tensor, ...]:
        states = self.source(embedded, segments, memory, memory_segments)
        likelihood, token = self.source.decoder.vocabulary(states).float().log_softmax(-1).max(-1)
        return token, likelihood


class SearchEncoder(nn.Module):
    def __init__(self, writer: WriterNetwork, head: SearchHead) -> None:
        super().__init__()
        self.writer, self.head = writer, head

    def forward(self, embedded: Tensor, roles: Tensor, segments: Tensor, windows: Tensor) -> tuple[Tensor, ...]:
        states = self.writer.gist(embedded, roles, segments, windows)[0]
        words = unit_rms(self.writer.value(states))
        vectors, weights = self.head(states, words, windows)
        return vectors, words, weights


def build_stage(stage: Stage, network: Network, t5: Any) -> nn.Module:
    builders: dict[Stage, Callable[[], nn.Module]] = {
        Stage.WRITE: lambda: network.writer,
        Stage.LISTEN: lambda: network.reader.listener,
        Stage.POINT: lambda: network.reader.pointer,
        Stage.SPELL: lambda: Predictor(network.reader.speller),
        Stage.SEARCH: lambda: SearchEncoder(network.writer, network.search),
        Stage.STOCK_ENCODE: lambda: Encoder(t5),
        Stage.STOCK_DECODE: lambda: Predictor(StockDecoder(t5)),
    }
    module = builders[stage]()
    for projection in projections(module):
        projection.merge()
    return module.eval().requires_grad_(False)
