"""Everything that can be read from a store, as of one moment."""

import math
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from kpstore import tables
from kpstore.changes import LogPosition
from kpstore.names import LONGEST_KEY, NameKind, Word
from kpstore.records import PROPERTY, QID
from kpstore.tables import AFTER, FactRow, Header, SentenceRow, Side, Tables, key, scan
from kpstore.wikidata_labels import COMMON_PROPERTIES

MAX_NAMESAKES = 200
ANSWERING = frozenset([Side.DESCRIPTION, Side.INCOMING, Side.OWN, Side.SENTENCE])
ITS_OWN = frozenset([Side.DESCRIPTION, Side.NAME, Side.OWN, Side.SENTENCE])
_SIDES = {side.value[0]: side for side in Side}
_NAME_KINDS = {kind.value[0]: kind for kind in NameKind}


class Group(NamedTuple):
    """One thing that a question can point at: a relation from one side, the description, or a sentence's span."""

    side: Side
    key: bytes  # of the relation or the sentence
    items: list[bytes]  # each draft's value part; for a span, its number
    drafts: list[bytes]


class Evidence(NamedTuple):
    """A stored fact or sentence, spelled with today's names."""

    answer: str
    subject_id: str
    subject: str
    relation: str | None = None
    relation_label: str | None = None
    object: str | None = None
    object_id: str | None = None
    sentence: str | None = None


class Named(NamedTuple):
    entity: bytes
    kind: NameKind


class NameRun(NamedTuple):
    first: int
    last: int  # exclusive
    name: str
    kind: NameKind  # the strongest among its bearers


