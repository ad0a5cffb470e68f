"""Starts the projections at the principal components of the stock encoder's states."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from models.network import Network, unit_rms
from models.text import Passage
from models.training.objective import packed


def _project(layer: nn.Linear, samples: Tensor, whitening: float) -> Tensor:
    """Sets the layer to the samples' main axes, mixed by a rotation so that each output quantises alike."""
    mean = samples.mean(0)
    variances, axes = torch.linalg.eigh((samples - mean).T.cov())
    variances, axes = variances[-layer.out_features :], axes[:, -layer.out_features :]
    rotation = torch.linalg.qr(torch.randn(layer.out_features, layer.out_features))[0].to(samples.device)
    weight = rotation @ (axes * variances ** (-whitening / 2)).T
    layer.weight.copy_(weight / weight.norm(dim=1).mean())
    layer.bias.copy_(-layer.weight @ mean)
    return unit_rms(layer(samples))


@torch.no_grad()
def initialise(network: Network, passages: Sequence[Passage]) -> None:
    gist, speller = network.writer.gist, network.reader.speller
    layout, _ = packed(passages, network.embeddings.device)
    raw = gist.encoder(network.embed(layout.tokens), layout.segments)
    states, windows = unit_rms(raw), layout.windows.float()
    pooled = (windows @ states / windows.sum(-1, keepdim=True))[layout.windows.any(-1)]
    tokens = states[layout.segments > 0]
    _project(gist.key, pooled, whitening=0.6)
    _project(gist.cue, tokens, whitening=0.6)
    slots = _project(network.writer.value, tokens, whitening=0.5)
    speller.expand.bias.copy_(tokens.mean(0))
    speller.expand.weight.copy_(torch.linalg.solve(slots.T @ slots, slots.T @ (tokens - tokens.mean(0))).T)
    speller.state_scale.copy_(raw[layout.segments > 0].square().mean().sqrt())
    speller.end.copy_(states[layout.tokens == 1].mean(0))
    speller.alignment[:, speller.ALIGNMENT_REACH] = 0.5
    for head in (gist.salience, network.reader.listener.tags, network.reader.pointer.cue_weight):
        head.weight.zero_()
