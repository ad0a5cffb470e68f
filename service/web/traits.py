"""What an entity's facts say that it is, under the usual names of those relations."""

from collections.abc import Iterable
from itertools import islice

from kpstore.tables import decode_fact, key, scan
from kpstore.view import View

TYPE = ("P31", "instance of", "type", "kind", "category", "class")
GENDER = ("P21", "sex or gender", "gender", "sex")
VALUES_READ = 4


def relations_in_use(view: View, names: Iterable[str]) -> list[bytes]:
    """The keys of those relations that some fact has, in any usual case."""
    spellings = (case(name) for name in names for case in (str, str.lower, str.capitalize, str.title, str.upper))
    return [relation for relation in dict.fromkeys(map(key, spellings)) if view.has_rows(view.tables.uses, relation)]


def values_of(view: View, entity: bytes, relations: Iterable[bytes]) -> list[str]:
    """The first few values of the first of the relations that the entity has."""
    for relation in relations:
        rows = islice(scan(view.txn, view.tables.facts, entity + relation), VALUES_READ)
        if values := [text for _, row in rows if (text := view.spell(decode_fact(row)))]:
            return values
    return []
