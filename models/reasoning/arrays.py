"""The few operations that let one forward pass train in torch and serve in numpy. `xp` is either module."""

from collections.abc import Mapping
from typing import Any

Array = Any
Weights = Mapping[str, Array]
Shapes = dict[str, tuple[int, ...]]
FILE = "paths.safetensors"
HIDDEN = -1e4


def linear_shapes(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}


def linear(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def relu(x: Array) -> Array:
    return x.clip(min=0)


def normed(x: Array) -> Array:
    return x * ((x * x).sum(-1, keepdims=True) / x.shape[-1] + 1e-5) ** -0.5


def softmax(xp: Any, x: Array) -> Array:
    powers = xp.exp(x - xp.amax(x, -1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)
