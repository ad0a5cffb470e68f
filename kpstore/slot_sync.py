"""Keeps the slots in step with the records, inside a write transaction."""

from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from itertools import islice

import msgspec

from kpstore import tables
from kpstore.changes import Drafts, Sentence, Source, Statement, Syllabus
from kpstore.syllabus import syllabus
from kpstore.tables import AFTER, UNTRAINED, Side, SlotRow, scan
from kpstore.view import View

INCOMING_SLOTS = 4  # a hub keeps slots for the first few subjects of each relation, in the order of their ids
INCOMING_TRIED = 64  # a subject that has no label yet takes no place among them
TRAINED_AT_ONCE = 8  # KPs that one change retrains; the queue takes the rest
ROWS_PER_TRAINING = 8  # what one KP counts for in `Redraft.rows`
EVERYTHING = b""
_QUEUED = b"!"
_TRAINED = Side.TRAINED + b"\0"


class SlotSync:
    """Edits mark what they touch. `settle` then compares those slots with what the records now say."""

    def __init__(self, view: View, writer: str, trains: bool) -> None:
        self.view, self.txn, self.tables = view, view.txn, view.tables
        self._trains, self._due = trains, list[bytes]()
        self._salt = writer.encode()[:32]
        self._facts: set[bytes] = set()
        self._headers: set[bytes] = set()
        self._sentences: set[bytes] = set()
        self.undrafted: dict[Source, None] = {}
        self.rewritten: set[bytes] = set()  # entities

    def mark_fact(self, fact_key: bytes) -> None:
        self._facts.add(fact_key)

    def mark_header(self, entity: bytes) -> None:
        self._headers.add(entity)

    def mark_sentence(self, sentence_key: bytes) -> None:
        self._sentences.add(sentence_key)

    def queue(self, entity: bytes) -> None:
        """Durably notes that the slots that spell this entity's name must be redrafted."""
        self.txn.put(_QUEUED + entity, tables.encode((0, b"")), db=self.tables.redrafts)

    def forget(self, entity: bytes) -> None:
        """Winds back any redraft whose bookmark spells this entity's id."""
        for job, progress in list(scan(self.txn, self.tables.redrafts, b"")):
            if entity in progress:
                self.txn.put(job, tables.encode((0, b"")), db=self.tables.redrafts)

    def work_off(self, rows: int, only: bytes = EVERYTHING) -> None:
        """Marks the next rows of the queue, and notes how far it came."""
        for job, progress in list(islice(scan(self.txn, self.tables.redrafts, _QUEUED + only), rows)):
            entity = only + job
            phase, start = msgspec.msgpack.decode(progress)
            phases = [self.tables.facts, self.tables.entities, self.tables.sentences]
            if entity != EVERYTHING:
                phases = [self.tables.incoming, self.tables.facts, self.tables.uses]
            while phase < len(phases) and rows:
                found = [rest for rest, _ in islice(scan(self.txn, phases[phase], entity, start), rows)]
                for rest in found:
                    self._mark_row(phases[phase], entity + rest)
                phase, start = (phase, found[-1] + AFTER) if len(found) == rows else (phase + 1, b"")
                rows -= len(found)
            if phase < len(phases):
                self.txn.put(_QUEUED + entity, tables.encode((phase, start)), db=self.tables.redrafts)
                return
            self.txn.delete(_QUEUED + entity, db=self.tables.redrafts)

    def take_untrained(self, rows: int) -> None:
        """Once no name is outdated, so that each KP is trained once."""
        if not self.view.has_rows(self.tables.redrafts, _QUEUED):
            waiting = scan(self.txn, self.tables.redrafts, UNTRAINED)
            self._due += [entity for entity, _ in islice(waiting, -(-rows // ROWS_PER_TRAINING))]

    def _mark_row(self, table: object, row: bytes) -> None:
        if table is self.tables.entities:
            self.mark_header(row)
            if not self._trains:  # the store may be moving from a writer that did
                self._write(row, _TRAINED, None, {})
        elif table is self.tables.sentences:
            self.mark_sentence(row)
        elif table is self.tables.incoming:
            target, relation, subject = tables.parts(row)
            self.mark_fact(subject + relation + tables.link(target))
        elif table is self.tables.uses:
            relation, subject, value = tables.parts(row)
            self.mark_fact(subject + relation + value)
        else:
            self.mark_fact(row)

    def settle(self, drafts: Drafts) -> None:
        relation_label = cache(self.view.relation_label)
        incoming: dict[tuple[bytes, bytes], bytes] = {}  # the first marked subject of each
        for fact_key in self._facts:
            entity, relation, value = tables.parts(fact_key)
            fact, source = self.view.fact(fact_key), None
            if fact and (text := self.view.spell(fact)):
                source = Statement(relation_label(fact.relation), text)
            self._write(entity, Side.OWN + relation + value, source, drafts)
            if target := tables.linked(value):
                incoming[target, relation] = min(entity, incoming.get((target, relation), entity))
        for (target, relation), first in incoming.items():
            self._settle_incoming(target, relation, first, drafts)
        for entity in self._headers:
            header = self.view.header(entity)
            source = Statement("description", header.description) if header and header.description else None
            self._write(entity, Side.DESCRIPTION + b"\0", source, drafts)
            described = header and (source or header.facts or self.view.has_rows(self.tables.sentences, entity))
            name = Statement("name", header.label) if header and described else None
            self._write(entity, Side.NAME + b"\0", name, drafts)
        for sentence_key in self._sentences:
            entity, sentence = tables.parts(sentence_key)
            stored = self.txn.get(sentence_key, db=self.tables.sentences)
            row = tables.decode_sentence(stored) if stored else None
            spanned = Sentence(row.text, row.spans) if row and row.spans else None
            self._write(entity, Side.SENTENCE + sentence, spanned, drafts)

    def settle_training(self, drafts: Drafts, edited: Sequence[bytes], erasing: bool) -> None:
        """After `settle`. `edited` are the entities that a user waits for; with none, all training is queued."""
        touched = self.rewritten | self._headers if self._trains else set()
        changed = sorted(touched, key=lambda entity: (entity not in edited, entity))
        outdated = [entity for entity in changed if self._is_outdated(entity)]
        for entity in outdated:
            self.txn.put(UNTRAINED + entity, b"", db=self.tables.redrafts)
        if erasing:  # any outdated KP may hold the erased name
            for entity, _ in list(scan(self.txn, self.tables.redrafts, UNTRAINED)):
                self._write(entity, _TRAINED, None, drafts)
        for entity in [*self._due, *outdated[: TRAINED_AT_ONCE if edited and not erasing else 0]]:
            self._write(entity, _TRAINED, syllabus(self.view, entity) if self._trains else None, drafts)
            self.txn.delete(UNTRAINED + entity, db=self.tables.redrafts)

    def _is_outdated(self, entity: bytes) -> bool:
        source = syllabus(self.view, entity)
        if source is None:
            self._write(entity, _TRAINED, None, {})
        elif not self._holds(entity + _TRAINED, self._digest(source)):
            return True
        self.txn.delete(UNTRAINED + entity, db=self.tables.redrafts)
        return False

    def _settle_incoming(self, target: bytes, relation: bytes, first_marked: bytes, drafts: Drafts) -> None:
        group = Side.INCOMING + relation
        wanted: dict[bytes, Source | None] = {s: None for s, _ in scan(self.txn, self.tables.slots, target + group)}
        if len(wanted) == INCOMING_SLOTS and first_marked > max(wanted):  # most of a hub's facts are beyond its cap
            return
        if self.view.header(target):
            first = islice(scan(self.txn, self.tables.incoming, target + relation), INCOMING_TRIED)
            named = ((subject, name) for subject, _ in first if (name := self.view.label(subject)))
            for subject, name in islice(named, INCOMING_SLOTS):
                if fact := self.view.fact(subject + relation + tables.link(target)):
                    wanted[subject] = Statement(self.view.relation_label(fact.relation), name, inverse=True)
        for subject, source in wanted.items():
            self._write(target, group + subject, source, drafts)

    def _digest(self, source: Source) -> bytes:
        return blake2b(tables.encode(source), digest_size=8, key=self._salt).digest()

    def _holds(self, row: bytes, digest: bytes) -> bool:
        stored = self.txn.get(row, db=self.tables.slots)
        return bool(stored) and tables.decode_slots(stored).digest == digest

    def _write(self, entity: bytes, place: bytes, source: Source | None, drafts: Drafts) -> None:
        if source is None:
            if self.txn.delete(entity + place, db=self.tables.slots):
                self.rewritten.add(entity)
            return
        digest = self._digest(source)
        if self._holds(entity + place, digest):
            return
        if self._trains and not isinstance(source, Syllabus):  # the row only notes what the KP must hold
            drafts = {source: [b""] * (len(source.spans) if isinstance(source, Sentence) else 1)}
        if source not in drafts:
            self.undrafted[source] = None
            return
        self.txn.put(entity + place, tables.encode(SlotRow(digest, list(drafts[source]))), db=self.tables.slots)
        self.rewritten.add(entity)
