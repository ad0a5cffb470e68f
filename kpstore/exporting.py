"""Writes a store's records as JSON Lines that import back to an equal store."""

from collections.abc import Callable, Iterator
from itertools import islice

import msgspec

from kpstore import tables
from kpstore.records import MAX_ALIASES, MAX_SENTENCES
from kpstore.tables import Header, key, scan
from kpstore.view import View

ENTITIES = "entities.jsonl.gz"
FACTS_A_LINE = 200  # even of the longest values, so many fit a line that imports accept
VectorsOf = Callable[[View, bytes], bytes]


def _records(view: View, header: Header, vectors_of: VectorsOf) -> Iterator[dict[str, object]]:
    """A large entity takes several lines."""
    entity = key(header.id)
    facts = ({name: text for name, text in msgspec.structs.asdict(f).items() if text} for f in view.facts(entity))
    lists = {
        "aliases": (iter(header.aliases), MAX_ALIASES),
        "facts": (facts, FACTS_A_LINE),
        "sentences": ((row.text for row in view.sentences(entity)), MAX_SENTENCES),
    }
    record: dict[str, object] = {
        "label": header.label,
        "description": header.description,
        "sources": view.claims(entity),
    }
    while True:
        record |= {name: list(islice(items, most)) for name, (items, most) in lists.items()}
        if not (record := {name: value for name, value in record.items() if value}):
            break
        yield {"id": header.id, **record}
        record = {}
    if view.has_upload(entity):
        yield {"id": header.id, "vectors": vectors_of(view, entity)}


def export_lines(view: View, vectors_of: VectorsOf) -> Iterator[bytes]:
    for header in view.headers():
        yield from (msgspec.json.encode(record) + b"\n" for record in _records(view, header, vectors_of))
    for _, row in scan(view.txn, view.tables.redirects, b""):
        old, new = tables.decode_pair(row)
        yield msgspec.json.encode({"id": old, "same_as": new}) + b"\n"
