"""Exports a pack's stages to ONNX with int8 weights: `python -m models.engines.export PACK CACHE`."""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir
import torch
from onnx_ir.passes.common import LiftConstantsToInitializersPass
from onnxruntime.quantization.matmul_nbits_quantizer import DefaultWeightOnlyQuantConfig, MatMulNBitsQuantizer
from torch import Tensor, nn

from models.engines import Stage
from models.engines.onnx_engine import EMBEDDINGS, cached_files
from models.engines.stages import build_stage
from models.errors import ModelError
from models.pack import Pack
from models.slots import CUE, KEY, VALUE
from models.t5 import Projection
from models.text import CUE_TOKENS
from models.weights import load_network, load_t5

# Each block of each row has its own scale, so T5's outliers stay local and no row affects another.
BLOCK_SIZE = 64
_EXAMPLE_SIZES = {"rows": 2, "length": 5, "windows": 3, "memory": 7, "facts": 9}
Signature = list[tuple[torch.dtype, tuple[str | int, ...]]]


def _signature(stage: Stage, width: int) -> Signature:
    """The inputs' types and shapes; a name stands for a size that varies."""
    embedded, ids = (torch.float32, ("rows", "length", width)), (torch.int64, ("rows", "length"))
    memory_segments = (torch.int64, ("rows", "memory"))
    encoding: Signature = [embedded, ids, ids, (torch.bool, ("rows", "windows", "length"))]
    signatures: dict[Stage, Signature] = {
        Stage.WRITE: encoding,
        Stage.LISTEN: encoding,
        Stage.SEARCH: [embedded, ids, ids, (torch.bool, ("rows", 1, "length"))],
        Stage.POINT: [
            (torch.float32, ("rows", KEY.width)),
            (torch.float32, ("rows", "length", CUE.width)),
            (torch.float32, ("rows", "length")),
            (torch.float32, ("facts", KEY.width)),
            (torch.float32, ("facts", CUE_TOKENS, CUE.width)),
            (torch.bool, ("facts", CUE_TOKENS)),
        ],
        Stage.SPELL: [embedded, ids, (torch.float32, ("rows", "memory", VALUE.width)), memory_segments],
        Stage.STOCK_ENCODE: [embedded, ids],
        Stage.STOCK_DECODE: [embedded, ids, (torch.float32, ("rows", "memory", width)), memory_segments],
    }
    return signatures[stage]


def _trace(module: nn.Module, signature: Signature) -> onnx.ModelProto:
    examples: list[Tensor] = []
    varying = {}
    for at, (dtype, shape) in enumerate(signature):
        examples.append(torch.ones([_EXAMPLE_SIZES[s] if isinstance(s, str) else s for s in shape], dtype=dtype))
        varying[f"input_{at}"] = {axis: size for axis, size in enumerate(shape) if isinstance(size, str)}
    file: Any = io.BytesIO()
    torch.onnx.export(
        module, tuple(examples), file, input_names=list(varying), dynamic_axes=varying, opset_version=20, dynamo=False
    )
    graph = onnx_ir.from_proto(onnx.load_from_string(file.getvalue()))
    LiftConstantsToInitializersPass()(graph)  # the quantiser passes over weights that are constants
    return onnx_ir.to_proto(graph)


def _quantise(graph: onnx.ModelProto, module: nn.Module) -> onnx.ModelProto:
    """T5's own matrices only: the small heads stay in fp32."""
    names = {name.split(".")[-1] for name, child in module.named_modules() if isinstance(child, Projection)}
    heads = [node.name for node in graph.graph.node if not any(f"/{name}" in node.name for name in names)]
    config = DefaultWeightOnlyQuantConfig(block_size=BLOCK_SIZE, is_symmetric=True, accuracy_level=4, bits=8)
    quantiser = MatMulNBitsQuantizer(graph, bits=8, algo_config=config, nodes_to_exclude=heads)
    quantiser.process()
    quantised: onnx.ModelProto = quantiser.model.model
    return quantised


def export(pack: Pack, cache: Path) -> None:
    t5 = load_t5(pack.manifest.base)
    network = load_network(pack, t5)
    for name, path in cached_files(pack, cache).items():
        if path.exists():
            continue
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            if name == EMBEDDINGS:
                np.save(file, network.embeddings.numpy())
            else:
                module = build_stage(Stage(name), network, t5)
                graph = _trace(module, _signature(Stage(name), t5.config.d_model))
                file.write(_quantise(graph, module).SerializeToString())
        partial.replace(path)


if __name__ == "__main__":
    try:
        export(Pack.load(Path(sys.argv[1])), Path(sys.argv[2]))
    except ModelError as error:
        sys.exit(str(error))
