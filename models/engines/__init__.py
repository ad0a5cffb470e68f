"""Engines run a pack's stages on arrays. Only the torch engine keeps torch in the process."""

import ctypes.util
from enum import StrEnum
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from models.pack import Pack

Device = Literal["auto", "cpu", "cpu-fp32", "cuda"]


class Stage(StrEnum):
    """Each but POINT takes token ids first; `models.engines.stages` has the rest of their signatures."""

    WRITE = "write"
    LISTEN = "listen"
    POINT = "point"
    SPELL = "spell"
    SEARCH = "search"
    STOCK_ENCODE = "stock_encode"
    STOCK_DECODE = "stock_decode"


class Engine(Protocol):
    name: str
    batch_tokens: int  # how many tokens one run should take at most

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
