"""Writes entities, with the labels that their facts need, as a file to import."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from kpstore.formats.rows import Pending, Triple
from kpstore.formats.wikidata_json import FETCHED, wikidata_rows
from kpstore.importing import ImportFile
from kpstore.records import PROPERTY, QID
from kpstore.tables import key
from kpstore.view import View
from kpstore.wikidata_labels import COMMON_UNITS, NO_UNIT
from service.wikidata.api import NAMES, Entity, WikidataApi

Held = Literal["facts", "names", "links"]  # the most that a store has of an entity
MAX_HELD_IDS = 200  # in one request


def is_wikidata_id(text: str) -> bool:
    return len(text) < 20 and bool(QID.fullmatch(text) or PROPERTY.fullmatch(text))


def held_of(view: View, ids: Iterable[str]) -> dict[str, Held]:
    held: dict[str, Held] = {}
    for entity in filter(is_wikidata_id, ids):
        header = view.header(key(entity))
        if header and header.facts:
            held[entity] = "facts"
        elif header and header.label != entity:
            held[entity] = "names"
        elif header or view.degree(key(entity)) or view.has_rows(view.tables.uses, key(entity)):
            held[entity] = "links"
    return held


def _referred_to(reply: Entity, identifiers: bool) -> Iterator[str]:
    for row in wikidata_rows(reply, "", 0, identifiers):
        if isinstance(row, Triple) and (row.object or row.object_id):
            yield from filter(None, [row.relation, row.object_id])
        elif isinstance(row, Pending):
            yield from [row.relation] + [row.hint] * (row.hint not in (*COMMON_UNITS, NO_UNIT))


@contextmanager
def fetched_file(
    api: WikidataApi,
    entities: Iterable[tuple[str, Entity]],
    identifiers: bool,
    unnamed: Callable[[list[str]], list[str]] = list,
) -> Iterator[tuple[ImportFile, dict[str, str | None]]]:
    """-> the file, and for each id that was asked the one that it has now, or None

    `unnamed` may strike out the ids whose labels are known already.
    """
    with TemporaryDirectory(prefix="kpserve-wikidata-") as folder:
        path, found, referred = Path(folder) / "entities", dict[str, str | None](), set[str]()
        with path.open("w") as file:
            for asked, entity in entities:
                reply = {FETCHED: True, "entities": {asked: entity}}
                old = entity.get("redirects", {}).get("from", asked)
                found[old] = None if "missing" in entity else entity.get("id")
                referred.update(_referred_to(reply, identifiers))
                print(json.dumps(reply), file=file)
            for asked, entity in api.entities(unnamed(sorted(referred - {*found, *found.values()})), NAMES):
                print(json.dumps({FETCHED: True, "entities": {asked: entity}}), file=file)
        yield ImportFile("Wikidata", path), found
