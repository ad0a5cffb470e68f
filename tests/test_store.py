"""The store alone. Slots are opaque to it, so here a statement's slots are its own text."""

import shutil
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from kpstore.changes import Delete, Expect, Redraft, Statement, Undrafted, Update
from kpstore.errors import NotFound, VersionConflict
from kpstore.names import name_rows
from kpstore.records import Edit
from kpstore.slot_sync import INCOMING_SLOTS
from kpstore.store import Store
from kpstore.tables import Side, key, scan
from kpstore.transaction import REDRAFT_AT_ONCE
from kpstore.write_queue import Priority, WriteQueue, commit, redrafts_pending
from models.spans import salient_spans
from tests.helpers import facts, put_change


def spell_out(sources):
    return {source: [repr(tuple(source)).encode()] for source in sources}


def open_store(path):
    return Store(path, "writer", salient_spans, create=True)


def write(store, *changes):
    return commit(store.apply, changes, spell_out)[0]


def slots_of(store, entity, *sides):
    with store.read() as view:
        return sorted(draft for group in view.kp(key(entity), sides=sides) for draft in group.drafts)


def drafted(*statements):
    return sorted(repr(tuple(Statement(*statement))).encode() for statement in statements)


def link(relation, target):
    return {"relation": relation, "object_id": target}


@pytest.fixture
def store(tmp_path):
    opened = open_store(tmp_path)
    yield opened
    opened.close()


def test_a_linked_fact_has_slots_on_both_sides(store):
    write(store, put_change("a", "Austen"), put_change("e", "Emma", [link("author", "a")]))
    assert slots_of(store, "e", Side.OWN) == drafted(("author", "Austen"))
    assert slots_of(store, "a", Side.INCOMING) == drafted(("author", "Emma", True))


def test_names_alone_need_no_draft(store):
    assert store.apply([put_change("a", "Austen", aliases=["Jane"])], {})[0].created


def test_an_edit_drafts_only_what_it_changes(store):
    write(store, put_change("a", "Big", [{"relation": "part", "object": str(n)} for n in range(300)]))
    with pytest.raises(Undrafted) as needed:
        store.apply([Update("a", Edit(set=facts(town="Ulm")))], {})
    assert needed.value.sources == [Statement("town", "Ulm")]


def test_versions_ignore_incoming_facts_and_unchanged_writes(store):
    version = write(store, put_change("a", "Austen")).version
    write(store, put_change("e", "Emma", [link("author", "a")]))
    assert write(store, put_change("a", "Austen"))[:2] == (version, False)


def test_a_version_is_never_used_again_after_a_delete(store):
    first = write(store, put_change("a", "A")).version
    write(store, Delete("a"))
    assert write(store, put_change("a", "A")).version > first


def test_the_version_is_checked_again_after_drafting(store):
    version = write(store, put_change("a", "A")).version

    def draft_while_another_writes(sources):
        write(store, Update("a", Edit(label="B")))
        return spell_out(sources)

    with pytest.raises(VersionConflict):
        change = Update("a", Edit(add=facts(town="Ulm")), expect=Expect(frozenset([version])))
        commit(store.apply, [change], draft_while_another_writes)
    assert slots_of(store, "a", Side.OWN) == []


def test_changes_in_one_call_are_all_or_nothing(store):
    with pytest.raises(NotFound):
        write(store, put_change("a", "A"), Delete("absent"))
    with store.read() as view:
        assert view.header(key("a")) is None
        assert view.sequence == 0


def test_a_hub_caps_its_slots_but_not_its_answers(store):
    write(store, put_change("hub", "Hub"), *(put_change(f"s{n:02}", f"S{n}", [link("town", "hub")]) for n in range(30)))
    write(store, Delete("s00"))
    assert slots_of(store, "hub", Side.INCOMING) == drafted(
        *(("town", f"S{n + 1}", True) for n in range(INCOMING_SLOTS))
    )
    with store.read() as view:
        [group] = view.kp(key("hub"))
        assert len(list(view.evidence(view.header(key("hub")), group))) == 29


