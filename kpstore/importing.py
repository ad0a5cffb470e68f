"""Turns files into changes. All rows are read first, so a file that is damaged changes nothing."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from pydantic import BaseModel, Field

from kpstore.changes import Applied, Change, Update
from kpstore.errors import BadFile, WriteFailed
from kpstore.formats import read_rows
from kpstore.formats.rows import BadRow, EntityRow, Notice, Row
from kpstore.records import Edit, Fact

MAX_BAD_ROWS_KEPT = 1000
NAMES_AT_ONCE = 1000
FACTS_AT_ONCE = 200  # bounds how long an interactive write can wait

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE entities (id TEXT PRIMARY KEY, label, aliases, description, sentences) WITHOUT ROWID;
CREATE TABLE facts (subject TEXT, relation TEXT, object TEXT, object_id TEXT);
CREATE TABLE incomplete (subject BLOB, relation BLOB, PRIMARY KEY (subject, relation)) WITHOUT ROWID;
"""
_MERGE_ENTITY = """
INSERT INTO entities VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    label = coalesce(excluded.label, label), aliases = coalesce(excluded.aliases, aliases),
    description = coalesce(excluded.description, description), sentences = coalesce(excluded.sentences, sentences)
"""


class ImportFile(NamedTuple):
    name: str
    path: Path


class RowProblem(BaseModel):
    file: str
    line: int
    message: str


class ImportReport(BaseModel):
    """Filled in while the import runs."""

    status: Literal["queued", "reading", "writing", "done", "failed"] = "queued"
    progress: float = Field(0, description="From 0 to 1.")
    rows: int = 0
    entities: int = 0
    facts: int = 0
    bad_row_count: int = 0
    bad_rows: list[RowProblem] = Field(default_factory=list, description=f"The first {MAX_BAD_ROWS_KEPT}.")
    notices: list[str] = Field(default_factory=list)
    error: str | None = None


def _as_json(texts: list[str] | None) -> bytes | None:
    return None if texts is None else msgspec.json.encode(texts)


def _from_json(texts: bytes | None) -> list[str] | None:
    return None if texts is None else msgspec.json.decode(texts, type=list[str])


def _pair(subject: str, relation: str) -> tuple[bytes, bytes]:
    return subject.encode(errors="replace"), relation.encode(errors="replace")


class _Staging:
    """A temporary SQLite file gathers each entity's rows, from any file and in any order, in bounded memory."""

    def __init__(self, database: sqlite3.Connection, report: ImportReport) -> None:
        self.database, self.report = database, report
        database.executescript(_SCHEMA)

    def add(self, row: Row) -> None:
        if isinstance(row, Notice):
            self.report.notices.append(row.message)
            return
        self.report.rows += 1
        if isinstance(row, BadRow):
            self.report.bad_row_count += 1
            if len(self.report.bad_rows) < MAX_BAD_ROWS_KEPT:
                self.report.bad_rows.append(RowProblem(file=row.file, line=row.line, message=row.message))
            if row.about:
                self.database.execute("INSERT OR IGNORE INTO incomplete VALUES (?, ?)", _pair(*row.about))
        elif isinstance(row, EntityRow):
            fields = (row.id, row.label, _as_json(row.aliases), row.description, _as_json(row.sentences))
            self.database.execute(_MERGE_ENTITY, fields)
            for fact in row.facts or ():
                self._add_fact(row.id, fact)
        else:
            self._add_fact(row.subject, row)

    def _add_fact(self, subject: str, fact: Fact) -> None:
        self.report.facts += 1
        self.database.execute(
            "INSERT INTO facts VALUES (?, ?, ?, ?)", (subject, fact.relation, fact.object, fact.object_id)
        )

    def finish(self) -> None:
        self.database.execute("CREATE INDEX by_subject ON facts (subject, relation)")
        self.database.execute("INSERT OR IGNORE INTO entities (id) SELECT DISTINCT subject FROM facts")
        self.report.entities = self.database.execute("SELECT count(*) FROM entities").fetchone()[0]

    def cost(self) -> float:
        prose = self.database.execute("SELECT total(description != '') + 4 * count(sentences) FROM entities")
        return float(self.report.entities * FACTS_AT_ONCE / NAMES_AT_ONCE + self.report.facts + prose.fetchone()[0])

    def updates(self) -> Iterator[tuple[Update, float]]:
        """-> each update and its cost in facts. Names come first, so that no fact is drafted twice."""
        for entity, label, aliases in self.database.execute("SELECT id, label, aliases FROM entities"):
            yield _update(entity, label=label, aliases=_from_json(aliases)), FACTS_AT_ONCE / NAMES_AT_ONCE
        for entity, description, sentences in self.database.execute("SELECT id, description, sentences FROM entities"):
            if description is not None:
                yield _update(entity, description=description), bool(description)
            if sentences is not None:
                yield _update(entity, sentences=_from_json(sentences)), 4
            yield from self._fact_updates(entity)

    def _fact_updates(self, entity: str) -> Iterator[tuple[Update, float]]:
        query = "SELECT relation, object, object_id FROM facts WHERE subject = ? ORDER BY relation"
        replaced: list[Fact] = []
        for relation, rows in groupby(self.database.execute(query, (entity,)), itemgetter(0)):
            facts = [Fact(relation=relation, object=text, object_id=link) for _, text, link in rows]
            if self._is_incomplete(entity, relation):
                yield _update(entity, add=facts), len(facts)
                continue
            replaced += facts
            if len(replaced) >= FACTS_AT_ONCE:
                yield _update(entity, set=replaced), len(replaced)
                replaced = []
        if replaced:
            yield _update(entity, set=replaced), len(replaced)

    def _is_incomplete(self, entity: str, relation: str) -> bool:
        """A bad row may have held one of the relation's stored values, which must not be lost."""
        query = "SELECT 1 FROM incomplete WHERE subject = ? AND relation = ?"
        return bool(self.report.bad_row_count and self.database.execute(query, _pair(entity, relation)).fetchone())


def _update(entity: str, **fields: object) -> Update:
    # The rows were checked one by one; the limits of a single request do not apply to their sum.
    return Update(entity, Edit().model_copy(update=fields), create=True, imported=True)


def run_import(
    files: Sequence[ImportFile], commit: Callable[[Sequence[Change]], list[Applied]], report: ImportReport
) -> None:
    """An import replaces the values of the relations that it holds, and keeps everything else."""
    try:
        with closing(sqlite3.connect("")) as database:
            staging = _Staging(database, report)
            report.status = "reading"
            for file in files:
                _read(file, staging)
            staging.finish()
            report.status = "writing"
            total, written, chunk, chunk_cost = staging.cost(), 0.0, [], 0.0
            for update, cost in staging.updates():
                chunk.append(update)
                chunk_cost += cost
                if chunk_cost >= FACTS_AT_ONCE or len(chunk) >= NAMES_AT_ONCE:
                    commit(chunk)
                    written, chunk, chunk_cost = written + chunk_cost, [], 0.0
                    report.progress = min(0.999, round(written / total, 3))
            commit(chunk)
    except sqlite3.OperationalError as error:
        raise WriteFailed(f"Cannot sort the import in the temporary folder: {error}.") from error


def _read(file: ImportFile, staging: _Staging) -> None:
    try:
        opened = file.path.open("rb")
    except OSError as error:
        raise BadFile(f"Cannot read {file.name}: {error.strerror}.") from error
    with opened:
        for row in read_rows(file.name, opened):
            staging.add(row)
