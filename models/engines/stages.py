"""The modules that every engine runs, with their adapters folded in."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from models.engines import Stage
from models.network import Network, SearchHead, Speller, WriterNetwork, unit_rms
from models.pack import Pack
from models.t5 import Decoder, Encoder, projections, segment_mask
from models.trained.network import TrainedNetwork
from models.weights import load_network, load_trained_network


class StockDecoder(nn.Module):
    def __init__(self, t5: Any) -> None:
        super().__init__()
        self.decoder = Decoder(t5)

    def forward(self, embedded: Tensor, segments: Tensor, memory: Tensor, memory_segments: Tensor) -> Tensor:
        return self.decoder(embedded, segments, memory, segment_mask(segments, memory_segments))


class Predictor(nn.Module):
    """-> the likeliest next token at each position, and its log probability"""

    def __init__(self, source: "Speller | StockDecoder | Reciter") -> None:
        super().__init__()
        self.source = source

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        likelihoods = self.source.decoder.vocabulary(self.source(*inputs)).float().log_softmax(-1)
        token = likelihoods.argmax(-1, keepdim=True)
        return token[..., 0], likelihoods.gather(-1, token)[..., 0]


class SearchEncoder(nn.Module):
    def __init__(self, writer: WriterNetwork, head: SearchHead) -> None:
        super().__init__()
        self.writer, self.head = writer, head

    def forward(self, embedded: Tensor, roles: Tensor, segments: Tensor, windows: Tensor) -> tuple[Tensor, ...]:
        states = self.writer.gist(embedded, roles, segments, windows)[0]
        words = unit_rms(self.writer.value(states))
        vectors, weights = self.head(states, words, windows)
        return vectors, words, weights


class Reciter(nn.Module):
    """The tuned decoder, reading a trained KP beside one query."""

    def __init__(self, network: TrainedNetwork) -> None:
        super().__init__()
        self.decoder, self.spread = network.reader.decoder, nn.Buffer(network.writer.spread)

    def forward(self, embedded: Tensor, segments: Tensor, kp: Tensor, kp_segments: Tensor, key: Tensor) -> Tensor:
        memory = torch.cat([kp, (key @ self.spread)[:, None]], 1)
        bias = segment_mask(segments, torch.cat([kp_segments, kp_segments[:, :1]], 1))
        return self.decoder(embedded, segments, memory, bias)


def build_stage(stage: Stage, network: Network | TrainedNetwork, t5: Any) -> nn.Module:
    builders: dict[Stage, Callable[[], nn.Module | None]] = {
        Stage.STOCK_ENCODE: lambda: Encoder(t5),
        Stage.STOCK_DECODE: lambda: Predictor(StockDecoder(t5)),
    }
    if isinstance(network, Network):
        builders |= {
            Stage.WRITE: lambda: network.writer,
            Stage.LISTEN: lambda: network.reader.listener,
            Stage.POINT: lambda: network.reader.pointer,
            Stage.SPELL: lambda: Predictor(network.reader.speller),
            Stage.SEARCH: lambda: SearchEncoder(network.writer, network.search),
            Stage.PARSE: lambda: network.parser,
        }
    else:
        builders |= {
            Stage.LISTEN: lambda: network.writer.listener,
            Stage.REFINE: lambda: network.reader.refiner,
            Stage.RECITE: lambda: Predictor(Reciter(network)),
            Stage.WEIGH: lambda: network.search,
        }
    module = builders[stage]()
    assert module, f"The pack has no weights for {stage}"
    for projection in projections(module):
        projection.merge()
    return module.eval().requires_grad_(False)


def stage_builder(pack: Pack, t5: Any) -> Callable[[Stage], nn.Module]:
    network = load_trained_network(pack, t5) if pack.trains else load_network(pack, t5)
    return partial(build_stage, network=network, t5=t5)
