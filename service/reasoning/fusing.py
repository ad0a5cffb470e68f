"""Gives entities KPs that are fused from outside embeddings, and stores them as uploads."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from kpstore import tables
from kpstore.changes import Upload
from kpstore.errors import BadFile
from kpstore.tables import Header, Side, key
from kpstore.view import View
from models import slots
from models.reasoning.fusion import STEPS, Fusion, Taught
from service.errors import CommandError
from service.kinds.drafted import VALUES_READ
from service.memory import Memory
from service.reasoning.embeddings import read_embeddings, vector_of
from service.reasoning.links import entity_called

FEWEST_TEACHERS, MOST_TEACHERS = 10, 50_000
MOST_RELATIONS, MOST_VALUES = 100, 1000  # the commonest ones; values are counted for each relation
WRITTEN_AT_ONCE = 500
WIKIPEDIA2VEC = "ENTITY/"


class RelationReport(BaseModel):
    relation: str
    checked: int
    answered: int
    right: int


class FusionReport(BaseModel):
    vectors: int
    matched: int
    teachers: int = 0
    fused: int = 0
    kept: int = 0  # entities that hold knowledge of their own, and are left as they are
    relations: list[RelationReport] = []


class _Relation(NamedTuple):
    label: str
    drafts: list[bytes]  # of each value
    taught: Taught


def _entity_named(view: View, name: str) -> tuple[int, Header] | None:
    """-> how the name fits, where less is better, and the entity"""
    bare = name.strip("<>").rpartition("/")[2] if "://" in name else name
    if header := view.header(key(name)) or view.header(key(bare)):
        return 0, header
    header = view.header(entity) if (entity := entity_called(view, bare.removeprefix(WIKIPEDIA2VEC))) else None
    return (1 if name.startswith(WIKIPEDIA2VEC) else 2, header) if header else None


def _matched(view: View, path: Path) -> tuple[int, dict[str, np.ndarray]]:
    """-> the number of rows, and the vectors of the store's entities"""
    found: list[dict[str, np.ndarray]] = [{}, {}, {}]
    count, has_word_rows = 0, False
    for count, row in enumerate(read_embeddings(path), 1):  # noqa: B007
        has_word_rows |= row.name.startswith(WIKIPEDIA2VEC)
        if named := _entity_named(view, row.name):
            fit, header = named
            vector = vector_of(row)
            if not np.array_equal(found[fit].setdefault(header.id, vector), vector) and fit == 0:
                raise BadFile(f"{row.place}: {header.id!r} has a second, different vector.")
    return count, ({} if has_word_rows else found[2]) | found[1] | found[0]


def _relations(view: View, ids: Sequence[str], teachers: Sequence[int]) -> list[_Relation]:
    row_of = {key(entity): row for row, entity in enumerate(ids)}
    facts: dict[bytes, list[tuple[int, bytes]]] = defaultdict(list)
    drafts: dict[tuple[bytes, bytes], bytes] = {}
    for row in teachers:
        for group in view.kp(key(ids[row]), VALUES_READ, [Side.OWN]):
            for item, draft in zip(group.items, group.drafts, strict=True):
                facts[group.key].append((row, item))
                drafts.setdefault((group.key, item), draft)
    relations = []
    for relation, own in sorted(facts.items(), key=lambda entry: -len(entry[1]))[:MOST_RELATIONS]:
        items = {item: at for at, (item, _) in enumerate(Counter(item for _, item in own).most_common(MOST_VALUES))}
        spelled = [drafts[relation, item] for item in items]
        taught = Taught(
            np.stack([slots.values_of(draft).mean(0) for draft in spelled]),
            np.array([row_of.get(tables.linked(item) or b"", -1) for item in items]),
            [(row, items.get(item, -1)) for row, item in own],
        )
        relations.append(_Relation(view.label(relation) or relation[:-1].decode(errors="ignore"), spelled, taught))
    return relations


def _knows_nothing(view: View, entity: bytes) -> bool:
    """An upload would hide its slots, those of facts that point at it too, and bar edits."""
    return not view.kp(entity, 1, [Side.OWN, Side.INCOMING, Side.SENTENCE, Side.UPLOADED], most=1)


def fuse(
    memory: Memory, path: Path, steps: int | None = None, overwrite: bool = False, dry_run: bool = False
) -> FusionReport:
    if memory.pack.manifest.kind != "drafted":
        raise CommandError(f"Fusing needs a drafted pack, and this store has {memory.pack.manifest.name}.")
    with memory.store.read() as view:
        count, vectors = _matched(view, path)
        if not vectors:
            raise BadFile(
                f"None of the {count:,} names in {path.name} is the id or the label of an entity in the store."
            )
        ids = list(vectors)
        teachers = [row for row, entity in enumerate(ids) if view.kp(key(entity), 1, [Side.OWN], most=1)]
        if len(teachers) < FEWEST_TEACHERS:
            raise CommandError(
                f"Fusing learns from entities that have both a vector and facts. It needs {FEWEST_TEACHERS}, "
                f"and there are {len(teachers)}."
            )
        teachers = Random(0).sample(teachers, min(len(teachers), MOST_TEACHERS))
        relations = _relations(view, ids, teachers)
        pupils = [row for row, entity in enumerate(ids) if overwrite or _knows_nothing(view, key(entity))]
    fusion = Fusion(np.stack(list(vectors.values())), [relation.taught for relation in relations], steps or STEPS)
    report = FusionReport(vectors=count, matched=len(ids), teachers=len(teachers), kept=len(ids) - len(pupils))
    report.relations = [
        RelationReport(relation=relation.label, checked=checked.asked, answered=checked.given, right=checked.right)
        for relation, checked in zip(relations, fusion.checked, strict=True)
        if checked.given
    ]
    for start in range(0, len(pupils), WRITTEN_AT_ONCE):
        rows, uploads = pupils[start : start + WRITTEN_AT_ONCE], []
        with memory.store.read() as view:
            for row, values in zip(rows, fusion.values(rows), strict=True):
                described = [group.drafts for group in view.kp(key(ids[row]), sides=[Side.DESCRIPTION])]
                groups = [[relations[relation].drafts[value]] for relation, value in values]
                uploads += [Upload(ids[row], groups + described)] if groups else []
        report.fused += len(uploads)
        if uploads and not dry_run:
            memory.writes.submit(uploads).result()
    return report
