"""Engines run a pack's stages on arrays. Only the torch engine keeps torch in the process."""

import ctypes.util
from enum import StrEnum
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from models.pack import PARSER, READER, SEARCH, WRITER, Pack

Device = Literal["auto", "cpu", "cpu-fp32", "cuda"]


class Stage(StrEnum):
    """`models.engines.signatures` has their shapes."""

    WRITE = "write"
    LISTEN = "listen"
    POINT = "point"
    SPELL = "spell"
    SEARCH = "search"
    PARSE = "parse"
    REFINE = "refine"
    RECITE = "recite"
    WEIGH = "weigh"
    STOCK_ENCODE = "stock_encode"
    STOCK_DECODE = "stock_decode"


_STOCK: dict[Stage, list[str]] = {Stage.STOCK_ENCODE: [], Stage.STOCK_DECODE: []}
_DRAFTED = {
    Stage.WRITE: [WRITER],
    Stage.LISTEN: [READER],
    Stage.POINT: [READER],
    Stage.SPELL: [READER],
    Stage.SEARCH: [WRITER, SEARCH],
    Stage.PARSE: [PARSER],
}
_TRAINED = {Stage.LISTEN: [WRITER], Stage.REFINE: [READER], Stage.RECITE: [WRITER, READER], Stage.WEIGH: [SEARCH]}


def stages_of(pack: Pack) -> dict[Stage, list[str]]:
    """Those that the pack can run, each with the hashes of its weights."""
    hashes = pack.manifest.sha256
    files = (_TRAINED if pack.trains else _DRAFTED) | _STOCK
    return {stage: [hashes[file] for file in own] for stage, own in files.items() if set(own) <= hashes.keys()}


class Engine(Protocol):
    name: str
    batch_tokens: int  # how many tokens one run should take at most
    length_step: int  # lengths are padded to a multiple of it, so that like ones share a run

    def run(self, stage: Stage, *inputs: np.ndarray) -> list[np.ndarray]: ...


def _has_gpu() -> bool:
    if not ctypes.util.find_library("cuda"):  # spares machines without a driver the import of torch
        return False
    import torch

    return torch.cuda.is_available()


def torch_device(device: Device) -> str:
    return "cuda" if device == "cuda" or (device == "auto" and _has_gpu()) else "cpu"


def open_engine(pack: Pack, device: Device, cache: Path, threads: int) -> Engine:
    if device == "cpu-fp32" or torch_device(device) == "cuda":
        from models.engines.torch_engine import TorchEngine

        return TorchEngine.of(pack, torch_device(device))
    from models.engines.onnx_engine import OnnxEngine

    return OnnxEngine(pack, cache, threads)
