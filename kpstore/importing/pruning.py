"""Removes what a source had, and has no longer. What another source or a user gave stays."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set

import msgspec

from kpstore.changes import Delete
from kpstore.formats.wikidata_terms import WIKIDATA
from kpstore.importing.options import ImportOptions
from kpstore.importing.resolving import ITEMS_A_VIEW, Read, with_views
from kpstore.importing.staging import Staging
from kpstore.importing.steps import Step, shown, update
from kpstore.records import FactPattern
from kpstore.tables import key, parts, scan
from kpstore.view import View

ASK_ABOVE = 0.1
DESCRIPTION, SENTENCES = "@description", "@sentences"  # among a source's relations, these stand for the fields
ADOPTED = "@adopted"  # and this says that the entity was there before any source, so it is never deleted


def retire(
    view: View,
    staging: Staging,
    entity_id: str,
    relations: Set[str],
    claims: Mapping[str, Sequence[str] | None],
    may_delete: bool,
) -> list[Step]:
    """Takes relations from an entity, and deletes it if it may and nothing else is left."""
    entity, report = key(entity_id), staging.report
    if not (header := view.header(entity)):
        return []
    facts = [fact for fact in view.fact_tuples(entity) if fact[0] in relations]
    has_sentences = view.has_rows(view.tables.sentences, entity)
    fields: dict[str, object] = {"description": ""} if header.description and DESCRIPTION in relations else {}
    fields |= {"sentences": []} if has_sentences and SENTENCES in relations else {}
    is_emptied = len(facts) == header.facts and len(fields) == bool(header.description) + has_sentences
    if view.has_upload(entity) and (facts or fields or may_delete):
        report.keep_back(entity_id)
        return []
    report.changed.removed += len(facts)
    if may_delete and is_emptied:
        report.changed.deleted += 1
        report.example(entity_id, None, [header.label], [])
        return [Step([Delete(entity_id, imported=True)], 1 + len(facts) + view.degree(entity))]
    lost = sorted({fact[0] for fact in facts})
    for relation in lost:
        if report.wants_example(is_loss=True):
            values = [shown(view, staging, fact[1:]) for fact in facts if fact[0] == relation]
            report.example(entity_id, view.relation_label(relation), values, [])
    if facts or fields:
        staging.count_change(entity_id, is_new=False)
    remove = [FactPattern(relation=relation) for relation in lost]
    return [Step([update(entity_id, claims, remove=remove, **fields)], 1 + len(facts))]


class Pruning:
    """Takes stock before anything is written, so that a wrong file's new rows cannot hide how much would go."""

    def __init__(self, staging: Staging, read: Read, options: ImportOptions) -> None:
        self._staging, self._read, self._source = staging, read, options.source or ""
        self._sql, self._had, self._lost = staging.database.execute, Counter[str](), Counter[str]()
        self._ids, self._is_dry_run = None if options.ids is None else set(options.ids), options.dry_run
        self._sql("CREATE TABLE dropped (id TEXT PRIMARY KEY, relations, is_gone) WITHOUT ROWID")
        self._sql("CREATE TABLE linked (id TEXT PRIMARY KEY) WITHOUT ROWID")
        self._sql("INSERT OR IGNORE INTO linked SELECT object_id FROM facts WHERE object_id NOT NULL")
        for row in with_views(read, self._claimed(), self._dropped):
            self._sql("INSERT INTO dropped VALUES (?, ?, ?)", row)
        if not self._had:
            staging.report.notice(f"Nothing to prune: this is the first import of the source {self._source!r}")
        if self._lost.total() and not options.yes:
            staging.report.prune_held = self._doubt()

    def _claimed(self) -> Iterator[bytes]:
        after = b""
        while True:
            with self._read() as view:
                entities = view.claimed_entities(after, 10 * ITEMS_A_VIEW)
            if not entities:
                return
            yield from entities
            after = entities[-1]

    def _dropped(self, view: View, entity: bytes) -> list[tuple[str, bytes, bool]]:
        header, claimed = view.header(entity), view.claims(entity).get(self._source)
        if not header or claimed is None:
            return []
        prose = self._sql("SELECT description, sentences FROM entities WHERE id = ?", (header.id,)).fetchone()
        held = self._staging.relations(header.id) | {
            name for name, given in zip((DESCRIPTION, SENTENCES), prose or (), strict=False) if given is not None
        }
        dropped = set(claimed).difference([ADOPTED], held, self._staging.respelled(view, held, set(claimed)).values())
        sizes = Counter(fact[0] for fact in view.fact_tuples(entity))
        self._had.update(entities=1, facts=sum(sizes[relation] for relation in claimed))
        # An entity that the files still point at keeps its name.
        is_gone = not prose and not self._staging.one("SELECT 1 FROM linked WHERE id = ?", header.id)
        if not (dropped or is_gone) or self._staging.incomplete(header.id) or self._is_filtered(header.id):
            return []
        prose_lost = len(dropped & {DESCRIPTION, SENTENCES})
        self._had.update(facts=prose_lost)
        self._lost.update(entities=int(is_gone), facts=prose_lost + sum(sizes[relation] for relation in dropped))
        return [(header.id, msgspec.json.encode(sorted(dropped)), is_gone)]

    def _is_filtered(self, entity: str) -> bool:
        is_unasked = self._ids is not None and entity not in self._ids
        return is_unasked or bool(self._staging.one("SELECT 1 FROM left_out WHERE id = ?", entity))

    def _doubt(self) -> str | None:
        had, lost = self._had, self._lost
        loss = (
            f"{lost['entities']:,} of {had['entities']:,} entities and {lost['facts']:,} of {had['facts']:,} facts "
            f"would go from the source {self._source!r}"
        )
        if self._staging.report.bad_row_count or self._staging.rows_missing:
            return f"{loss}, and some rows could not be read"
        return f"{loss}, which is above {ASK_ABOVE:.0%}" if any(lost[k] > ASK_ABOVE * had[k] for k in had) else None

    def steps(self) -> Iterator[Step]:
        if not self._staging.report.prune_held:
            yield from with_views(self._read, self._sql("SELECT * FROM dropped"), self._prune)

    def _prune(self, view: View, row: tuple[str, bytes, bool]) -> list[Step]:
        entity, dropped, is_gone = row[0], set(msgspec.json.decode(row[1])), row[2]
        claims = view.claims(key(entity))
        kept = [relation for relation in claims.get(self._source, ()) if relation not in dropped]
        is_ours = claims.keys() <= {self._source, WIKIDATA} and ADOPTED not in kept
        may_delete = is_gone and is_ours and not self._stays_linked(view, entity)
        relations = self._going(view, entity, dropped)
        return retire(view, self._staging, entity, relations, {self._source: None if is_gone else kept}, may_delete)

    def _going(self, view: View, entity: str, dropped: set[str]) -> set[str]:
        return dropped.difference(*(held for name, held in view.claims(key(entity)).items() if name != self._source))

    def _stays_linked(self, view: View, entity: str) -> bool:
        """Whether a fact that outlasts this import points at it."""
        for pointing, _ in scan(view.txn, view.tables.incoming, key(entity)):
            relation, subject = parts(pointing)
            if not (owner := view.header(subject)) or view.has_upload(subject):
                return True
            dropped = self._staging.one("SELECT relations FROM dropped WHERE id = ?", owner.id)
            going = self._going(view, owner.id, set(msgspec.json.decode(dropped or b"[]")))
            if self._is_dry_run:  # otherwise these are replaced by now
                going |= self._staging.relations(owner.id)
            if relation not in map(key, going):
                return True
        return False
