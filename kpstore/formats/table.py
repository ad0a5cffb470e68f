"""Reads a table of triples, or one of entities with a column for each relation, whatever file it came from."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

from kpstore.errors import BadFile, NoHeader
from kpstore.formats.columns import HEADER_WITHIN, Cells, best_header, describe_columns, labelled, plain
from kpstore.formats.options import MAX_COLUMNS, ColumnMapping, ColumnReading, ReadOptions, Role, TableReading
from kpstore.formats.rows import NOT_UTF8, BadRow, Lacks, Notice, Pending, Row, Triple, about, triple
from kpstore.formats.values import Values, is_number
from kpstore.formats.wikidata_terms import BLANK_NODE, entity_in, is_link
from kpstore.records import CONTROL, MAX_NAME, QID

_ONE_EACH: tuple[Role, ...] = ("id", "label", "description", "subject", "relation", "object")
_TOTAL = re.compile(r"(?:grand |sub ?)?totals?:?|sum", re.IGNORECASE)
_LIST_MARKS = re.compile(r"[|;\n]")
_COMMA = re.compile(r"(?<!\d),|,(?!\d{3}\b)")  # not the one in 1,200


class _Table:
    def __init__(self, reading: TableReading, values: Values, mapping: ColumnMapping) -> None:
        self.file, self.columns, self.values, self.mapping = reading.file, reading.columns, values, mapping
        self.at: dict[Role, int] = {column.role: at for at, column in enumerate(self.columns)}
        names = [plain(column.name) for column in self.columns]
        labels = [at for at, column in enumerate(self.columns) if column.role == "link_label"]
        self.labels = {stem: at for at in labels if (stem := labelled(names, at)) is not None}

    def cell(self, cells: list[str], role: Role) -> str:
        return cells[self.at[role]] if role in self.at and self.at[role] < len(cells) else ""

    def bad(self, row: Cells, message: str) -> BadRow:
        subject = self.cell(row.cells, "subject") or self.cell(row.cells, "id") or self.cell(row.cells, "label")
        relation = self.cell(row.cells, "relation")
        if "relation" in self.at and not relation:  # too little of a triple to trust
            subject = ""
        return BadRow(self.file, row.line, message, _as_id(subject) or None, _as_id(relation) or None)

    def named(self, row: Cells, at: int) -> Iterator[Row]:
        """The record of the entity in a column, if another column has its label."""
        entity, label = _as_id(row.cells[at]), row.cells[self.labels[at]] if at in self.labels else ""
        if label and entity and label not in (entity, row.cells[at]):
            yield about(self.file, row.line, id=entity, label=label)

    def rows(self, row: Cells) -> Iterator[Row]:
        raise NotImplementedError


def _as_id(cell: str) -> str:
    return (cell.startswith("http") and entity_in(cell)) or cell


class _Triples(_Table):
    def __init__(self, reading: TableReading, values: Values, mapping: ColumnMapping) -> None:
        super().__init__(reading, values, mapping)
        self.role: Role = next((role for role in ("object", "link", "text") if role in self.at), "object")
        self.subject, self.relation = self.at["subject"], self.at["relation"]
        self.object, self.object_id = self.at.get(self.role), self.at.get("object_id")

    def rows(self, row: Cells) -> Iterator[Row]:
        line, cells, _ = row
        subject, relation = _as_id(cells[self.subject]), _as_id(cells[self.relation])
        text = "" if self.object is None else cells[self.object]
        link = "" if self.object_id is None else _as_id(cells[self.object_id])
        if self.labels:
            if self.object in self.labels and cells[self.labels[self.object]] not in ("", text):
                text, link = "", link or _as_id(text)
            for at in self.labels:
                yield from self.named(row, at)
        if self.role == "object" and not link and is_link(subject, text):
            text, link = "", text
        if link or not text:
            yield triple(subject, relation, text, link, self.file, line)
        elif fact := self.values.fact(subject, relation, text, line, self.role == "link"):
            yield fact


class _Entities(_Table):
    def __init__(
        self, reading: TableReading, values: Values, mapping: ColumnMapping, scratch: sqlite3.Connection
    ) -> None:
        super().__init__(reading, values, mapping)
        self.scratch = scratch
        self.facts = [(at, column.relation, column.role) for at, column in enumerate(self.columns) if column.relation]
        self.aliases = [(at, column.name) for at, column in enumerate(self.columns) if column.role == "aliases"]
        self.is_query = "label" in self.at and self.columns[self.at["label"]].name.endswith("Label")
        scratch.execute("CREATE TABLE seen (id PRIMARY KEY, line, digest) WITHOUT ROWID")

    def _split(self, text: str, commas: bool) -> list[str]:
        if self.mapping.separator:
            parts = text.split(self.mapping.separator)
        else:
            parts = (_COMMA if commas and not _LIST_MARKS.search(text) else _LIST_MARKS).split(text)
        return [part for part in map(str.strip, parts) if part]

    def _clash(self, entity: str, label: str, row: Cells) -> str | None:
        """Rows with one id are one entity. That must not merge two by mistake."""
        if self.is_query or not label:
            return None
        digest = hash(label.casefold() if "id" in self.at else tuple(row.cells))
        self.scratch.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", (entity, row.line, digest))
        line, earlier = self.scratch.execute("SELECT line, digest FROM seen WHERE id = ?", (entity,)).fetchone()
        if earlier == digest:
            return None
        if "id" in self.at:
            return f"the id {entity!r} has another name on line {line}"
        return f"{label!r} is also on line {line}; add an id column to part them, or map the name as `id` to merge them"

    def _is_total(self, cells: list[str]) -> bool:
        first, *others = filter(None, cells)
        is_whole = self.cell(cells, "id") and self.cell(cells, "label") and not is_number(self.cell(cells, "label"))
        return bool(_TOTAL.fullmatch(first) and others and all(map(is_number, others)) and not is_whole)

    def rows(self, row: Cells) -> Iterator[Row]:
        line, cells, _ = row
        label = self.cell(cells, "label")
        entity = _as_id(self.cell(cells, "id")) if "id" in self.at else " ".join(label.split())
        if self._is_total(cells):
            yield Notice(f"{self.file}:{line}: left out, as a row of totals")
        elif self.is_query and BLANK_NODE.match(entity):
            yield Notice(f"{self.file}: left out: a row about a blank node")
        elif not entity:
            yield self.bad(row, f"the row has no {'id' if 'id' in self.at else 'name'}")
        elif "id" in self.at and "label" in self.at and sum(map(bool, cells)) == 1:
            yield self.bad(row, "the row has an id and nothing else")
        elif isinstance(names := self._names(entity, label, row), BadRow):
            yield names
        elif clash := self._clash(entity, label, row):
            yield self.bad(row, clash)
        else:
            yield names
            for at, relation, role in self.facts:
                yield from self._facts(entity, relation, role, row, at)

    def _names(self, entity: str, label: str, row: Cells) -> Row:
        aliases = [alias for at, name in self.aliases for alias in self._split(row.cells[at], name.endswith("Label"))]
        return about(
            self.file,
            row.line,
            id=entity,
            label=None if label == entity and QID.fullmatch(entity) else label or None,
            aliases=aliases if self.aliases else None,
            description=self.cell(row.cells, "description") if "description" in self.at else None,
        )

    def _facts(self, entity: str, relation: str, role: Role, row: Cells, at: int) -> Iterator[Row]:
        cell = row.cells[at]
        texts = self._split(cell, commas=True) if role in ("list", "links") else [cell] * bool(cell)
        if not texts:
            yield Triple(entity, relation)
        for text in texts:
            if self.is_query and BLANK_NODE.match(text):
                continue
            is_literal = at in self.labels and row.cells[self.labels[at]] == text  # SPARQL labels it with itself
            if (role == "object_id" and not is_literal) or (
                QID.fullmatch(text) and QID.fullmatch(entity) and role != "id"
            ):
                yield from self.named(row, at)
                yield triple(entity, relation, None, _as_id(text), self.file, row.line)
            elif fact := self.values.fact(entity, relation, text, row.line, role in ("link", "links")):
                yield fact


def _check_header(place: str, columns: list[ColumnReading]) -> None:
    names = [plain(column.name) for column in columns if column.role != "ignore"]
    if len(set(names)) < len(names):
        raise BadFile(f"{place}: the column {max(names, key=names.count)!r} appears twice.")
    roles = [column.role for column in columns]
    if twice := next((role for role in _ONE_EACH if roles.count(role) > 1), None):
        raise BadFile(f"{place}: the mapping makes more than one column the `{twice}`.")
    if "subject" in roles and not ("relation" in roles and {"object", "object_id", "link", "text"} & set(roles)):
        raise BadFile(f"{place}: a table of triples needs a `subject`, a `relation` and an `object`.")
    values = [role for role in roles if role not in ("subject", "relation", "object_id", "link_label", "ignore")]
    if "subject" in roles and (len(values) > 1 or not set(values) <= {"object", "link", "text"}):
        raise BadFile(f"{place}: a triple has one value, mapped as `object`, `link` or `text`; `ignore` other columns.")
    if "subject" not in roles and {"relation", "object"} & set(roles):
        raise BadFile(f"{place}: only a table of triples, which has a `subject`, has a `relation` and an `object`.")


def _understand(name: str, opening: list[Cells], mapping: ColumnMapping) -> tuple[TableReading, int]:
    (known, width), at = best_header(opening, mapping)
    if not width:
        raise NoHeader(f"{name} is empty.")
    line, header, _ = opening[at]
    header = header[: max(place for place, cell in enumerate(header) if cell) + 1]
    if len(header) > MAX_COLUMNS:
        raise BadFile(f"{name}:{line}: the table has more than {MAX_COLUMNS:,} columns.")
    if re.search("[\ud800-\udfff]", "".join(header)):
        raise BadFile(f"{name}:{line}: {NOT_UTF8}.")
    header = [CONTROL.sub(" ", cell)[:MAX_NAME] for cell in header]
    columns = describe_columns(header, opening[at + 1 :], mapping)
    is_triples = any(column.role == "subject" for column in columns)
    kind = "unknown" if not known else "triples" if is_triples else "entities"
    return TableReading.model_validate({"file": name, "line": line, "kind": kind, "columns": columns}), at


def read_table(name: str, records: Iterator[Cells], options: ReadOptions, mapping: ColumnMapping) -> Iterator[Row]:
    records = (row for row in records if any(row.cells))
    opening = list(islice(records, HEADER_WITHIN))
    reading, header_at = _understand(name, opening, mapping)
    yield reading
    if reading.kind == "unknown":
        raise NoHeader(
            f"{name} has no header that names its columns: `id` or `name`, or `subject,relation,object`. "
            "Add one, or say which column is which with --mapping; --dry-run shows how."
        )
    _check_header(f"{name}:{reading.line}", reading.columns)
    header, named = opening[header_at].cells, sum(bool(column.name) for column in reading.columns)
    for row in opening[:header_at]:
        if sum(map(bool, row.cells)) >= max(3, named):
            yield BadRow(name, row.line, "the row stands above the header")
    values = Values(name, options.dates or mapping.dates, options.identifiers)
    values.is_from_wikidata = any(entity_in(column.example or "") for column in reading.columns)
    asked = set(map(plain, mapping.columns))
    unused = [c.name for c in reading.columns if c.name and c.role == "ignore" and plain(c.name) not in asked]
    if reading.kind == "triples" and unused:
        yield Notice(f"{name}: not imported, as a triple has no place for them: the columns {', '.join(unused)}")
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE dates (subject, relation, text, lacks, line)")
        is_triples = reading.kind == "triples"
        table = _Triples(reading, values, mapping) if is_triples else _Entities(reading, values, mapping, scratch)
        for found in _body(table, header, chain(opening[header_at + 1 :], records)):
            if type(found) is Pending and found.lacks is Lacks.DATE_ORDER:
                scratch.execute("INSERT INTO dates VALUES (?, ?, ?, ?, ?)", found)
            else:
                yield found
        yield from (values.settle_date(Pending(*date)) for date in scratch.execute("SELECT * FROM dates"))
    yield from map(Notice, values.notices)


def _body(table: _Table, header: list[str], records: Iterator[Cells]) -> Iterator[Row]:
    width = len(table.columns)
    # A first column with no name holds row numbers, as pandas and R write them.
    unnamed = [at for at, column in enumerate(table.columns) if at and not column.name]
    for row in records:
        cells = row.cells
        if row.fault:
            yield table.bad(row, row.fault)
        elif len(cells) < width:
            yield table.bad(
                row, f"the row has {len(cells)} of the header's {width} cells; a blank cell needs its separator"
            )
        elif (len(cells) > width and any(cells[width:])) or (unnamed and any(cells[at] for at in unnamed)):
            yield table.bad(row, "a cell has no column; name the column, or quote any value that holds the separator")
        elif cells != header:
            yield from table.rows(row)
