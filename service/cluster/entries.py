"""An entry of the log: changes, with the slots that they need."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from kpstore.changes import (
    Change,
    Delete,
    Drafts,
    Expect,
    Redraft,
    Sentence,
    Source,
    Statement,
    Syllabus,
    Update,
    Upload,
)
from kpstore.records import Edit, Fact, FactPattern

FORMAT = 1  # raise it when the same entry would be applied differently
SEED = b"seed"  # the first entry of a log that starts from a snapshot
_FACT_LISTS = {"facts": Fact, "set": Fact, "add": Fact, "remove": FactPattern}


class Entry(NamedTuple):
    id: str
    changes: Sequence[Change]
    drafts: Drafts | None  # None where they would not fit a message; each server then drafts for itself


class _Wire(msgspec.Struct):
    id: str
    changes: list[tuple[str, dict[str, Any]]]
    statements: list[tuple[Statement, Sequence[bytes]]] | None
    sentences: list[tuple[Sentence, Sequence[bytes]]]
    trained: list[tuple[Syllabus, Sequence[bytes]]]


def _fields(change: Change) -> dict[str, Any]:
    fields = dict(vars(change))
    if isinstance(change, Update):
        fields["edit"] = change.edit.model_dump(exclude_unset=True)
    return fields


def _change(kind: str, fields: dict[str, Any]) -> Change:
    if kind == Redraft.__name__:
        return Redraft(**fields)
    fields["expect"] = msgspec.convert(fields["expect"], Expect | None)
    if kind == Delete.__name__:
        return Delete(**fields)
    if kind == Upload.__name__:
        return Upload(**fields)
    edit = fields["edit"]
    for name in (name for name in _FACT_LISTS if edit.get(name)):
        edit[name] = [_FACT_LISTS[name](**fact) for fact in edit[name]]
    return replace(Update(**fields), edit=Edit().model_copy(update=edit))


def encode(entry: Entry) -> bytes:
    drafts = (entry.drafts or {}).items()
    wire = _Wire(
        entry.id,
        [(type(change).__name__, _fields(change)) for change in entry.changes],
        None
        if entry.drafts is None
        else [(source, slots) for source, slots in drafts if isinstance(source, Statement)],
        [(source, slots) for source, slots in drafts if isinstance(source, Sentence)],
        [(source, slots) for source, slots in drafts if isinstance(source, Syllabus)],
    )
    return zlib.compress(msgspec.msgpack.encode(wire), 1)


def decode(data: bytes) -> Entry:
    wire = msgspec.msgpack.decode(zlib.decompress(data), type=_Wire)
    pairs: list[tuple[Source, Sequence[bytes]]] = [*(wire.statements or ()), *wire.sentences, *wire.trained]
    drafts = None if wire.statements is None else dict(pairs)
    return Entry(wire.id, [_change(kind, fields) for kind, fields in wire.changes], drafts)
