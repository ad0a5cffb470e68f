"""Drafts slots: one encoder pass for a fact, or for all the spans of a sentence."""

from collections.abc import Callable, Sequence

from models import slots
from models.engines import Engine, Stage
from models.layout import batches, lay_out
from models.text import CUE_TOKENS, Passage


def draft(
    engine: Engine,
    passages: Sequence[Passage],
    batch_tokens: int | None = None,
    pause: Callable[[], None] = lambda: None,
) -> list[list[bytes]]:
    """-> for each passage, the slots of each of its windows"""
    drafts: list[list[bytes]] = [[] for _ in passages]
    lengths = [len(passage.tokens) for passage in passages]
    for items, length in batches(lengths, batch_tokens or engine.batch_tokens, engine.length_step):
        pause()
        layout, _ = lay_out([[passages[item]] for item in items], length)
        outputs = engine.run(Stage.WRITE, *layout)
        keys, cues, values = (
            form.pack(x) for form, x in zip((slots.KEY, slots.CUE, slots.VALUE), outputs, strict=True)
        )
        for row, item in enumerate(items):
            drafts[item] = [
                slots.join(keys[row, at], cues[row, start:cue_end][:CUE_TOKENS], values[row, value_start:end])
                for at, (start, cue_end, value_start, end) in enumerate(passages[item].windows)
            ]
    return drafts
