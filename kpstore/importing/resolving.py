"""Settles what rows leave open, once all are read: names to link, units, redirects, and the filters."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import TypeVar

from kpstore.formats.columns import plain
from kpstore.formats.rows import About, Lacks, Triple
from kpstore.formats.wikidata_terms import WIKIDATA, is_link
from kpstore.importing.options import ImportOptions
from kpstore.importing.staging import Staging
from kpstore.names import NameKind, fold_name
from kpstore.records import MAX_ID, PROPERTY, QID
from kpstore.tables import key
from kpstore.view import View
from kpstore.wikidata_labels import COMMON_PROPERTIES, COMMON_UNITS, NO_UNIT

Read = Callable[[], AbstractContextManager[View]]
Item = TypeVar("Item")
Result = TypeVar("Result")
ITEMS_A_VIEW = 100
MAX_REDIRECTS = 8  # in a chain
_IS_NAMED = "coalesce(label, aliases) NOT NULL"
_TYPE_RELATIONS = ("instance of", "type", "kind", "class", "category", "is a")


def with_views(read: Read, items: Iterator[Item], work: Callable[[View, Item], list[Result]]) -> Iterator[Result]:
    """No snapshot stays open while the caller writes, or for long."""
    while batch := list(islice(items, ITEMS_A_VIEW)):
        with read() as view:
            results = [result for item in batch for result in work(view, item)]
        yield from results


class Resolver:
    def __init__(self, staging: Staging, read: Read, options: ImportOptions) -> None:
        self._staging, self._read, self._options = staging, read, options
        self._sql, self._report = staging.database.execute, staging.report

    def run(self) -> None:
        self._sql("CREATE INDEX by_subject ON facts (subject)")
        self._sql("INSERT OR IGNORE INTO entities (id) SELECT DISTINCT subject FROM facts")
        if self._staging.one("SELECT 1 FROM pending"):
            self._settle_pending()
        self._settle_redirects()
        if self._options.ids is not None or self._options.type or self._options.min_facts:
            self._filter()
        self._report.entities = self._staging.one("SELECT count(*) FROM entities")
        self._report.facts = self._staging.one("SELECT count(coalesce(object, object_id)) FROM facts")
        self._note_missing_labels()

    def _label(self, view: View, entity: str) -> str | None:
        return self._staging.label(entity) or view.label(key(entity))

    def _settle_pending(self) -> None:
        self._sql("CREATE TABLE names (name TEXT, id TEXT, PRIMARY KEY (name, id)) WITHOUT ROWID")
        if self._staging.one("SELECT 1 FROM pending WHERE lacks = ?", Lacks.ENTITY):
            self._staging.database.create_function("folded", 1, fold_name)
            self._sql("INSERT INTO names SELECT folded(label), id FROM entities WHERE label NOT NULL")
        for fact in with_views(self._read, self._sql("SELECT * FROM pending"), self._settled):
            self._sql("INSERT INTO facts VALUES (?, ?, ?, ?)", fact)
        self._sql("INSERT OR IGNORE INTO entities (id) SELECT DISTINCT subject FROM pending")

    def _settled(self, view: View, row: tuple[str, str, str, int, str]) -> list[Triple]:
        subject, relation, text, lacks, unit = row
        if lacks == Lacks.ENTITY:
            entity = text if is_link(subject, text) else self._entity_named(view, text)
            return [Triple(subject, relation, None if entity else text, entity)]
        if unit == NO_UNIT:
            return [Triple(subject, relation, text)]
        if label := COMMON_UNITS.get(unit) or self._label(view, unit):
            return [Triple(subject, relation, f"{text} {label}")]
        self._report.notice(f"Left out: an amount whose unit {unit} has no label. Import that entity, and these again")
        self._staging.mark_incomplete(subject, relation)
        return []

    def _entity_named(self, view: View, text: str) -> str | None:
        """By id and then by label, in the files and then in the store. A name that is new becomes an entity."""
        if self._staging.has(text):
            return text
        name = fold_name(text)
        found = [row[0] for row in self._sql("SELECT id FROM names WHERE name = ? AND name != '' LIMIT 2", (name,))]
        if not found:
            found = self._stored_as(view, text, name)
            # An entity that imports made lasts as long as any source names it.
            if len(found) == 1 and view.claims(key(found[0])).keys() - {WIKIDATA}:
                self._staging.add_entity(About(found[0]))
        if len(found) > 1:
            self._report.notice(f"{text!r} stays text, as several entities have that name. Give its id")
            return None
        if found or len(text) > MAX_ID or not text.isprintable() or QID.fullmatch(text):
            return found[0] if found else None
        self._staging.add_entity(About(text, fallback=text))
        self._sql("INSERT INTO names VALUES (?, ?)", (name, text))
        return text

    @staticmethod
    def _stored_as(view: View, text: str, name: str) -> list[str]:
        if view.header(key(text)) and not QID.fullmatch(text):
            return [text]
        headers = (view.header(entity) for entity, kind in view.named(name) if name and kind is NameKind.LABEL)
        return [header.id for header in headers if header and not view.names_a_relation(header)]

    def _target(self, view: View, entity: str) -> str:
        """Where a chain of redirects ends. An id that the files give names of its own leads nowhere."""
        start = entity
        for _ in range(MAX_REDIRECTS):
            moved: str | None = self._staging.one("SELECT new FROM redirects WHERE old = ?", entity)
            if not moved and (stored := view.redirect(entity)):
                is_named = self._staging.one(f"SELECT {_IS_NAMED} FROM entities WHERE id = ?", entity)
                moved = None if is_named else stored
            if not moved:
                return entity
            entity = moved
        return start

    def _settle_redirects(self) -> None:
        with self._read() as view:
            if not (view.count(view.tables.redirects) or self._staging.one("SELECT 1 FROM redirects")):
                return
        self._sql("CREATE TABLE moves (old TEXT PRIMARY KEY, new TEXT, is_new) WITHOUT ROWID")
        candidates = self._sql(f"""
            SELECT old, 1 FROM redirects
            UNION ALL SELECT id, 1 FROM entities WHERE NOT ({_IS_NAMED})
            UNION ALL SELECT DISTINCT object_id, 0 FROM facts
        """)

        def move(view: View, row: tuple[str | None, int]) -> list[tuple[str, str, int]]:
            old, is_new = row
            return [(old, new, is_new)] if old and (new := self._target(view, old)) != old else []

        for row in with_views(self._read, candidates, move):
            self._sql("INSERT OR IGNORE INTO moves VALUES (?, ?, ?)", row)
        self._staging.database.executescript("""
            DELETE FROM redirects;
            INSERT INTO redirects SELECT old, new FROM moves WHERE is_new;
            UPDATE facts SET object_id = new FROM moves WHERE object_id = old;
            UPDATE facts SET subject = new FROM redirects WHERE subject = old;
            UPDATE OR IGNORE incomplete SET subject = new FROM redirects WHERE subject = old;
            INSERT INTO more SELECT new, NULL, sentences FROM entities JOIN redirects ON id = old
                WHERE sentences NOT NULL;
            UPDATE OR IGNORE entities SET id = new FROM redirects WHERE id = old;
            DELETE FROM entities WHERE id IN (SELECT old FROM redirects);
        """)
        for fact in with_views(self._read, self._sql("SELECT * FROM redirects"), self._carried_over):
            self._staging.add_facts([fact])
        self._staging.join_lists()

    def _carried_over(self, view: View, move: tuple[str, str]) -> list[Triple]:
        """What the store holds under a merged id goes to the new one, unless the files have newer word of it."""
        old, new = move
        if self._options.append or not (header := view.header(key(old))) or view.has_upload(key(old)):
            return []
        self._report.notice(f"{old} was merged into {new}")
        given, heir = self._staging.relations(new), view.header(key(new))
        is_known = heir or self._staging.has(new)
        sentences = [row.text for row in view.sentences(key(old))]
        self._staging.add_entity(
            About(
                new,
                aliases=None if is_known else header.aliases,
                description=None if is_known else header.description,
                sentences=sentences + [row.text for row in view.sentences(key(new))] if sentences else None,
                fallback=view.label(key(old)),
            )
        )
        facts = [fact for fact in view.facts(key(old)) if not (given and PROPERTY.fullmatch(fact.relation))]
        for fact in facts:
            self._staging.mark_incomplete(new, fact.relation)
        return [Triple(new, fact.relation, fact.object, fact.object_id) for fact in facts]

    def _filter(self) -> None:
        """What is not chosen keeps only its names, and those only if a chosen entity refers to it."""
        options, database = self._options, self._staging.database
        self._sql("CREATE TABLE chosen (id TEXT PRIMARY KEY) WITHOUT ROWID")
        if options.ids is None:
            self._sql("INSERT INTO chosen SELECT id FROM entities")
        else:
            database.executemany("INSERT OR IGNORE INTO chosen VALUES (?)", zip(options.ids, strict=True))
            self._sql("INSERT OR IGNORE INTO chosen SELECT new FROM redirects WHERE old IN chosen")
            self._sql("DELETE FROM deleted WHERE id NOT IN chosen")
        if options.min_facts:
            count = "count(DISTINCT relation || char(31) || coalesce(object_id, object))"
            enough = f"SELECT subject FROM facts GROUP BY subject HAVING {count} >= ?"
            self._sql(f"DELETE FROM chosen WHERE id NOT IN ({enough})", (options.min_facts,))
        if options.type:
            self._keep_types()
        database.executescript("""
            INSERT INTO left_out SELECT id FROM entities WHERE id NOT IN chosen;
            DELETE FROM facts WHERE subject NOT IN chosen;
            DELETE FROM entities WHERE id NOT IN chosen
                AND id NOT IN (SELECT relation FROM facts UNION SELECT object_id FROM facts WHERE object_id NOT NULL);
            UPDATE entities SET description = NULL, sentences = NULL, vectors = NULL, sources = NULL, properties = NULL
                WHERE id NOT IN chosen;
            DELETE FROM redirects WHERE new NOT IN (SELECT id FROM entities);
        """)
        if not self._staging.one("SELECT 1 FROM entities"):
            self._report.notice("No entity in the files passes the filters")

    def _keep_types(self) -> None:
        wanted = set(map(plain, self._options.type))

        def says_type(view: View, row: tuple[str]) -> list[tuple[str]]:
            label = self._label(view, row[0]) or COMMON_PROPERTIES.get(row[0], row[0])
            return [row] * (plain(label) in _TYPE_RELATIONS)

        def is_wanted(view: View, row: tuple[str, str | None, str | None]) -> list[tuple[str]]:
            subject, text, link = row
            names = filter(None, [text, link, link and self._label(view, link)])
            return [(subject,)] * (not wanted.isdisjoint(map(plain, names)))

        self._staging.database.executescript("CREATE TABLE typing (relation TEXT); CREATE TABLE typed (id TEXT)")
        for row in with_views(self._read, self._sql("SELECT DISTINCT relation FROM facts"), says_type):
            self._sql("INSERT INTO typing VALUES (?)", row)
        types = self._sql("SELECT subject, object, object_id FROM facts WHERE relation IN typing")
        for row in with_views(self._read, types, is_wanted):
            self._sql("INSERT INTO typed VALUES (?)", row)
        self._sql("DELETE FROM chosen WHERE id NOT IN typed")

    def _note_missing_labels(self) -> None:
        def unnamed(view: View, row: tuple[str]) -> list[str]:
            is_bare = QID.fullmatch(row[0]) or (PROPERTY.fullmatch(row[0]) and row[0] not in COMMON_PROPERTIES)
            return [row[0]] if is_bare and not self._label(view, row[0]) else []

        for column, kind in (("object_id", "values"), ("relation", "relations")):
            query = f"""SELECT DISTINCT {column} FROM facts WHERE {column} GLOB '[PQ]*'
                AND coalesce(object, object_id) NOT NULL
                AND NOT EXISTS (SELECT 1 FROM entities WHERE id = {column} AND label != '')"""
            found = with_views(self._read, self._sql(query), unnamed)
            if first := next(found, None):
                count = 1 + sum(1 for _ in found)
                self._report.notice(f"{kind.capitalize()} that wait for their labels: {count:,}, such as {first}")
