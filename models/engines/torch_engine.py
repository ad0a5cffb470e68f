"""Runs the stages in torch: bf16 on CUDA, and fp32 on a CPU as the reference for the others."""

from typing import Any

import numpy as np
import torch

from models.engines import Stage
from models.engines.stages import build_stage
from models.errors import ModelError
from models.network import Network
from models.pack import Pack
from models.t5 import multiply_in
from models.weights import load_network, load_t5


def usable_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise ModelError(f"The device cuda was asked for, but torch {torch.__version__} finds no GPU.")
    return torch.device(name)


class TorchEngine:
    def __init__(self, network: Network, t5: Any, device: torch.device, dtype: torch.dtype) -> None:
        """Folds the network's adapters in."""
        self._device = device
        self.name = f"torch {device} {str(dtype).removeprefix('torch.')}"
        self.batch_tokens = 32_768 if device.type == "cuda" else 1024
        self._embeddings = network.embeddings.to(self._device)
        self._stages = {stage: build_stage(stage, network, t5) for stage in Stage}
        for module in self._stages.values():
            multiply_in(module, dtype)
            module.to(self._device)

    @classmethod
    def of(cls, pack: Pack, device_name: str) -> "TorchEngine":
        device, t5 = usable_device(device_name), load_t5(pack.manifest.base)
        # Never fp16: T5's activations overflow it.
        return cls(load_network(pack, t5), t5, device, torch.bfloat16 if device.type == "cuda" else torch.float32)

    def run(self, stage: Stage, *inputs: np.ndarray) -> list[np.ndarray]:
        with torch.inference_mode():
            tensors = [torch.from_numpy(array).to(self._device) for array in inputs]
            if stage is not Stage.POINT:
                tensors[0] = self._embeddings[tensors[0]]
            outputs = self._stages[stage](*tensors)
        return [output.cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]