class View:
    def __init__(self, txn: Any, table_set: Tables) -> None:
        self.txn, self.tables = txn, table_set

    @property
    def sequence(self) -> int:
        return int.from_bytes(self.txn.get(tables.SEQUENCE, b"", db=self.tables.meta))

    @property
    def log_position(self) -> LogPosition | None:
        row = self.txn.get(tables.LOG_POSITION, db=self.tables.meta)
        return None if row is None else msgspec.msgpack.decode(row, type=LogPosition)

    @property
    def holds_erased(self) -> bool:
        return self.txn.get(tables.HOLDS_ERASED, db=self.tables.meta) is not None

    @property
    def last_erasure(self) -> int:
        return int.from_bytes(self.txn.get(tables.LAST_ERASURE, b"", db=self.tables.meta))

    def was_erased(self, entity_id: str) -> bool:
        return self.txn.get(tables.hashed(key(entity_id)), db=self.tables.erased) is not None

    def count(self, table: Any) -> int:
        return int(self.txn.stat(table)["entries"])

    def header(self, entity: bytes) -> Header | None:
        row = self.txn.get(entity, db=self.tables.entities)
        return None if row is None else tables.decode_header(row)

    def headers(self, after: bytes = b"") -> Iterator[Header]:
        """In the order of their keys."""
        rows = scan(self.txn, self.tables.entities, b"", after + AFTER if after else b"")
        return (tables.decode_header(row) for _, row in rows)

    def facts(self, entity: bytes) -> Iterator[FactRow]:
        return (tables.decode_fact(row) for _, row in scan(self.txn, self.tables.facts, entity))

    def fact_tuples(self, entity: bytes) -> list[tuple[str, str | None, str | None]]:
        return [tables.decode_fact_tuple(row) for _, row in scan(self.txn, self.tables.facts, entity)]

    def claims(self, entity: bytes) -> dict[str, list[str]]:
        """The relations that each named source gave the entity."""
        row = self.txn.get(entity, db=self.tables.sources)
        return {} if row is None else tables.decode_claims(row)

    def claimed_entities(self, after: bytes, most: int) -> list[bytes]:
        rows = scan(self.txn, self.tables.sources, b"", after + AFTER if after else b"")
        return [entity for entity, _ in islice(rows, most)]

    def redirect(self, entity_id: str) -> str | None:
        """The id of the entity that this one was merged into."""
        row = self.txn.get(key(entity_id), db=self.tables.redirects)
        return None if row is None else tables.decode_pair(row)[1]

    def fact(self, fact_key: bytes) -> FactRow | None:
        row = self.txn.get(fact_key, db=self.tables.facts)
        return None if row is None else tables.decode_fact(row)

    def sentences(self, entity: bytes) -> Iterator[SentenceRow]:
        return (tables.decode_sentence(row) for _, row in scan(self.txn, self.tables.sentences, entity))

    def degree(self, entity: bytes) -> int:
        """How many facts point at the entity."""
        return int.from_bytes(self.txn.get(entity, b"", db=self.tables.degrees))

    def pointing_at(self, entity: bytes) -> Iterator[bytes]:
        return (tables.parts(rest)[1] for rest, _ in scan(self.txn, self.tables.incoming, entity))

    def changed_since(self, sequence: int) -> Iterator[bytes]:
        """The entities whose record or KP has changed or gone, each once."""
        rows = scan(self.txn, self.tables.changes, b"", tables.number(sequence + 1))
        return (at[8:] for at, _ in rows)

    def label(self, entity: bytes) -> str | None:
        """None for an absent entity, and for one whose only name is its QID."""
        header = self.header(entity)
        return None if header is None or (header.label == header.id and QID.fullmatch(header.id)) else header.label

    def relation_label(self, relation: str) -> str:
        return self.label(key(relation)) or COMMON_PROPERTIES.get(relation, relation)

    def spell(self, fact: FactRow) -> str | None:
        """The fact's value in words. A bare QID is none: the fact waits for its label."""
        if fact.object_id is None:
            return fact.object
        return (
            self.label(key(fact.object_id))
            or fact.object
            or (None if QID.fullmatch(fact.object_id) else fact.object_id)
        )

    def has_rows(self, table: Any, prefix: bytes) -> bool:
        cursor = self.txn.cursor(table)
        return bool(cursor.set_range(prefix) and cursor.key().startswith(prefix))

    def names_a_relation(self, header: Header) -> bool:
        bare_property = not header.facts and PROPERTY.fullmatch(header.id)
        return bool(bare_property) or self.has_rows(self.tables.uses, key(header.id))

    def named(self, name: str) -> Iterator[Named]:
        """The bearers of a folded name, strongest kind first."""
        rows = islice(scan(self.txn, self.tables.names, key(name, LONGEST_KEY)), MAX_NAMESAKES)
        return (Named(rest[1:], _NAME_KINDS[rest[0]]) for rest, _ in rows)

    def names_from(self, beginning: str, after: bytes = b"") -> Iterator[tuple[bytes, str, Named]]:
        """The rows, names and bearers of the folded names that begin so, in order, past the row `after`."""
        prefix = beginning.encode()[:LONGEST_KEY]
        for rest, _ in scan(self.txn, self.tables.names, prefix, after[len(prefix) :] + AFTER if after else b""):
            ending, _, tail = rest.partition(b"\0")
            yield prefix + rest, (prefix + ending).decode(errors="ignore"), Named(tail[1:], _NAME_KINDS[tail[0]])

    def name_words(self, candidates: Iterable[str]) -> list[str]:
        """Those of the folded words that occur in a label, or begin an alias."""
        cursor, known = self.txn.cursor(self.tables.names), []
        for word in candidates:
            prefix = word.encode()[:LONGEST_KEY]
            if cursor.set_range(prefix) and cursor.key().startswith((prefix + b"\0", prefix + b" ")):
                known.append(word)
        return known

    def was_a_name(self, name: str) -> bool:
        """Whether an entity was deleted or renamed while it had this folded name."""
        return self.txn.get(tables.hashed(key(name, LONGEST_KEY)), db=self.tables.retired) is not None

    def name_runs(self, text_words: list[Word], through: int | None = None) -> Iterator[NameRun]:
        """Every run of words that is a name, or those that hold one word. A run grows while a name begins with it."""
        cursor = self.txn.cursor(self.tables.names)
        for first in range(len(text_words) if through is None else through + 1):
            name = ""
            for last in range(first, len(text_words)):
                name = (name + text_words[last].joint + text_words[last].text).lstrip()
                prefix = name.encode()[:LONGEST_KEY]
                if not cursor.set_range(prefix) or not (found := cursor.key()).startswith(prefix):
                    break
                if last < (through or 0):
                    continue
                if len(prefix) == LONGEST_KEY:
                    yield from (NameRun(first, last + 1, name, named.kind) for named in islice(self.named(name), 1))
                elif found[len(prefix)] == 0:
                    yield NameRun(first, last + 1, name, _NAME_KINDS[found[len(prefix) + 1]])

    def kp(
        self, entity: bytes, values_each: int | None = None, sides: Container[Side] = ANSWERING, most: float = math.inf
    ) -> list[Group]:
        """The entity's slots and nothing else. `values_each` skips the rest of a many-valued relation,
        and reading stops once there are `most` groups.
        """
        groups: list[Group] = []
        cursor, skip, current = self.txn.cursor(self.tables.slots), len(entity), b""
        more = cursor.set_range(entity)
        while more and len(groups) < most and (found := cursor.key()).startswith(entity):
            if (side := _SIDES[found[skip]]) not in sides:
                more = cursor.set_range(found[: skip + 1] + AFTER)
                continue
            end, drafts = found.index(0, skip) + 1, tables.decode_slots(cursor.value()).drafts
            if side is Side.SENTENCE:
                groups += [Group(side, found[skip + 1 :], [bytes([at])], [draft]) for at, draft in enumerate(drafts)]
            else:
                if found[:end] != current:
                    current = found[:end]
                    groups.append(Group(side, found[skip + 1 : end], [], []))
                groups[-1].items.append(found[end:])
                groups[-1].drafts.extend(drafts)
                if len(groups[-1].items) == values_each:
                    more = cursor.set_range(current + AFTER)
                    continue
            more = cursor.next()
        return groups

    def uploaded(self, entity: bytes) -> list[Group]:
        return self.kp(entity, sides=[Side.UPLOADED]) if self.has_upload(entity) else []

    def has_upload(self, entity: bytes) -> bool:
        return self.has_rows(self.tables.slots, entity + Side.UPLOADED)

    def trained(self, entity: bytes) -> bytes | None:
        row = self.txn.get(entity + Side.TRAINED + b"\0", db=self.tables.slots)
        return None if row is None else tables.decode_slots(row).drafts[0]

    def awaits_training(self, entity: bytes) -> bool:
        """Whether its trained KP is older than its facts."""
        return self.txn.get(tables.UNTRAINED + entity, db=self.tables.redrafts) is not None

    def evidence(self, header: Header, group: Group, offset: int = 0) -> Iterator[Evidence]:
        """Every stored value behind a group, in the order of its drafts."""
        entity, item = key(header.id), group.items[0]
        if group.side is Side.DESCRIPTION:
            text = header.description or ""
            yield from [Evidence(text, header.id, header.label, "description", "description", text)][offset:]
        elif group.side is Side.SENTENCE:
            row = tables.decode_sentence(self.txn.get(entity + group.key, db=self.tables.sentences))
            span = row.text[slice(*row.spans[item[0]])]
            yield from [Evidence(span, header.id, header.label, object=span, sentence=row.text)][offset:]
        else:
            table = self.tables.facts if group.side is Side.OWN else self.tables.incoming
            spelled = (self.spelled(header, group, value) for value, _ in scan(self.txn, table, entity + group.key))
            yield from islice(filter(None, spelled), offset, None)

    def spelled(self, header: Header, group: Group, item: bytes) -> Evidence | None:
        """One fact of a relation's group; None while its answer has no label."""
        entity, own = key(header.id), group.side is Side.OWN
        subject = header if own else self.header(item)
        fact = self.fact(entity + group.key + item if own else item + group.key + tables.link(entity))
        assert fact and subject
        text = self.spell(fact)
        answer = text if own else self.label(item)
        relation = self.relation_label(fact.relation)
        if answer is None:
            return None
        return Evidence(answer, subject.id, subject.label, fact.relation, relation, text, fact.object_id)
