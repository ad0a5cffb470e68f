"""The shapes that each stage takes and gives. A name stands for a size that varies."""

from typing import NamedTuple

from models.engines import Stage
from models.slots import CUE, KEY, VALUE
from models.t5 import MASKED
from models.text import CUE_TOKENS

Shape = tuple[str | int, ...]


class Input(NamedTuple):
    dtype: str
    shape: Shape
    padding: float = 0


class Signature(NamedTuple):
    inputs: list[Input]
    outputs: list[Shape]  # their leading sizes
    embeds: bool = True  # whether the first input is token ids, which the engine looks up


def signature(stage: Stage, width: int) -> Signature:
    tokens = ("rows", "length")
    ids, memory_ids = Input("int64", tokens), Input("int64", ("rows", "memory"))
    windows, keys = Input("bool", ("rows", "windows", "length")), Input("float32", ("rows", KEY.width))
    memory = Input("float32", ("rows", "memory", width))
    pointed = [
        keys,
        Input("float32", (*tokens, CUE.width)),
        Input("float32", tokens, MASKED),
        Input("float32", ("facts", KEY.width)),
        Input("float32", ("facts", CUE_TOKENS, CUE.width)),
        Input("bool", ("facts", CUE_TOKENS)),
    ]
    return {
        Stage.WRITE: Signature([ids, ids, ids, windows], [("rows", "windows"), tokens, tokens]),
        Stage.LISTEN: Signature([ids, ids, ids, windows], [("rows", "windows"), tokens, tokens, tokens]),
        Stage.PARSE: Signature([ids, ids, ids, windows], [tokens, ("rows", "windows"), tokens]),
        Stage.POINT: Signature(pointed, [("rows", "facts")], embeds=False),
        Stage.SPELL: Signature([ids, ids, Input("float32", ("rows", "memory", VALUE.width)), memory_ids], [tokens] * 2),
        Stage.SEARCH: Signature([ids, ids, ids, Input("bool", ("rows", 1, "length"))], [("rows",), tokens, tokens]),
        Stage.REFINE: Signature([keys], [("rows",)], embeds=False),
        Stage.RECITE: Signature([ids, ids, memory, memory_ids, keys], [tokens] * 2),
        Stage.WEIGH: Signature([ids, ids], [("rows",), tokens, tokens]),
        Stage.STOCK_ENCODE: Signature([ids, ids], [tokens]),
        Stage.STOCK_DECODE: Signature([ids, ids, memory, memory_ids], [tokens] * 2),
    }[stage]
