"""Runs a stage on a few fixed shapes, so that on CUDA each shape is one recorded graph and one launch."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.engines.signatures import Signature

Forward = Callable[..., tuple[Tensor, ...]]
SHAPES_KEPT = 96  # of each stage
_LEAST = {"length": 16, "memory": 8, "facts": 32}


def bucket(name: str, size: int) -> int:
    """Powers of two and the halves between them: padding costs a third at most."""
    power = 1 << (size - 1).bit_length()
    return max(_LEAST.get(name, 1), power * 3 // 4 if 4 < size <= power * 3 // 4 else power)


class _Recorded:
    """The buffers of one shape, and on CUDA the graph that reads and writes them."""

    def __init__(self, forward: Forward, inputs: list[Tensor], device: torch.device, pool: Any) -> None:
        self._forward, self._graph = forward, None
        self.inputs = self._on_device = inputs
        if device.type == "cuda":
            self.inputs, self._on_device = [x.pin_memory() for x in inputs], [x.to(device) for x in inputs]
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):  # lets the libraries set up what they cannot while recording
                forward(*self._on_device)
            torch.cuda.current_stream().wait_stream(side)
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, pool, capture_error_mode="thread_local"):
                self._outputs = forward(*self._on_device)

    def run(self) -> Sequence[Tensor]:
        if self._graph is None:
            return self._forward(*self.inputs)
        for on_device, pinned in zip(self._on_device, self.inputs, strict=True):
            on_device.copy_(pinned, non_blocking=True)
        self._graph.replay()
        outputs = [output.to("cpu", non_blocking=True) for output in self._outputs]  # into pinned memory
        torch.cuda.current_stream().synchronize()
        return outputs


class BucketedStage:
    """Not for two threads at once: its graphs share their buffers' memory."""

    def __init__(self, forward: Forward, signature: Signature, device: torch.device) -> None:
        self._forward, self._signature, self._device = forward, signature, device
        self.shapes: OrderedDict[tuple[int, ...], _Recorded] = OrderedDict()
        self.forget()

    def forget(self) -> None:
        self.shapes.clear()
        self._pool = torch.cuda.graph_pool_handle() if self._device.type == "cuda" else None

    def _recorded(self, sizes: dict[str, int]) -> _Recorded:
        padded = {name: bucket(name, size) for name, size in sizes.items()}
        shape = tuple(padded.values())
        if shape not in self.shapes:
            buffers = [
                torch.zeros([padded[s] if isinstance(s, str) else s for s in own], dtype=getattr(torch, dtype))
                for dtype, own, _ in self._signature.inputs
            ]
            self.shapes[shape] = _Recorded(self._forward, buffers, self._device, self._pool)
            if len(self.shapes) > SHAPES_KEPT:
                self.shapes.popitem(last=False)
        self.shapes.move_to_end(shape)
        return self.shapes[shape]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        described = list(zip(inputs, self._signature.inputs, strict=True))
        sizes = {
            n: size for x, own in described for n, size in zip(own.shape, x.shape, strict=True) if isinstance(n, str)
        }
        recorded = self._recorded(sizes)
        for buffer, (given, own) in zip(recorded.inputs, described, strict=True):
            buffer.fill_(own.padding).numpy()[tuple(map(slice, given.shape))] = given
        outputs = zip(recorded.run(), self._signature.outputs, strict=True)
        return [output.numpy()[tuple(slice(sizes[str(name)]) for name in shape)].copy() for output, shape in outputs]
