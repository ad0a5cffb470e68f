"""Where a KP's relations lead. A slot's key names the linked entity, so no stored fact is read."""

import re
from collections.abc import Sequence
from functools import cache

from kpstore import tables
from kpstore.names import NameKind, fold_name
from kpstore.tables import Side
from kpstore.view import Group, View
from models.reasoning.parser import Hop
from models.text import relation_words
from service.kinds.drafted import VALUES_READ

_AREA = r"(country|continent|state|province|region|county|district|island|city|town|village)"
_AREA_NAMED = re.compile(rf"^(?:the|a) {_AREA}\b|\b(?:what|which) {_AREA}\b", re.IGNORECASE)
_AREA_OF = re.compile(rf"the {_AREA} of (?:the )?_", re.IGNORECASE)


def relation_name(view: View, group: Group) -> str:
    if group.side not in (Side.OWN, Side.INCOMING):
        return ""
    header = view.header(group.key)
    return relation_words(header.label if header else group.key[:-1].decode(errors="ignore"))


def is_link(group: Group) -> bool:
    return group.side is Side.INCOMING or (group.side is Side.OWN and any(map(tables.linked, group.items)))


def area_named(hop: Hop) -> str | None:
    """The kind of place that a hop asks for, as in "the country where _ was born"."""
    match = _AREA_NAMED.search(hop.before.strip())
    return (match[1] or match[2]).lower() if match else None


def only_names(view: View, hop: Hop, entity: bytes) -> bool:
    """Whether the hop is like "the city of Paris", and not like "the country of Paris"."""
    if not (match := _AREA_OF.fullmatch(hop.about("_").strip())):
        return False
    return not any(relation_name(view, own).startswith(match[1].lower()) for own in view.kp(entity, 1, [Side.OWN]))


def entity_called(view: View, text: str) -> bytes | None:
    """A value that is plain text leads on if it is the label or the id of exactly one entity."""
    name = fold_name(text)
    bearers = [entity for entity, kind in view.named(name) if kind in (NameKind.LABEL, NameKind.ID)] if name else []
    return bearers[0] if len(bearers) == 1 and not view.was_a_name(name) else None


class Links:
    """The store as a `Neighbourhood`, for one question."""

    def __init__(self, view: View, uploads: bool) -> None:
        self._view, self._uploads = view, uploads
        self.relations = cache(self._kp)
        self.areas: Sequence[str | None] = ()  # of each hop of the reading at hand

    def _kp(self, entity: bytes) -> list[Group]:
        return (self._view.uploaded(entity) if self._uploads else []) or self._view.kp(entity, VALUES_READ)

    def is_inverse(self, relation: Group) -> bool:
        return relation.side is Side.INCOMING

    def target(self, group: Group, item: bytes) -> bytes | None:
        if group.side is not Side.OWN:
            return item if group.side is Side.INCOMING else None
        return tables.linked(item) or entity_called(self._view, item[1:].decode(errors="ignore"))

    def _called(self, entity: bytes | None, name: str) -> Group | None:
        own = (group for group in (self.relations(entity) if entity else ()) if group.side is Side.OWN)
        return next((group for group in own if re.fullmatch(name, relation_name(self._view, group))), None)

    def wider(self, group: Group, target: bytes | None, area: str | None) -> list[tuple[bytes, Group]]:
        """A birthplace is a town, so "the country where" takes one step more, and "the continent where" two."""
        if area is None or target is None or area in relation_name(self._view, group).split():
            return []
        if direct := self._called(target, area):
            return [] if tables.link(target) in direct.items else [(target, direct)]
        if area == "continent" and (within := self._called(target, r"country( of \w+)?")):
            country = self.target(within, within.items[0])
            if country and (beyond := self._called(country, area)):
                return [(target, within), (country, beyond)]
        return []

    def targets(self, entity: bytes, relation: Group, hop: int) -> list[bytes]:
        found = []
        for item in relation.items:
            target = self.target(relation, item)
            for _, group in self.wider(relation, target, self.areas[hop]):
                target = self.target(group, group.items[0])
            found.append(target)
        return [target for target in found if target]