def test_the_redraft_queue_survives_a_restart(tmp_path):
    store, count = open_store(tmp_path), 3 * REDRAFT_AT_ONCE
    write(store, put_change("hub", "Old"), *(put_change(f"s{n:03}", "S", [link("town", "hub")]) for n in range(count)))
    write(store, Update("hub", Edit(label="New")))
    last = f"s{count - 1:03}"
    assert slots_of(store, last, Side.OWN) == drafted(("town", "Old"))
    with store.read() as view:
        assert view.spell(next(view.facts(key(last)))) == "New"
    store.close()
    store = open_store(tmp_path)
    queue = WriteQueue(store, store.apply, spell_out)
    queue.finish_redrafts()
    queue.close()
    assert slots_of(store, last, Side.OWN) == drafted(("town", "New"))
    store.close()


def test_a_bare_qid_waits_for_its_label(store):
    write(store, put_change("a", "A", [link("founder", "Q7")]))
    assert slots_of(store, "a", Side.OWN) == []
    write(store, put_change("Q7", "Tesmira Volk"))
    assert slots_of(store, "a", Side.OWN) == drafted(("founder", "Tesmira Volk"))


def test_deleting_an_unlabelled_entity_makes_no_bare_qid(store):
    write(store, put_change("Q1", "Q1"), put_change("b", "B", [link("founder", "Q1")]))
    write(store, Delete("Q1"))
    assert slots_of(store, "b", Side.OWN) == slots_of(store, "Q1", Side.INCOMING) == []


def test_unlabelled_subjects_take_no_place_under_the_cap(store):
    unlabelled = [put_change(f"Q{n}", f"Q{n}", [link("author", "a")]) for n in range(1, 6)]
    write(store, put_change("a", "Austen"), *unlabelled, put_change("Q6", "Emma", [link("author", "a")]))
    assert slots_of(store, "a", Side.INCOMING) == drafted(("author", "Emma", True))


def test_a_redrafts_bookmark_keeps_no_erased_id(store):
    write(store, put_change("hub", "Old"), *(put_change(f"s{n:03}", "S", [link("town", "hub")]) for n in range(99)))
    write(store, Update("hub", Edit(label="New")), Delete(last := f"s{REDRAFT_AT_ONCE - 1:03}", erase=True))
    store.copy(store.data / "copy")
    assert last.encode() not in (store.data / "copy/data.mdb").read_bytes()


def test_interactive_writes_pass_waiting_imports(store):
    entered, release, order = threading.Event(), threading.Event(), []

    def slow(sources):
        entered.set()
        release.wait(30)
        return spell_out(sources)

    queue = WriteQueue(store, store.apply, slow)
    queue.submit([put_change("first", "F", facts(a="b"))], Priority.BULK)
    entered.wait(30)
    futures = [queue.submit([put_change(p.name, "X")], p) for p in (Priority.BULK, Priority.INTERACTIVE)]
    release.set()
    order = [future.result()[0].version for future in futures]
    queue.close()
    assert order[1] < order[0]


IDS = ["a", "b", "ab", "é/%", "🎻" * 128, "🎻" * 127 + "x"]
ids, labels = st.sampled_from(IDS), st.sampled_from(["Ann", "Bo Ray", "Ann " * 100 + "Lee"])
relations = st.sampled_from(["town", "town hall", "a", "r" * 500])  # "a" is also an entity, which then names it
values = st.one_of(st.tuples(st.sampled_from(["Ulm", "Ann", "x\0y", "v" * 900]), st.none()), st.tuples(st.none(), ids))
fact_lists = st.lists(st.tuples(relations, values).map(lambda pair: (pair[0], *pair[1])), max_size=4)


def as_facts(triples):
    return [{"relation": relation, "object": text, "object_id": target} for relation, text, target in triples]


