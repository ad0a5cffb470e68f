"""Carries changes out on the tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kpstore import tables
from kpstore.changes import (
    Applied,
    Change,
    Delete,
    Drafts,
    LogPosition,
    Redraft,
    SpanFinder,
    Undrafted,
    Update,
    Upload,
    erases,
)
from kpstore.errors import HasUploadedVectors, NotFound, VersionConflict
from kpstore.names import FULL_NAMES, NameKind, name_rows, words
from kpstore.records import Edit, Fact, FactPattern
from kpstore.slot_sync import EVERYTHING, SlotSync
from kpstore.tables import FactRow, Header, SentenceRow, Side, SlotRow, key, scan
from kpstore.view import View

REDRAFT_AT_ONCE = 32  # of the slots that spell a changed name; the queue takes the rest


class Transaction:
    def __init__(self, view: View, writer: str, find_spans: SpanFinder, trains: bool) -> None:
        self.view, self.txn, self.tables = view, view.txn, view.tables
        self.slots, self.find_spans = SlotSync(view, writer, trains), find_spans
        self.sequence = view.sequence
        self._edits = 0  # rows of records written so far, to tell a change that changes nothing

    def run(self, changes: Sequence[Change], drafts: Drafts, position: LogPosition | None) -> list[Applied]:
        applied = [self._apply(change)._replace(position=self.sequence) for change in changes]
        self.slots.settle(drafts)
        edited = [key(c.id) for c in changes if isinstance(c, Delete | Update) and not c.imported]
        self.slots.settle_training(drafts, edited, erases(changes))
        if self.slots.undrafted:
            raise Undrafted(list(self.slots.undrafted))
        for entity in self.slots.rewritten:
            self._log(entity)
        changed = self.sequence != self.view.sequence
        if changed:
            self._set(self.tables.meta, tables.SEQUENCE, tables.number(self.sequence))
        if changed or position:  # a change from outside the log ends the store's membership
            self._set(self.tables.meta, tables.LOG_POSITION, tables.encode(position) if position else None)
        if position and erases(changes):
            self._set(self.tables.meta, tables.LAST_ERASURE, tables.number(position.entry))
        return applied

    def _apply(self, change: Change) -> Applied:
        if isinstance(change, Redraft):
            if change.everything:
                self.slots.queue(EVERYTHING)
            self.slots.take_untrained(change.rows)
            self.slots.work_off(change.rows)
            self.sequence += 1
            return Applied(self.sequence)
        header = self.view.header(key(change.id))
        if change.expect and not (
            header and (change.expect.versions is None or header.version in change.expect.versions)
        ):
            state = f"is at version {header.version}" if header else "does not exist"
            raise VersionConflict(f"The entity {change.id!r} {state}.", "If-Match")
        if isinstance(change, Update) and (header or change.create):
            return self._import(header, change) if change.imported else self._update(header, change)
        if isinstance(change, Delete) and change.erase:  # also one that is gone, whose bytes may linger
            self._set(self.tables.erased, tables.hashed(key(change.id)), b"")
            self._set(self.tables.meta, tables.HOLDS_ERASED, b"")
            self.slots.forget(key(change.id))
            self._forget_redirects(change.id)
            return self._delete(header or Header(change.id, ""), erase=True)
        if isinstance(change, Delete) and change.imported:
            return self._retire(header, change)
        if header is None:
            raise NotFound(change.id)
        if isinstance(change, Upload):
            return self._upload(header, change.groups)
        return self._delete(header, erase=False)

    def _retire(self, header: Header | None, change: Delete) -> Applied:
        entity, heir = key(change.id), change.merged_into
        if self.view.has_upload(entity) or (heir and (self.view.was_erased(heir) or self.view.was_erased(change.id))):
            return Applied(0)
        if heir:
            self.sequence += 1
            self._set(self.tables.redirects, entity, tables.encode((change.id, heir)))
            for pointing, _ in list(scan(self.txn, self.tables.incoming, entity)):
                relation, subject = tables.parts(pointing)
                fact, owner = self.view.fact(subject + relation + tables.link(entity)), self.view.header(subject)
                assert fact and owner
                owner.facts += self._write_fact(subject + relation + tables.link(entity), None)
                moved = FactRow(fact.relation, fact.object, heir)
                owner.facts += self._write_fact(subject + relation + tables.link(key(heir)), moved)
                self._save(owner)
        return self._delete(header, erase=False) if header else Applied(0)

    def _forget_redirects(self, entity_id: str) -> None:
        rows = scan(self.txn, self.tables.redirects, b"")
        for entity in [entity for entity, row in rows if entity_id in tables.decode_pair(row)]:
            self._set(self.tables.redirects, entity, None)

    def _upload(self, header: Header, groups: Sequence[Sequence[bytes]]) -> Applied:
        if self._set_uploaded(key(header.id), groups):
            self.sequence += 1
            self._save(header)
        return Applied(header.version)

    def _set_uploaded(self, entity: bytes, groups: Sequence[Sequence[bytes]]) -> bool:
        """-> whether anything changed"""
        prefix = entity + Side.UPLOADED
        stored = dict(scan(self.txn, self.tables.slots, prefix))
        wanted = {key(f"{at:06}"): tables.encode(SlotRow(b"", list(drafts))) for at, drafts in enumerate(groups)}
        for place in stored | wanted:
            self._set(self.tables.slots, prefix + place, wanted.get(place))
        return stored != wanted

    def _log(self, entity: bytes) -> None:
        now = tables.number(self.sequence)
        if earlier := self.txn.replace(entity, now, db=self.tables.touched):
            self.txn.delete(earlier + entity, db=self.tables.changes)
        self.txn.put(now + entity, b"", db=self.tables.changes)

    def _save(self, header: Header) -> None:
        header.version = self.sequence
        self.txn.put(key(header.id), tables.encode(header), db=self.tables.entities)
        self.slots.mark_header(key(header.id))
        self._log(key(header.id))

    def _import(self, old: Header | None, change: Update) -> Applied:
        any_erased = self.view.count(self.tables.erased)
        if any_erased and self.view.was_erased(change.id):
            return Applied(0)
        if change.claims:
            self.sequence += 1
            claims = {**self.view.claims(key(change.id)), **change.claims}
            claims = {source: relations for source, relations in sorted(claims.items()) if relations is not None}
            self._set(self.tables.sources, key(change.id), tables.encode(claims) if claims else None)
        if not any_erased:
            return self._update(old, change)

        def kept(facts: list[Fact]) -> list[Fact]:
            return [fact for fact in facts if not (fact.object_id and self.view.was_erased(fact.object_id))]

        edit = change.edit
        replaced = [FactPattern(relation=relation) for relation in {fact.relation for fact in edit.set}]
        edit = edit.model_copy(update={"remove": edit.remove + replaced, "set": kept(edit.set), "add": kept(edit.add)})
        return self._update(old, replace(change, edit=edit))

    def _update(self, old: Header | None, change: Update) -> Applied:
        entity, edit, edits = key(change.id), change.edit, self._edits
        base = old or Header(change.id, change.id)
        header = Header(
            change.id,
            edit.label or base.label,
            base.aliases if edit.aliases is None else edit.aliases,
            (edit.description or None) if "description" in edit.model_fields_set else base.description,
            base.version,
            base.facts,
        )
        renamed = header != old
        if renamed:
            self._rename(old, header)
        self._edit_facts(header, edit)
        if edit.sentences is not None:
            self._set_sentences(entity, edit.sentences)
        relearns = self._edits > edits or header.description != base.description
        if not (renamed or relearns):
            return Applied(header.version)
        if relearns and old and self.view.has_upload(entity):
            raise HasUploadedVectors(change.id)
        self.sequence += 1
        self._save(header)
        if old is None:
            self._set(self.tables.erased, tables.hashed(entity), None)
            self._set(self.tables.redirects, entity, None)
        if old is None or old.label != header.label:
            self._respell(entity, is_new=old is None)
        return Applied(header.version, created=old is None)

    def _rename(self, old: Header | None, new: Header | None) -> None:
        before, after = (name_rows(header) if header else set() for header in (old, new))
        for row in before - after:
            self.txn.delete(row, db=self.tables.names)
            name, rest = tables.parts(row)
            if not rest.startswith(NameKind.TAIL):
                self.txn.put(tables.hashed(name), b"", db=self.tables.retired)
        for row in after - before:
            self.txn.put(row, b"", db=self.tables.names)

    def _respell(self, entity: bytes, is_new: bool = False) -> None:
        # A new entity's own facts are marked already, so it needs the queue only if others refer to it.
        if not is_new or self.view.degree(entity) or self.view.has_rows(self.tables.uses, entity):
            self.slots.queue(entity)
            self.slots.work_off(REDRAFT_AT_ONCE, only=entity)

    def _edit_facts(self, header: Header, edit: Edit) -> None:
        entity = key(header.id)
        cleared = {key(fact.relation) for fact in edit.set}
        cleared.update(key(p.relation) for p in edit.remove if p.object is None and p.object_id is None)
        replaced = [b""] if edit.facts is not None else cleared
        wanted: dict[bytes, FactRow | None] = {place: None for r in replaced for place in self._places(entity, r)}
        wanted |= {
            place: row for place, row in self._rows(edit.facts or ()).items() if tables.parts(place)[0] not in cleared
        }
        wanted |= dict.fromkeys(self._matching(entity, edit.remove))
        wanted |= self._rows(edit.set + edit.add)
        for place, row in wanted.items():
            header.facts += self._write_fact(entity + place, row)

    def _places(self, entity: bytes, relation: bytes) -> list[bytes]:
        return [relation + rest for rest, _ in scan(self.txn, self.tables.facts, entity + relation)]

    @staticmethod
    def _rows(facts: Iterable[Fact]) -> dict[bytes, FactRow | None]:
        return {
            key(fact.relation) + tables.value_key(fact.object, fact.object_id): FactRow(
                fact.relation, fact.object, fact.object_id
            )
            for fact in facts
        }

    def _matching(self, entity: bytes, patterns: list[FactPattern]) -> Iterator[bytes]:
        """The places of the single values that the patterns name."""
        unmatched = defaultdict(set)
        for pattern in (p for p in patterns if p.object is not None or p.object_id is not None):
            place = key(pattern.relation) + tables.value_key(pattern.object, pattern.object_id)
            yield place
            if pattern.object_id is None and not self.view.fact(entity + place):
                unmatched[key(pattern.relation)].add(pattern.object)
        # A link can also be named by its text, which is all that an answer shows.
        for relation, texts in unmatched.items():
            for place in self._places(entity, relation + tables.link(b"")):
                if (row := self.view.fact(entity + place)) and texts & {row.object, self.view.spell(row)}:
                    yield place

    def _write_fact(self, fact_key: bytes, row: FactRow | None) -> int:
        """Writes or removes one fact with its index rows. -> the change in the number of facts"""
        stored = self.view.fact(fact_key)
        if stored == row:
            return 0
        self._edits += 1
        self.slots.mark_fact(fact_key)
        entity, relation, value = tables.parts(fact_key)
        target, growth = tables.linked(value), (row is not None) - (stored is not None)
        mark = None if row is None else b""
        self._set(self.tables.facts, fact_key, None if row is None else tables.encode(row))
        self._set(self.tables.uses, relation + entity + value, mark)
        if target:
            self._set(self.tables.incoming, target + relation + entity, mark)
            degree = self.view.degree(target) + growth
            self._set(self.tables.degrees, target, tables.number(degree) if degree else None)
        return growth

    def _set(self, table: object, row_key: bytes, value: bytes | None) -> None:
        if value is None:
            self.txn.delete(row_key, db=table)
        else:
            self.txn.put(row_key, value, db=table)

    def _set_sentences(self, entity: bytes, sentences: list[str]) -> None:
        wanted = {key(sentence): sentence for sentence in sentences}
        stored = {place for place, _ in scan(self.txn, self.tables.sentences, entity)}
        for place in stored.symmetric_difference(wanted):
            row = tables.encode(self._with_spans(wanted[place])) if place in wanted else None
            self._set(self.tables.sentences, entity + place, row)
            self.slots.mark_sentence(entity + place)
            self._edits += 1

    def _with_spans(self, sentence: str) -> SentenceRow:
        text_words = words(sentence)
        names = [
            (text_words[first].start, text_words[last - 1].end)
            for first, last, _, kind in self.view.name_runs(text_words)
            if kind in FULL_NAMES
        ]
        return SentenceRow(sentence, tuple(self.find_spans(sentence, names)))

    def _delete(self, header: Header, erase: bool) -> Applied:
        entity = key(header.id)
        self.sequence += 1
        self._edit_facts(header, Edit(facts=[]))
        self._set_sentences(entity, [])
        self._set_uploaded(entity, [])
        self._set(self.tables.sources, entity, None)
        for pointing, _ in list(scan(self.txn, self.tables.incoming, entity)):
            relation, subject = tables.parts(pointing)
            fact_key, owner = subject + relation + tables.link(entity), self.view.header(subject)
            fact = self.view.fact(fact_key)
            assert fact and owner
            if erase and self.view.has_upload(subject):  # those vectors would go on spelling the name
                raise HasUploadedVectors(owner.id)
            text = None if erase else self.view.spell(fact)
            if not (text or erase):  # a bare QID is no text, so the link stays and waits for a label
                self.slots.mark_fact(fact_key)
                continue
            owner.facts += self._write_fact(fact_key, None)
            if text:
                as_text = subject + relation + tables.value_key(text, None)
                owner.facts += self._write_fact(as_text, FactRow(fact.relation, text, None))
            self._save(owner)
        self._rename(header, None)
        self.txn.delete(entity, db=self.tables.entities)
        self.slots.mark_header(entity)
        self._respell(entity)
        self._log(entity)
        return Applied(self.sequence)
