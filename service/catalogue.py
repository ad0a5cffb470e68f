"""Shows stored entities: one whole, or a page of them."""

import base64
from collections.abc import Iterator
from itertools import islice

from kpstore.errors import NotFound, Rejected
from kpstore.names import LONGEST_KEY, fold_name, name_rows
from kpstore.records import Fact
from kpstore.tables import Header, key
from kpstore.view import View
from service.kinds import Kind
from service.schemas import EntityPage, EntitySummary, StoredEntity

_LONGEST_CURSOR = 500


def stored_entity(view: View, entity_id: str, kind: Kind) -> StoredEntity:
    entity = key(entity_id)
    if not (header := view.header(entity)):
        raise NotFound(entity_id)
    facts = [Fact(relation=row.relation, object=row.object, object_id=row.object_id) for row in view.facts(entity)]
    ids = dict.fromkeys(text for fact in facts for text in (fact.relation, fact.object_id) if text)
    return StoredEntity(
        **_summary(header).model_dump(),
        aliases=header.aliases,
        facts=facts,
        sentences=[row.text for row in view.sentences(entity)],
        labels={text: label for text in ids if (label := view.label(key(text)))},
        kp=kind.shape(view, entity),
    )


def _summary(header: Header) -> EntitySummary:
    return EntitySummary(id=header.id, version=header.version, label=header.label, description=header.description)


def _named_so(view: View, beginning: str, after: bytes) -> Iterator[tuple[bytes, Header]]:
    """Each entity once, at the first of its names that begins so."""
    prefix, seen = beginning.encode()[:LONGEST_KEY], set()
    for row, _, (entity, _) in view.names_from(beginning, after):
        if entity not in seen and (header := view.header(entity)):
            seen.add(entity)
            if row == min((own for own in name_rows(header) if own.startswith(prefix)), default=row):
                yield row, header


def entity_page(view: View, cursor: str | None, limit: int, query: str | None) -> EntityPage:
    try:
        after = base64.b64decode(cursor or "", b"-_", validate=True)[:_LONGEST_CURSOR]
    except ValueError:
        raise Rejected("This is not a `next_cursor` that the server gave.", "cursor") from None
    rows: Iterator[tuple[bytes, Header]] = ((key(header.id), header) for header in view.headers(after))
    if query and query.strip():
        rows = _named_so(view, name, after) if (name := fold_name(query)) else iter([])
    page = list(islice(rows, limit + 1))
    more = base64.urlsafe_b64encode(page[limit - 1][0]).decode() if len(page) > limit else None
    return EntityPage(entities=[_summary(header) for _, header in page[:limit]], next_cursor=more)
