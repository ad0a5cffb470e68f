"""A temporary SQLite file gathers each entity's rows, from any file and in any order, in bounded memory."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from kpstore.errors import BadFile, Rejected
from kpstore.formats import read_rows
from kpstore.formats.columns import plain
from kpstore.formats.rows import About, BadRow, Mirrored, Notice, Pending, Redirect, Row, Triple
from kpstore.importing.options import ImportFile, ImportOptions
from kpstore.importing.report import ImportReport
from kpstore.view import View

Groups = Sequence[Sequence[bytes]]
Value = tuple[str | None, str | None]  # a fact's object and object_id
ANY_RELATION = ""
ROWS_AT_ONCE = 64  # then waiting questions get their turn
MAX_TABLES_SHOWN = 200

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE entities (
    id TEXT PRIMARY KEY, label, fallback, aliases, description, sentences, vectors, sources, properties
) WITHOUT ROWID;
CREATE TABLE facts (subject TEXT, relation TEXT, object TEXT, object_id TEXT);
CREATE TABLE pending (subject TEXT, relation TEXT, text TEXT, lacks, hint TEXT);
CREATE TABLE incomplete (subject TEXT, relation TEXT, PRIMARY KEY (subject, relation)) WITHOUT ROWID;
CREATE TABLE more (id TEXT, aliases, sentences);
CREATE INDEX more_by_id ON more (id);
CREATE TABLE left_out (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE redirects (old TEXT PRIMARY KEY, new TEXT) WITHOUT ROWID;
CREATE TABLE deleted (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE changed (id TEXT PRIMARY KEY) WITHOUT ROWID;
"""
# Of an entity's several rows, the last value that is not blank holds. Their lists wait in `more`, and add up as lines.
_MERGE_ENTITY = """
UPDATE entities SET
    label = coalesce(nullif(?2, ''), label, ?2), fallback = coalesce(fallback, ?3),
    description = coalesce(nullif(?5, ''), description, ?5),
    vectors = coalesce(?7, vectors), sources = coalesce(?8, sources)
WHERE id = ?1
"""
_JOIN_LISTS = """
UPDATE entities SET {0} = coalesce({0} || char(10), '')
    || (SELECT group_concat({0}, char(10)) FROM more WHERE more.id = entities.id)
WHERE id IN (SELECT id FROM more WHERE {0} NOT NULL)
"""
_LISTS = msgspec.json.Decoder(list[str])


class Staged(NamedTuple):
    """All that the files say about one entity."""

    id: str
    description: str | None
    sentences: list[str] | None
    vectors: Groups | None
    sources: dict[str, list[str]]
    properties: list[str] | None  # see `Mirrored`
    facts: list[tuple[str, str | None, str | None]]


def _as_json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def texts_of(lines: str | None) -> list[str] | None:
    return (
        None if lines is None else list(dict.fromkeys(text for texts in _LISTS.decode_lines(lines) for text in texts))
    )


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


