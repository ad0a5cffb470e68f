"""Compares the staged rows with the store, and yields only the changes that make a difference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kpstore.changes import Delete, Upload
from kpstore.formats.wikidata_terms import ITS_LABEL, WIKIDATA
from kpstore.importing.options import ImportOptions
from kpstore.importing.pruning import ADOPTED, DESCRIPTION, SENTENCES, Pruning, retire
from kpstore.importing.report import SHOWN_VALUES
from kpstore.importing.resolving import Read, with_views
from kpstore.importing.staging import ANY_RELATION, Staged, Staging, Value, texts_of
from kpstore.importing.steps import FACTS_AT_ONCE, NAME_COST, SENTENCE_COST, Step, shown, update
from kpstore.records import PROPERTY, Fact, FactPattern
from kpstore.tables import Header, key
from kpstore.view import View

Values = dict[Value, Value]  # by what the store tells them apart: the link if there is one, else the text
NAMES_SHARE = 0.05  # of the progress


class _Difference(NamedTuple):
    relation: str
    values: list[Value]  # all that it will have
    added: list[Value]
    removed: list[Value]
    only_adds: bool


def _by_relation(facts: Iterable[tuple[str, str | None, str | None]]) -> dict[str, Values]:
    relations: dict[str, Values] = defaultdict(dict)
    for relation, text, link in facts:
        values = relations[relation]
        if text or link:
            values[(None, link) if link else (text, None)] = text, link
    return relations


def _facts(relation: str, values: Iterable[Value]) -> list[Fact]:
    return [Fact(relation=relation, object=text, object_id=link) for text, link in values]


def _batches(items: Sequence[Value]) -> Iterator[Sequence[Value]]:
    return (items[at : at + FACTS_AT_ONCE] for at in range(0, len(items), FACTS_AT_ONCE))


class Planner:
    def __init__(self, staging: Staging, read: Read, options: ImportOptions) -> None:
        self._staging, self._read, self._options, self._report = staging, read, options, staging.report
        self._sql = staging.database.execute
        self._has_gaps = bool(staging.one("SELECT 1 FROM incomplete"))
        self._pruning = Pruning(staging, read, options) if options.prune else None
        with read() as view:
            self._any_erased = bool(view.count(view.tables.erased))
        self.fraction = 0.0

    def phases(self) -> Iterator[Iterator[Step]]:
        """Each phase's steps must be committed before the next phase. Names go first, so no fact is drafted twice."""
        names = self._sql("SELECT id, label, fallback, aliases FROM entities ORDER BY id")
        yield with_views(self._read, names, self._names)
        yield with_views(self._read, self._staging.contents(), self._contents)
        if not self._options.append:
            yield with_views(self._read, self._sql("SELECT * FROM redirects"), self._merge)
            yield with_views(self._read, self._sql("SELECT id FROM deleted"), self._deleted)
        if self._pruning:
            yield self._pruning.steps()

    def _is_erased(self, view: View, entity: str | None) -> bool:
        return bool(self._any_erased and entity and view.was_erased(entity))

    def _only_adds(self, entity: str) -> bool:
        """To its aliases, sentences and description. A row that could not be read may have held some."""
        is_incomplete = self._has_gaps and ANY_RELATION in self._staging.incomplete(entity)
        return self._options.append or self._staging.rows_missing or is_incomplete

    def _names(self, view: View, row: tuple[str, str | None, str | None, str | None]) -> list[Step]:
        entity, label, fallback, listed = row
        self.fraction += NAMES_SHARE / self._report.entities
        if self._is_erased(view, entity):
            self._report.notice("Left out: an entity that was erased")
            return []
        header, aliases = view.header(key(entity)), texts_of(listed)
        if header is None:
            self._staging.count_change(entity, is_new=True)
            ours: dict[str, list[str]] | None = {self._options.source: []} if self._options.source else None
            return [Step([update(entity, ours, label=label or fallback, aliases=aliases)], NAME_COST)]
        claims = None
        if label == "":  # Wikidata's own label goes, and one that a user gave stays
            given, label = view.claims(key(entity)).get(WIKIDATA, []), None
            if ITS_LABEL in given and not self._options.append:
                label, claims = entity, {WIKIDATA: [part for part in given if part != ITS_LABEL]}
        if header.label == header.id:
            label = label or fallback
        elif self._options.append:
            label = None
        if aliases not in (None, header.aliases) and self._only_adds(entity):
            aliases = list(dict.fromkeys(header.aliases + (aliases or [])))
        if label in (None, header.label) and aliases in (None, header.aliases):
            return []
        self._staging.count_change(entity, is_new=False)
        if label and label != header.label:
            self._report.example(entity, "label", [header.label], [label])
        return [Step([update(entity, claims, label=label, aliases=aliases)], 1 + min(header.facts, 32))]

    def _contents(self, view: View, staged: Staged) -> list[Step]:
        self.fraction += (1 - NAMES_SHARE) * (1 + len(staged.facts)) / (self._report.entities + self._report.facts)
        if self._is_erased(view, staged.id):
            return []
        entity = key(staged.id)
        header = view.header(entity) or Header(staged.id, staged.id)
        held, differences = self._differences(view, staged, header)
        prose = self._prose(view, staged, header)
        steps = self._claim(view, staged, held)
        if not (differences or prose or staged.vectors):
            return steps
        uploaded = [group.drafts for group in view.uploaded(entity)]
        if not (differences or prose) and staged.vectors == uploaded:
            return steps
        if uploaded and (not staged.vectors or self._options.append):
            self._report.keep_back(staged.id)
            return steps
        self._staging.count_change(staged.id, is_new=False)
        self._tell(view, header, differences, prose)
        edits = list(self._edits(staged.id, differences, prose))
        if staged.vectors:  # in one commit, so that no kill can part an entity from its vectors
            changes = [change for step in edits for change in step.changes]
            edits = [Step([Upload(staged.id, []), *changes, Upload(staged.id, staged.vectors)], FACTS_AT_ONCE / 4)]
        return steps + edits

    def _claim(self, view: View, staged: Staged, held: Mapping[str, bool]) -> list[Step]:
        """Notes what the source holds. That only grows, until it is pruned or a blank cell gives a relation up."""
        if not (self._options.source or staged.sources):
            return []
        stored = view.claims(key(staged.id))
        wanted = {source: {*relations, *stored.get(source, ())} for source, relations in staged.sources.items()}
        if source := self._options.source:
            fields = {DESCRIPTION: staged.description, SENTENCES: staged.sentences}
            given = {n: bool(v) for n, v in fields.items() if v or (v is not None and not self._only_adds(staged.id))}
            given.update(held)
            wanted[source] = {r for r in (*wanted.get(source, stored.get(source, ())), *given) if given.get(r, True)}
            # An entity that a source makes is claimed along with its name.
            earlier = [relations for name, relations in stored.items() if name != WIKIDATA]
            if not earlier or any(ADOPTED in relations for relations in earlier):
                wanted[source].add(ADOPTED)
        claims = {name: listed for name in wanted if (listed := sorted(wanted[name])) != stored.get(name)}
        return [Step([update(staged.id, claims)], NAME_COST)] if claims else []

    def _prose(self, view: View, staged: Staged, header: Header) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if staged.description not in (None, header.description or ""):
            keeps_old = self._options.append if staged.description else self._only_adds(staged.id)
            if not (keeps_old and header.description):
                fields["description"] = staged.description
        if staged.sentences is not None:
            stored = [row.text for row in view.sentences(key(staged.id))]
            sentences = stored * self._only_adds(staged.id) + staged.sentences
            if set(sentences) != set(stored):
                fields["sentences"] = list(dict.fromkeys(sentences))
        return fields

    def _differences(self, view: View, staged: Staged, header: Header) -> tuple[dict[str, bool], list[_Difference]]:
        """-> for each relation that the files settle, whether it has values; and those that differ from the store"""
        if not staged.facts and staged.properties is None:
            return {}, []
        rows = view.fact_tuples(key(staged.id)) if header.facts else []
        if set(rows) == set(staged.facts):  # most of a nightly import
            return {row[0]: True for row in rows}, []
        stored = _by_relation(rows)
        facts = [fact for fact in staged.facts if not self._is_erased(view, fact[2])]
        if renamed := self._staging.respelled(view, {fact[0] for fact in facts}, stored.keys()):
            facts = [(renamed.get(relation, relation), text, link) for relation, text, link in facts]
        wanted = _by_relation(facts)
        if staged.properties is not None:
            wanted |= {r: {} for r in stored.keys() - {*staged.properties, *wanted} if PROPERTY.fullmatch(r)}
        incomplete = self._staging.incomplete(staged.id) if self._has_gaps else set()
        incomplete.update(self._staging.respelled(view, incomplete, stored.keys()).values())
        held, differences = {}, []
        for relation, values in wanted.items():
            is_incomplete = not incomplete.isdisjoint([ANY_RELATION, relation])
            if values or not (is_incomplete or self._options.append):
                held[relation] = bool(values)
            if values != (before := stored.get(relation, {})):
                differences += self._difference(relation, before, values, is_incomplete)
        return held, differences

    def _difference(self, relation: str, before: Values, after: Values, is_incomplete: bool) -> list[_Difference]:
        # A row that could not be read at all may have been the one value that is now missing.
        may_lack_a_row = self._staging.rows_missing and 0 < len(after) < len(before)
        if only_adds := self._options.append or is_incomplete or may_lack_a_row:
            after = after | before
        added = [value for identity, value in after.items() if before.get(identity) != value]
        removed = [value for identity, value in before.items() if after.get(identity) != value]
        return [_Difference(relation, list(after.values()), added, removed, only_adds)] if added or removed else []

    def _tell(self, view: View, header: Header, differences: list[_Difference], prose: dict[str, Any]) -> None:
        report, changed = self._report, self._report.changed
        for relation, _, added, removed, _ in differences:
            replaced = min(len(added), len(removed))
            changed.added += len(added) - replaced
            changed.replaced += replaced
            changed.removed += len(removed) - replaced
            if report.wants_example(bool(removed)):
                before, after = ([shown(view, self._staging, v) for v in vs[:SHOWN_VALUES]] for vs in (removed, added))
                report.example(header.id, self._staging.label(relation) or view.relation_label(relation), before, after)
        if "description" in prose and header.description:
            report.example(header.id, "description", [header.description], list(filter(None, [prose["description"]])))

    @staticmethod
    def _edits(entity: str, differences: list[_Difference], prose: dict[str, Any]) -> Iterator[Step]:
        """A relation changes in one commit, unless it is long: then its new values come before its old ones go."""
        fields: dict[str, Any] = {"set": [], "add": [], "remove": [], **prose}
        cost = len(prose) + SENTENCE_COST * len(prose.get("sentences", ()))
        for relation, values, added, removed, only_adds in differences:
            if len(values) > FACTS_AT_ONCE or len(removed) > FACTS_AT_ONCE:
                kept = {link for _, link in added if link}
                for name, items in (("add", added), ("remove", [v for v in removed if v[1] not in kept])):
                    for part in _batches(items):
                        yield Step([update(entity, **{name: _facts(relation, part)})], len(part))
                continue
            if not values:
                fields["remove"].append(FactPattern(relation=relation))
            fields["add" if only_adds else "set"] += _facts(relation, added if only_adds else values)
            cost += max(len(added), len(removed))
            if cost >= FACTS_AT_ONCE:
                yield Step([update(entity, **fields)], cost)
                fields, cost = {"set": [], "add": [], "remove": []}, 0
        if cost:
            yield Step([update(entity, **fields)], cost)

    def _merge(self, view: View, move: tuple[str, str]) -> list[Step]:
        old, new = move
        header = view.header(key(old))
        if (not header and view.redirect(old) == new) or self._is_erased(view, old) or self._is_erased(view, new):
            return []
        if view.has_upload(key(old)):
            self._report.keep_back(old)
            return []
        if header:
            self._report.changed.deleted += 1
            self._report.example(old, None, [header.label], [])
        return [Step([Delete(old, imported=True, merged_into=new)], NAME_COST + view.degree(key(old)))]

    def _deleted(self, view: View, row: tuple[str]) -> list[Step]:
        """Gone from Wikidata. What a user added to it stays."""
        properties = {fact.relation for fact in view.facts(key(row[0])) if PROPERTY.fullmatch(fact.relation)}
        return retire(view, self._staging, row[0], {*properties, DESCRIPTION}, {}, may_delete=True)
