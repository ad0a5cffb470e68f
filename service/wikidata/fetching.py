"""Writes entities, with the labels that their facts need, as a file to import."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from kpstore.formats.rows import Pending, Triple
from kpstore.formats.wikidata_json import FETCHED, wikidata_rows
from kpstore.formats.wikidata_terms import ITS_FACTS, WIKIDATA
from kpstore.importing import ImportFile
from kpstore.records import PROPERTY, QID
from kpstore.tables import key, scan
from kpstore.view import View
from kpstore.wikidata_labels import COMMON_UNITS, NO_UNIT
from service.wikidata.api import NAMES, Entity, WikidataApi

# The most that a store has of Wikidata's entity, or "own" if it uses the id for something else.
Held = Literal["facts", "names", "links", "own"]
MAX_HELD_IDS = 200  # in one request


def is_wikidata_id(text: str) -> bool:
    return len(text) < 20 and bool(QID.fullmatch(text) or PROPERTY.fullmatch(text))


def _has_a_property(view: View, table: object, entity: bytes) -> bool:
    """Among the relations of its facts, or of those that point at it."""
    rows = scan(view.txn, table, entity + b"P")
    return any(rest.partition(b"\0")[0].isdigit() for rest, _ in rows)


def _held(view: View, entity_id: str) -> Held | None:
    entity, tables = key(entity_id), view.tables
    header, given = view.header(entity), view.claims(entity).get(WIKIDATA)
    if ITS_FACTS in (given or ()) or _has_a_property(view, tables.facts, entity):
        return "facts"
    is_relation = view.has_rows(tables.uses, entity)
    if not header or header.label == entity_id:
        return "links" if header or is_relation or view.degree(entity) else None
    is_referred_to = not header.facts and (is_relation or _has_a_property(view, tables.incoming, entity))
    return "names" if given is not None or is_referred_to else "own"


def held_of(view: View, ids: Iterable[str]) -> dict[str, Held]:
    return {entity: held for entity in filter(is_wikidata_id, ids) if (held := _held(view, entity))}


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
