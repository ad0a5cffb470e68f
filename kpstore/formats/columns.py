"""Finds a table's header, and decides what each column is."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from statistics import mode
from typing import NamedTuple

from kpstore.formats.options import MAX_COLUMNS, ColumnMapping, ColumnReading, Role
from kpstore.formats.wikidata_terms import entity_in
from kpstore.records import MAX_NAME

EXAMPLE_LENGTH = 80
FACT_ROLES = ("text", "list", "link", "links", "object_id")

# Each role's usual headers, the surest first.
_TRIPLE: dict[Role, tuple[str, ...]] = {
    "subject": ("subject", "subject id", "head", "s", "entity", "item", "source"),
    "relation": ("relation", "property", "predicate", "attribute", "relationship", "prop", "p"),
    "object": ("object", "value", "tail", "o", "target"),
    "object_id": ("object id",),
}
_ENTITY: dict[Role, tuple[str, ...]] = {
    "id": ("id", "qid", "entity id", "identifier", "sku"),
    "label": ("label", "name", "full name", "display name"),
    "aliases": ("aliases", "alias", "also known as", "synonyms"),
    "description": ("description",),
}
KEY_HEADERS = frozenset(_ENTITY["id"] + _ENTITY["label"])
_SPARQL: dict[Role, str] = {"label": " label", "aliases": " alt label", "description": " description"}
_PARTS_OF_NAMES = ("first", "last", "middle", "given", "family")


class Cells(NamedTuple):
    line: int
    cells: list[str]
    fault: str | None = None


def clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\u00a0", " ").strip().strip("\0\ufeff\u200b").strip()


def plain(header: str) -> str:
    """`?itemLabel`, `Item_Label` and `item label` are one header."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_?]", " ", header[:MAX_NAME]).casefold().split())


def labelled(names: list[str], at: int) -> int | None:
    """The column whose values this one names, as SPARQL's `xLabel` does for `x`."""
    stem = names[at].removesuffix("label").strip()
    return names.index(stem) if stem and stem != names[at] and stem in names else None


def _find(names: list[str], usual: Mapping[Role, Sequence[str]]) -> dict[Role, int]:
    found = {role: next((name for name in options if name in names), None) for role, options in usual.items()}
    return {role: names.index(name) for role, name in found.items() if name}


def _guess_entity(names: list[str], first_value: str) -> dict[Role, int]:
    found = _find(names, _ENTITY)
    first = next((at for at, name in enumerate(names) if name), 0)
    if "id" not in found:
        pairs = (stem for at in range(len(names)) if (stem := labelled(names, at)) is not None)
        stem = min(pairs, default=first if entity_in(first_value) else None)
        if stem is not None and (stem == first or "label" not in found):
            usual = {role: (names[stem] + end, names[stem] + end.replace(" ", "")) for role, end in _SPARQL.items()}
            found["id"] = stem
            return found | _find(names, usual)
    thing, _, ending = names[first].rpartition(" ")
    # The first column says what the rows are about.
    if thing not in ("", *_PARTS_OF_NAMES) and ending in ("id", "name") and "id" not in found:
        own = _find(names, {"id": [f"{thing} id"], "label": [f"{thing} name", f"{thing} title"]})
        if not ("label" in found and "label" in own):  # or else that thing is another than the one with the `name`
            found |= own
    if "label" not in found:  # `title`, or `product name`, but only where a name would stand
        at = first + 1 if found.get("id") == first and first + 1 < len(names) else first
        stem_name, _, last = names[at].rpartition(" ")
        if last in ("name", "label", "title") and stem_name not in (*_PARTS_OF_NAMES, "job"):
            found["label"] = at
    return found


def roles_of(header: Sequence[str], first_value: str, mapping: ColumnMapping) -> list[Role]:
    names = list(map(plain, header))
    given = {plain(name): role for name, role in mapping.columns.items()}
    mapped = {at: given[name] for at, name in enumerate(names) if name in given}
    found = _find(names, _TRIPLE) | {role: at for at, role in mapped.items() if role in _TRIPLE}
    has_parts = {"subject", "relation"} <= found.keys() and ({"object", "object_id"} & found.keys())
    is_named = {"id", "label"} & {*mapped.values(), *_find(names, _ENTITY)}
    is_triples = has_parts and (not is_named or names[found["subject"]] == "subject" or "subject" in mapped.values())
    if not is_triples:
        found = _guess_entity(names, first_value)
    roles: list[Role] = ["ignore" if is_triples or not name else "text" for name in names]
    for at in range(len(names)):
        # In an ordinary sheet, `size` beside `size label` is no link.
        if (stem := labelled(names, at)) is not None and (is_triples or header[at][-6:-5].isalnum()):
            roles[at] = "link_label"
            roles[stem] = "object_id" if roles[stem] == "text" else roles[stem]
    for role, at in found.items():
        if role not in mapped.values():
            roles[at] = role
    return [mapped.get(at, role) for at, role in enumerate(roles)]


def header_score(row: Cells, below: Sequence[Cells], mapping: ColumnMapping) -> tuple[int, int]:
    """-> how many of the columns that say what a row is about it has, and its width"""
    width = sum(map(bool, row.cells))
    if not 0 < width <= MAX_COLUMNS:
        return 0, width
    first_value = next((cell for later in below for cell in later.cells if cell), "")
    roles = roles_of(row.cells[:MAX_COLUMNS], first_value, mapping)
    return len({"id", "label", "subject", "relation"} & set(roles)), width


def best_header(opening: Sequence[Cells], mapping: ColumnMapping) -> tuple[tuple[int, int], int]:
    """-> the best row's score, which starts with 0 if it is no header, and its place"""
    best, widest = ((0, 0), 0), 0
    for at, row in enumerate(opening):
        known, width = header_score(row, opening[at + 1 :], mapping)
        if row.line == mapping.header:
            return (known, width), at
        if known == 1 and width <= widest:  # more likely data that happens to say "name"
            known = 0
        best, widest = max(best, ((known, width), at), key=lambda scored: scored[0]), max(widest, width)
    return best if best[0][0] or not opening else _likeliest(opening)


def _likeliest(opening: Sequence[Cells]) -> tuple[tuple[int, int], int]:
    """The row to show a user who must name the columns: the first of the fullest, among those of the usual length."""
    usual = mode([len(row.cells) for row in opening if sum(map(bool, row.cells)) > 1] or [len(opening[0].cells)])
    widths = [sum(map(bool, row.cells)) * (len(row.cells) == usual) for row in opening]
    return (0, max(widths)), widths.index(max(widths))


def describe_columns(header: Sequence[str], below: Sequence[Cells], mapping: ColumnMapping) -> list[ColumnReading]:
    examples = [next((row.cells[at] for row in below if any(row.cells[at : at + 1])), "") for at in range(len(header))]
    roles = roles_of(header, next(filter(None, examples), ""), mapping)
    renamed = {plain(name): relation for name, relation in mapping.relations.items()}
    columns = []
    for name, role, example in zip(header, roles, examples, strict=True):
        relation = renamed.get(plain(name)) or re.sub(r"(?<=[a-z])Label$", "", " ".join(name.lstrip("?").split()))
        # A key such as a SKU is also something to ask for.
        is_key = role == "id" and "label" in roles and plain(name) not in ("id", "qid") and "://" not in example
        columns.append(
            ColumnReading(
                name=name,
                role=role,
                relation=relation if "subject" not in roles and (role in FACT_ROLES or is_key) else None,
                example=example[:EXAMPLE_LENGTH].encode(errors="replace").decode() or None,
            )
        )
    return columns