class StoreAgainstDictionary(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.path = Path(tempfile.mkdtemp())
        self.store, self.labels, self.facts = open_store(self.path), {}, {}

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.path)

    def spelled(self, text, target):
        return text or self.labels.get(target, target)

    @rule(entity=ids, label=labels, own=fact_lists)
    def put(self, entity, label, own):
        assert write(self.store, put_change(entity, label, as_facts(own))).created == (entity not in self.labels)
        self.labels[entity], self.facts[entity] = label, set(own)

    @rule(
        entity=ids,
        label=st.none() | labels,
        added=fact_lists,
        replaced=fact_lists,
        dropped=st.lists(relations, max_size=1),
    )
    def patch(self, entity, label, added, replaced, dropped):
        edit = Edit(label=label, add=as_facts(added), set=as_facts(replaced), remove=[{"relation": r} for r in dropped])
        if entity not in self.labels:
            with pytest.raises(NotFound):
                write(self.store, Update(entity, edit))
            return
        write(self.store, Update(entity, edit))
        gone = {*dropped, *(fact[0] for fact in replaced)}
        self.facts[entity] = {fact for fact in self.facts[entity] if fact[0] not in gone} | {*added, *replaced}
        self.labels[entity] = label or self.labels[entity]

    @rule(entity=ids, erase=st.booleans())
    def delete(self, entity, erase):
        if entity in self.labels:
            write(self.store, Delete(entity, erase))
            label, _ = self.labels.pop(entity), self.facts.pop(entity)
            for own in self.facts.values():
                pointing = {fact for fact in own if fact[2] == entity}
                own -= pointing
                own |= {(fact[0], label, None) for fact in pointing if not erase}

    @rule()
    def restart(self):
        self.store.close()
        self.store = open_store(self.path)

    @invariant()
    def records_and_indexes_agree(self):
        with self.store.read() as view:
            headers = list(view.headers())
            assert {header.id: header.label for header in headers} == self.labels
            for header in headers:
                stored = [(row.relation, row.object, row.object_id) for row in view.facts(key(header.id))]
                assert set(stored) == self.facts[header.id] and header.facts == len(stored)
            every = [fact for own in self.facts.values() for fact in own]
            assert view.count(view.tables.facts) == view.count(view.tables.uses) == len(every)
            assert view.count(view.tables.incoming) == sum(fact[2] is not None for fact in every)
            assert all(view.degree(key(entity)) == sum(fact[2] == entity for fact in every) for entity in IDS)
            assert {row for row, _ in scan(view.txn, view.tables.names, b"")} == {
                r for h in headers for r in name_rows(h)
            }
            logged = list(view.changed_since(0))
            assert len(logged) == len(set(logged)) and set(map(key, self.labels)) <= set(logged)

    @invariant()
    def slots_say_what_the_facts_say(self):
        while redrafts_pending(self.store):
            write(self.store, Redraft(3))
        for entity in IDS:
            own = [
                (self.labels.get(r, r), self.spelled(text, target)) for r, text, target in self.facts.get(entity, ())
            ]
            assert slots_of(self.store, entity, Side.OWN) == drafted(*own)
            assert slots_of(self.store, entity, Side.NAME) == (drafted(("name", self.labels[entity])) if own else [])
            incoming = []
            for relation in {fact[0] for own in self.facts.values() for fact in own if entity in self.labels}:
                subjects = sorted((s for s, own in self.facts.items() if (relation, None, entity) in own), key=key)
                incoming += [
                    (self.labels.get(relation, relation), self.labels[s], True) for s in subjects[:INCOMING_SLOTS]
                ]
            assert slots_of(self.store, entity, Side.INCOMING) == drafted(*incoming)


TestStoreAgainstDictionary = StoreAgainstDictionary.TestCase
TestStoreAgainstDictionary.settings = settings(max_examples=40, stateful_step_count=25)
