"""Reads a table of triples, or one of entities with a column for each relation, whatever file it came from."""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice, pairwise

from kpstore.errors import BadFile, NoHeader
from kpstore.formats.columns import KEY_HEADERS, Cells, best_header, describe_columns, header_score, labelled, plain
from kpstore.formats.options import (
    HEADER_WITHIN,
    MAX_COLUMNS,
    ColumnMapping,
    ColumnReading,
    ReadOptions,
    Role,
    TableReading,
)
from kpstore.formats.rows import NOT_UTF8, About, BadRow, Lacks, Notice, Pending, Row, Triple, about, triple
from kpstore.formats.values import CELL_ERRORS, Values, is_number
from kpstore.formats.wikidata_terms import BLANK_NODE, ITS_FACTS, WIKIDATA, entity_in, is_link
from kpstore.records import CONTROL, MAX_NAME, QID

_ONE_EACH: tuple[Role, ...] = ("id", "label", "description", "subject", "relation", "object")
_VALUE_ROLES: tuple[Role, ...] = ("text", "list", "link", "links", "object", "ignore")
_TOTAL = re.compile(r"(?:grand |sub ?-?)?totals?:?|sum", re.IGNORECASE)
_MAY_BE_A_NAME = ("total", "sum")
_AMOUNT_SIGNS = re.compile(r"[$€£¥₹%()]|\b[A-Z]{3}\b")
_LIST_MARKS = re.compile(r"[|;\n]")
_COMMA = re.compile(r"(?<!\d),|,(?!\d{3}\b)")  # not the one in 1,200


class _Table(ABC):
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
        if subject in CELL_ERRORS or ("relation" in self.at and (not relation or relation in CELL_ERRORS)):
            subject = ""
        return BadRow(self.file, row.line, message, _as_id(subject) or None, _as_id(relation) or None)

    def named(self, row: Cells, at: int) -> Iterator[Row]:
        """The record of the entity in a column, if another column has its label."""
        entity, label = _as_id(row.cells[at]), row.cells[self.labels[at]] if at in self.labels else ""
        if label and entity and label not in (entity, row.cells[at]):
            yield about(self.file, row.line, id=entity, label=label)

    def broken_name(self, cells: list[str]) -> str | None:
        """An error among the values costs that value alone, but one among the ids and names costs the row."""
        for column, cell in zip(self.columns, cells, strict=False):
            if cell in CELL_ERRORS and column.role not in _VALUE_ROLES:
                return f"{column.name}: {CELL_ERRORS[cell]}"
        return None

    @abstractmethod
    def rows(self, row: Cells, following: Cells | None) -> Iterator[Row]: ...


def _is_amount(cell: str) -> bool:
    return cell in CELL_ERRORS or is_number(_AMOUNT_SIGNS.sub("", cell).strip())


def _as_id(cell: str) -> str:
    return (cell.startswith("http") and entity_in(cell)) or cell


class _Triples(_Table):
    def __init__(self, reading: TableReading, values: Values, mapping: ColumnMapping) -> None:
        super().__init__(reading, values, mapping)
        self.role: Role = next((role for role in ("object", "link", "text") if role in self.at), "object")
        self.subject, self.relation = self.at["subject"], self.at["relation"]
        self.object, self.object_id = self.at.get(self.role), self.at.get("object_id")

    def rows(self, row: Cells, following: Cells | None) -> Iterator[Row]:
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

    def _looks_like_totals(self, cells: list[str]) -> bool:
        first, *others = filter(None, cells)
        if not (_TOTAL.fullmatch(first) and others and all(map(_is_amount, others))):
            return False
        return not (self.cell(cells, "id") and self.cell(cells, "label") and not _is_amount(self.cell(cells, "label")))

    def rows(self, row: Cells, following: Cells | None) -> Iterator[Row]:
        line, cells, _ = row
        label = self.cell(cells, "label")
        entity = _as_id(self.cell(cells, "id")) if "id" in self.at else " ".join(label.split())
        is_total = self._looks_like_totals(cells)
        if is_total and entity.casefold() in _MAY_BE_A_NAME and following and sum(map(bool, following.cells)) > 1:
            is_total = self._looks_like_totals(following.cells)
            if not is_total:
                yield Notice(f"{self.file}:{line}: {entity!r} is read as an entity, as totals would end the table")
        if is_total:
            yield Notice(f"{self.file}:{line}: left out, as a row of totals", subject=entity)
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
            is_wikidatas = "id" in self.at and entity != cells[self.at["id"]]  # given by its address
            yield names._replace(sources={WIKIDATA: [ITS_FACTS] * bool(self.facts)}) if is_wikidatas else names
            for at, relation, role in self.facts:
                yield from self._facts(entity, relation, role, row, at)

    def _names(self, entity: str, label: str, row: Cells) -> About | BadRow:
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


