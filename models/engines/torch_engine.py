"""Runs the stages in torch: bf16 on CUDA, and fp32 on a CPU as the reference for the others."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from models.engines import Stage
from models.engines.buckets import BucketedStage
from models.engines.signatures import signature
from models.engines.stages import stage_builder
from models.errors import ModelError
from models.pack import Pack
from models.t5 import multiply_in
from models.weights import load_t5


def usable_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise ModelError(f"The device cuda was asked for, but torch {torch.__version__} finds no GPU.")
    return torch.device(name)


class TorchEngine:
    def __init__(self, build: Callable[[Stage], nn.Module], t5: Any, device: torch.device, dtype: torch.dtype) -> None:
        self._build, self._device, self._dtype = build, device, dtype
        self.name = f"torch {device} {str(dtype).removeprefix('torch.')}"
        # On a GPU padding is cheaper than another launch.
        self.batch_tokens, self.length_step = (32_768, 16) if device.type == "cuda" else (1024, 2)
        self._embeddings = t5.shared.weight.detach().to(device)
        self._stages: dict[Stage, BucketedStage] = {}
        self._running = threading.Lock()

    @classmethod
    def of(cls, pack: Pack, device_name: str) -> "TorchEngine":
        device, t5 = usable_device(device_name), load_t5(pack.manifest.base)
        # Never fp16: T5's activations overflow it.
        return cls(stage_builder(pack, t5), t5, device, torch.bfloat16 if device.type == "cuda" else torch.float32)

    def _load(self, stage: Stage) -> BucketedStage:
        module, shapes = self._build(stage), signature(stage, self._embeddings.shape[1])
        multiply_in(module.to(self._device), self._dtype)

        def forward(first: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
            outputs = module(self._embeddings[first] if shapes.embeds else first, *rest)
            return outputs if isinstance(outputs, tuple) else (outputs,)

        return self._stages.setdefault(stage, BucketedStage(forward, shapes, self._device))

    def run(self, stage: Stage, *inputs: np.ndarray) -> list[np.ndarray]:
        """Out of memory, it lets go of every recorded graph and runs each half of the rows apart."""
        with self._running, torch.no_grad():
            try:
                return (self._stages.get(stage) or self._load(stage))(*inputs)
            except torch.OutOfMemoryError:
                for loaded in self._stages.values():
                    loaded.forget()
        torch.cuda.empty_cache()
        if (half := len(inputs[0]) // 2) == 0 or stage is Stage.POINT:
            raise ModelError(f"The device {self._device} is out of memory. Try again, or free some of it.")
        halves = [self.run(stage, *(x[part] for x in inputs)) for part in (slice(half), slice(half, None))]
        return [np.concatenate(parts) for parts in zip(*halves, strict=True)]