class Staging:
    def __init__(
        self,
        database: sqlite3.Connection,
        report: ImportReport,
        read_vectors: Callable[[bytes], Groups],
        give_way: Callable[[], None],
    ) -> None:
        self.database, self.report, self._read_vectors = database, report, read_vectors
        self._give_way = give_way
        self.rows_missing = False  # a file is cut short, or a bad row does not show what it is about
        self._columns: set[str] = set()
        database.executescript(_SCHEMA)

    def one(self, query: str, *values: object) -> Any:
        row = self.database.execute(query, values).fetchone()
        return row and row[0]

    def read(self, files: Sequence[ImportFile], options: ImportOptions) -> None:
        for file in files:
            try:
                opened = file.path.open("rb")
            except OSError as error:
                raise BadFile(f"Cannot read {file.name}: {error.strerror}.") from error
            with opened:
                name = _storable(file.name)
                self._add_all(name, read_rows(name, opened, options, options.mapping))
        self.join_lists()
        named = [*options.mapping.columns, *options.mapping.relations]
        if absent := [name for name in named if plain(name) not in self._columns]:
            raise BadFile(f"The mapping names the column {absent[0]!r}, which no table has.")

    def _add_all(self, file: str, rows: Iterator[Row]) -> None:
        facts: list[Triple] = []
        for at, row in enumerate(rows, 1):
            if type(row) is Triple:
                facts.append(row)
            else:
                self._add(file, row)
            if at % ROWS_AT_ONCE == 0:
                self.add_facts(facts)
                facts.clear()
                self._give_way()
        self.add_facts(facts)

    def add_facts(self, facts: Sequence[Triple]) -> None:
        self.report.rows += len(facts)
        self.database.executemany("INSERT INTO facts VALUES (?, ?, ?, ?)", facts)

    def add_entity(self, row: About, groups: Groups | None = None) -> None:
        self.report.rows += 1
        aliases, sentences, vectors, sources = map(_as_json, (row.aliases, row.sentences, groups, row.sources))
        fields = row.id, row.label, row.fallback, aliases, row.description, sentences, vectors, sources
        sql = self.database.execute
        if not sql("INSERT OR IGNORE INTO entities VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", fields).rowcount:
            sql(_MERGE_ENTITY, fields)
            if aliases or sentences:
                sql("INSERT INTO more VALUES (?, ?, ?)", (row.id, aliases, sentences))

    def join_lists(self) -> None:
        """Due after `add_entity`. Joining them row by row would take quadratic time."""
        for column in ("aliases", "sentences"):
            self.database.execute(_JOIN_LISTS.format(column))
        self.database.execute("DELETE FROM more")

    def mark_incomplete(self, subject: str, relation: str) -> None:
        """The files may hold more values than could be read, so no stored one may go."""
        self.database.execute("INSERT OR IGNORE INTO incomplete VALUES (?, ?)", (subject, relation))

    def _add(self, file: str, row: Row) -> None:
        if isinstance(row, About):
            self.add_entity(row, self._groups(file, row))
        elif isinstance(row, Pending):
            self.report.rows += 1
            self.database.execute("INSERT INTO pending VALUES (?, ?, ?, ?, ?)", row)
        elif isinstance(row, BadRow):
            self.report.bad_row(row.file, row.line, row.message)
            self.rows_missing |= not row.subject
            self.mark_incomplete(_storable(row.subject or ""), _storable(row.relation or ANY_RELATION))
        elif isinstance(row, Notice):
            self.report.notice(row.message)
            self.rows_missing |= row.rows_missing
            if row.subject:
                self.mark_incomplete(_storable(row.subject), ANY_RELATION)
        elif isinstance(row, Redirect):
            self.database.execute("INSERT OR REPLACE INTO redirects VALUES (?, ?)", row)
        elif isinstance(row, Mirrored) and row.properties is None:
            self.database.execute("INSERT OR IGNORE INTO deleted VALUES (?)", (row.id,))
        elif isinstance(row, Mirrored):
            self.database.execute("UPDATE entities SET properties = ? WHERE id = ?", (_as_json(row.properties), row.id))
        elif not isinstance(row, Triple):
            self._columns.update(plain(column.name) for column in row.columns)
            self.report.tables += [row][: MAX_TABLES_SHOWN - len(self.report.tables)]

    def _groups(self, file: str, row: About) -> Groups | None:
        try:
            return None if row.vectors is None else self._read_vectors(row.vectors)
        except Rejected as error:
            self.report.bad_row(file, row.line, f"vectors: {error}")
            return None

    def count_change(self, entity: str, is_new: bool) -> None:
        """Each entity counts once."""
        if self.database.execute("INSERT OR IGNORE INTO changed VALUES (?)", (entity,)).rowcount:
            self.report.changed.created += is_new
            self.report.changed.updated += not is_new

    def has(self, entity: str) -> bool:
        return bool(self.one("SELECT 1 FROM entities WHERE id = ?", entity))

    def label(self, entity: str) -> str | None:
        label: str | None = self.one("SELECT coalesce(nullif(label, ''), fallback) FROM entities WHERE id = ?", entity)
        return label

    def respelled(self, view: View, given: Set[str], stored: Set[str]) -> dict[str, str]:
        """The stored relation that each given one means: `Price` for PRICE, or `capital` for P36."""

        def words(relation: str) -> str:
            return plain(self.label(relation) or view.relation_label(relation))

        if not ((unknown := given - stored) and (unmatched := stored - given)):
            return {}
        spellings = {words(relation): relation for relation in sorted(unmatched)}
        pairs = ((relation, spellings.get(words(relation))) for relation in unknown)
        # Two records are two relations, even under one label.
        return {
            new: old for new, old in pairs if old and not (self._is_record(view, new) and self._is_record(view, old))
        }

    def _is_record(self, view: View, relation: str) -> bool:
        return self.has(relation) or view.relation_label(relation) != relation

    def relations(self, entity: str) -> set[str]:
        return {row[0] for row in self.database.execute("SELECT relation FROM facts WHERE subject = ?", (entity,))}

    def incomplete(self, entity: str) -> set[str]:
        return {row[0] for row in self.database.execute("SELECT relation FROM incomplete WHERE subject = ?", (entity,))}

    def contents(self) -> Iterator[Staged]:
        """In the order of their ids, which is the store's."""
        ordered = self.database.execute("SELECT * FROM facts ORDER BY subject, rowid")
        runs = groupby(ordered, itemgetter(0))
        subject, run = next(runs, (None, iter(())))
        query = "SELECT id, description, sentences, vectors, sources, properties FROM entities ORDER BY id"
        for entity, description, sentences, vectors, sources, properties in self.database.execute(query):
            facts = []
            if subject == entity:
                facts = [row[1:] for row in run]
                subject, run = next(runs, (None, iter(())))
            yield Staged(
                entity,
                description,
                texts_of(sentences),
                vectors and msgspec.json.decode(vectors, type=list[list[bytes]]),
                msgspec.json.decode(sources) if sources else {},
                texts_of(properties),
                facts,
            )
