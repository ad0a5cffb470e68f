"""Foresees the slots that a chunk will need, so that they are drafted while earlier chunks are being written.

It is only a guess: the transaction decides, and asks for whatever was missed.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from kpstore.changes import Change, Source, Statement, Update
from kpstore.slot_sync import INCOMING_SLOTS
from kpstore.tables import FactRow, Side, key, scan, value_key
from kpstore.view import View

GROUPS_REMEMBERED = 50_000


class Forecast:
    def __init__(self) -> None:
        # The subjects that have slots under an object's relation, including those of chunks that are on their way.
        self._incoming: dict[bytes, list[bytes]] = {}

    def __call__(self, view: View, chunk: Sequence[Change]) -> list[Source]:
        if len(self._incoming) > GROUPS_REMEMBERED:
            self._incoming.clear()
        label_of = cache(view.relation_label)
        updates = (change for change in chunk if isinstance(change, Update))
        return list(dict.fromkeys(source for change in updates for source in self._needs(view, change, label_of)))

    def _needs(self, view: View, change: Update, label_of: Callable[[str], str]) -> Iterator[Statement]:
        edit, entity = change.edit, key(change.id)
        if not (edit.set or edit.add or edit.description) or not (header := view.header(entity)):
            return
        if edit.description:
            yield Statement("description", edit.description)
        if not (header.facts or header.description):
            yield Statement("name", header.label)
        name = view.label(entity)
        for fact in edit.set + edit.add:
            row, relation = FactRow(fact.relation, fact.object, fact.object_id), key(fact.relation)
            if header.facts and view.fact(entity + relation + value_key(row.object, row.object_id)):
                continue
            if text := view.spell(row):
                yield Statement(label_of(row.relation), text)
            if name and row.object_id and self._takes_a_place(view, key(row.object_id), relation, entity):
                yield Statement(label_of(row.relation), name, inverse=True)

    def _takes_a_place(self, view: View, target: bytes, relation: bytes, subject: bytes) -> bool:
        group = target + Side.INCOMING + relation
        if group not in self._incoming:
            if not view.header(target):
                return False
            self._incoming[group] = [first for first, _ in scan(view.txn, view.tables.slots, group)]
        self._incoming[group] = sorted([*self._incoming[group], subject])[:INCOMING_SLOTS]
        return subject in self._incoming[group]
