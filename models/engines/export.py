"""Exports a pack's stages to ONNX with int8 weights: `python -m models.engines.export PACK CACHE`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from models.engines import Stage
from models.engines.onnx_engine import EMBEDDINGS, cached_files
from models.engines.signatures import signature
from models.engines.stages import stage_builder
from models.errors import ModelError
from models.pack import Pack
from models.t5 import Projection
from models.weights import load_t5

_EXAMPLE_SIZES = {"rows": 2, "length": 5, "windows": 3, "memory": 7, "facts": 9}


class _Int8Product(torch.autograd.Function):
    """Only ever traced, so `forward` gives no more than the shape."""

    @staticmethod
    def forward(_: Any, x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
        return x.new_ones(*x.shape[:-1], len(scales))

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any, scales: Any) -> Any:
        step = graph.op("Constant", value_t=torch.tensor(1 / 127))
        zero = graph.op("Constant", value_t=torch.tensor(128, dtype=torch.uint8))
        codes = graph.op("QuantizeLinear", x, step, zero)
        product = graph.op("com.microsoft::MatMulIntegerToFloat", codes, weight, step, scales, zero)
        return product.setType(x.type().with_sizes([None] * (x.type().dim() - 1) + scales.type().sizes()))


class Int8Projection(nn.Module):
    """Each token and each output has its own scale, so T5's outliers stay local and no row affects another."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.scales = nn.Buffer(weight.abs().amax(1) / 127 + 1e-12)
        self.codes = nn.Buffer((weight.T / self.scales).round().to(torch.int8).contiguous())

    def forward(self, x: Tensor) -> Tensor:
        largest = x.abs().amax(-1, keepdim=True) + 1e-12
        product: Tensor = _Int8Product.apply(x / largest, self.codes, self.scales)
        return product * largest


class Int8Vocabulary(Int8Projection):
    """A few huge channels of the last state add almost the same to every logit, and would crush the other channels.

    Softmax ignores what is the same, so it goes, and each channel is weighed by what is left of it.
    """

    def __init__(self, weight: Tensor) -> None:
        centred = weight - weight.mean(0)
        spread = centred.square().mean(0).sqrt() + 1e-12
        super().__init__(centred / spread)
        self.spread = nn.Buffer(spread)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x * self.spread)


def _quantise(module: nn.Module) -> None:
    """T5's own matrices only: the small heads stay in fp32."""
    for parent in list(module.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, Projection):
                setattr(parent, name, (Int8Vocabulary if name == "vocabulary" else Int8Projection)(child.weight))


def _write(module: nn.Module, stage: Stage, width: int, file: Any) -> None:
    inputs, _, embeds = signature(stage, width)
    examples, varying = [], {}
    for at, (dtype, shape, _) in enumerate(inputs):
        if embeds and at == 0:
            dtype, shape = "float32", (*shape, width)
        sizes = [_EXAMPLE_SIZES[size] if isinstance(size, str) else size for size in shape]
        examples.append(torch.ones(sizes, dtype=getattr(torch, dtype)))
        varying[f"input_{at}"] = {axis: size for axis, size in enumerate(shape) if isinstance(size, str)}
    _quantise(module)
    torch.onnx.export(
        module, tuple(examples), file, input_names=list(varying), dynamic_axes=varying, opset_version=20, dynamo=False
    )


def export(pack: Pack, cache: Path) -> None:
    t5 = load_t5(pack.manifest.base)
    build = stage_builder(pack, t5)
    for name, path in cached_files(pack, cache).items():
        if path.exists():
            continue
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            if name == EMBEDDINGS:
                np.save(file, t5.shared.weight.numpy())
            else:
                _write(build(Stage(name)), Stage(name), t5.config.d_model, file)
        partial.replace(path)


if __name__ == "__main__":
    try:
        export(Pack.load(Path(sys.argv[1])), Path(sys.argv[2]))
    except ModelError as error:
        sys.exit(str(error))
