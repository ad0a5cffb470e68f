"""A KP as a safetensors file, which names the writer that its vectors belong to."""

import json
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import safetensors.numpy

from models import slots
from models.errors import BadVectors
from models.slots import CUE, KEY, VALUE
from models.text import CUE_TOKENS, MAX_VALUE_TOKENS

Tensors = dict[str, np.ndarray]
MOST_DRAFTS, MOST_VALUE_SLOTS = 1500, 6000  # in one upload, so that it fits a line of an export


def save(tensors: Tensors, writer: str) -> bytes:
    return safetensors.numpy.save(tensors, {"writer": writer})


def load(data: bytes, writer: str) -> Tensors:
    try:
        tensors: Tensors = safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise BadVectors(f"This is not a safetensors file of float32, float16 and integer tensors ({error})") from error
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    if (named := (header.get("__metadata__") or {}).get("writer")) != writer:
        found = "name no `writer` in their metadata" if named is None else f"are of the writer {named[:40]!r}"
        raise BadVectors(f"The vectors {found}, and this store's writer is {writer!r}")
    return tensors


def check_names(tensors: Tensors, *names: str) -> None:
    if set(tensors) != set(names):
        raise BadVectors(f"The file must hold exactly these tensors: {', '.join(names)}")


def checked(tensors: Tensors, name: str, *shape: int | range, largest: float = 1e4) -> np.ndarray:
    """-> the tensor, as float32"""
    tensor, allowed = tensors[name], [range(size, size + 1) if isinstance(size, int) else size for size in shape]
    if tensor.dtype.kind != "f":
        raise BadVectors(f"`{name}` must hold floats, not {tensor.dtype}")
    if tensor.ndim != len(allowed) or any(size not in sizes for size, sizes in zip(tensor.shape, allowed, strict=True)):
        wanted = ", ".join(str(sizes[0]) if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}" for sizes in allowed)
        raise BadVectors(f"`{name}` has the shape {list(tensor.shape)}, and must have [{wanted}]")
    if not (np.abs(tensor) <= largest).all():
        raise BadVectors(f"`{name}` holds NaN, infinity or a value beyond {largest:,.0f}")
    return tensor.astype(np.float32)


def _counts(tensors: Tensors, name: str, facts: int, allowed: range) -> list[int]:
    tensor = tensors[name]
    if tensor.dtype.kind not in "iu" or tensor.shape != (facts,) or any(n not in allowed for n in tensor.tolist()):
        raise BadVectors(f"`{name}` must hold {facts} integers from {allowed[0]} to {allowed[-1]}, one for each key")
    return list(tensor.tolist())


def of_drafts(groups: Sequence[Sequence[bytes]]) -> Tensors:
    drafts = [draft for group in groups for draft in group]
    keys, (values, starts) = slots.keys_of(drafts), slots.values_of_all(drafts)
    return {
        "keys": keys.keys,
        "cues": keys.cues[keys.cue_mask],
        "values": values,
        "cue_counts": keys.cue_mask.sum(1),
        "value_counts": np.diff(starts, append=len(values)),
        "relations": np.repeat(np.arange(len(groups)), [len(group) for group in groups]),
    }


def to_drafts(tensors: Tensors) -> list[list[bytes]]:
    check_names(tensors, "keys", "cues", "values", "cue_counts", "value_counts", "relations")
    keys = KEY.pack(checked(tensors, "keys", range(1, MOST_DRAFTS + 1), KEY.width))
    cue_counts = _counts(tensors, "cue_counts", len(keys), range(1, CUE_TOKENS + 1))
    value_counts = _counts(tensors, "value_counts", len(keys), range(1, MAX_VALUE_TOKENS + 1))
    if sum(value_counts) > MOST_VALUE_SLOTS:
        raise BadVectors(f"`values` may hold {MOST_VALUE_SLOTS:,} slots at most")
    relations = _counts(tensors, "relations", len(keys), range(len(keys)))
    cues = np.split(CUE.pack(checked(tensors, "cues", sum(cue_counts), CUE.width)), np.cumsum(cue_counts))
    values = np.split(VALUE.pack(checked(tensors, "values", sum(value_counts), VALUE.width)), np.cumsum(value_counts))
    by_relation = groupby(sorted(range(len(keys)), key=relations.__getitem__), relations.__getitem__)
    return [[slots.join(keys[at], cues[at], values[at]) for at in facts] for _, facts in by_relation]