def _two_headers(name: str, first: int, second: int) -> BadFile:
    return BadFile(
        f"{name}: lines {first} and {second} both look like a header. Give each table a file or a sheet of its own, "
        'or name the line in a mapping, as {"header": 1}.'
    )


def _above_header(name: str, opening: list[Cells], header_at: int, mapping: ColumnMapping) -> Iterator[Row]:
    """A title is passed over, but neither rows of data nor another header are."""
    header, named = opening[header_at], sum(map(bool, opening[header_at].cells))
    for at, row in enumerate(opening[:header_at]):
        known, width = header_score(row, opening[at + 1 :], mapping)
        if known and width >= named:
            raise _two_headers(name, row.line, header.line)
        if width >= max(3, named):
            yield BadRow(name, row.line, "the row stands above the header")
        elif known and width > 1:
            yield Notice(
                f"{name}: line {header.line} is read as the header, not line {row.line}; all above is left out"
            )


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
    if not mapping.header:
        yield from _above_header(name, opening, header_at, mapping)
    elif mapping.header != reading.line:
        raise BadFile(f"{name}: the mapping has the header on line {mapping.header}, where no row begins.")
    values = Values(name, options.dates or mapping.dates, options.identifiers)
    values.is_from_wikidata = any(entity_in(c.example or "") for c in reading.columns if c.role in ("id", "subject"))
    asked = set(map(plain, mapping.columns))
    unused = [c.name for c in reading.columns if c.name and c.role == "ignore" and plain(c.name) not in asked]
    if reading.kind == "triples" and unused:
        yield Notice(f"{name}: not imported, as a triple has no place for them: the columns {', '.join(unused)}")
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE dates (subject, relation, text, lacks, line)")
        is_triples = reading.kind == "triples"
        table = _Triples(reading, values, mapping) if is_triples else _Entities(reading, values, mapping, scratch)
        for found in _body(table, opening[header_at], chain(opening[header_at + 1 :], records)):
            if type(found) is Pending and found.lacks is Lacks.DATE_ORDER:
                scratch.execute("INSERT INTO dates VALUES (?, ?, ?, ?, ?)", found)
            else:
                yield found
        yield from (values.settle_date(Pending(*date)) for date in scratch.execute("SELECT * FROM dates"))
    yield from map(Notice, values.notices)


def _without_headers(table: _Table, header: Cells, records: Iterator[Cells]) -> Iterator[Cells]:
    """The header may be repeated. Another one would put its values under the wrong columns."""
    names, is_triples = [cell.casefold() for cell in header.cells if cell], "subject" in table.at
    roles: list[Role] = ["subject", "relation"] if is_triples else ["id" if "id" in table.at else "label"]
    key_names = {table.cell(header.cells, role).casefold() for role in roles} | (set() if is_triples else KEY_HEADERS)
    suspect = {*names, *key_names}
    for row in records:
        if table.cell(row.cells, roles[0]).casefold() in suspect:
            own = [cell.casefold() for cell in row.cells if cell]
            if own == names:
                continue
            has_keys = all(table.cell(row.cells, role).casefold() in key_names for role in roles)
            if (has_keys or sorted(own) == sorted(names)) and not table.mapping.header:
                raise _two_headers(table.file, header.line, row.line)
        yield row


def _body(table: _Table, header: Cells, records: Iterator[Cells]) -> Iterator[Row]:
    width = len(table.columns)
    # A first column with no name holds row numbers, as pandas and R write them.
    unnamed = [at for at, column in enumerate(table.columns) if at and not column.name]
    errors = frozenset(CELL_ERRORS)
    for row, following in pairwise(chain(_without_headers(table, header, records), [None])):
        assert row
        cells = row.cells
        if row.fault:
            yield table.bad(row, row.fault)
        elif len(cells) < width:
            yield table.bad(
                row, f"the row has {len(cells)} of the header's {width} cells; a blank cell needs its separator"
            )
        elif (len(cells) > width and any(cells[width:])) or (unnamed and any(cells[at] for at in unnamed)):
            yield table.bad(row, "a cell has no column; name the column, or quote any value that holds the separator")
        elif not errors.isdisjoint(cells) and (cause := table.broken_name(cells)):
            yield table.bad(row, cause)
        else:
            yield from table.rows(row, following)
