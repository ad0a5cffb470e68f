import gzip
import json
import subprocess
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.fake_wikidata import item, statement
from benchmarks.server import KPSERVE, Server, eventually
from kpstore.changes import Delete, Redraft, Update, Upload
from kpstore.errors import BadFile, HasUploadedVectors
from kpstore.exporting import ENTITIES
from kpstore.records import Edit
from kpstore.store import Store
from kpstore.tables import key
from kpstore.write_queue import commit
from service.cluster import entries
from service.export import KEY_IDS, KEY_VECTORS, export
from service.importer import Workers
from service.memory import Memory
from service.settings import Settings
from tests.helpers import ask, facts, files_holding, linked, patch, put
from tests.helpers import import_text as load
from tests.importing import HEADER, contents, header, ids, stored

PARTS = "id,name,price,supplier\np1,Hex Bolt,1.10,Acme\np2,Wing Nut,007,ACME\np3,Cotter Pin,NA,Borex Ltd\n"
LINKS = {"columns": {"Supplier": "link"}}


def catalogue(count, price="5"):
    return "id,name,price\n" + "".join(f"p{n:02},Part {n},{price}\n" for n in range(count))


def counts(report):
    return report.changed.model_dump(exclude_defaults=True)


def upload_vectors(memory, entity, like):
    with memory.store.read() as view:
        groups = memory.kind.from_raw(memory.kind.raw(view, key(like)))
    memory.write(Upload(entity, groups)).result()


def test_several_files_make_one_import_in_any_order(memory):
    names = "\n".join(json.dumps({"id": i, "label": n}) for i, n in [("Q1", "Tesmira Volk"), ("Q2", "Astwold")])
    relations = [{"id": "P19", "label": "place of birth", "aliases": ["born in"]}]
    report = load(memory, "subject\tproperty\tobject\nQ1\tP19\tQ2\n", gzip.compress(names.encode()), relations)
    assert (report.status, report.entities, report.facts) == ("done", 3, 1)
    [evidence] = ask(memory, "Where was Tesmira Volk born?").evidence
    assert (evidence.relation, evidence.relation_label, evidence.object) == ("P19", "place of birth", "Astwold")
    assert linked(memory, "place of birth") == []


def test_an_object_is_no_answer_until_its_label_arrives(memory):
    report = load(memory, [item("Q1", "Tesmira Volk", P19="Q2")])
    assert "Q2" in report.notices[0]
    assert ask(memory, "Where was Tesmira Volk born?").answer is None
    load(memory, "id,label\nQ2,Astwold\n")
    for knowledge in ("grounded", "memory"):
        assert ask(memory, "Where was Tesmira Volk born?", knowledge=knowledge).answer == "Astwold"


def test_an_amount_never_comes_without_its_unit(memory):
    def amount(unit):
        return [statement({"amount": "+1.96", "unit": f"http://www.wikidata.org/entity/{unit}"}, "quantity")]

    entity = item("Q5", "Tower", P2048=amount("Q11573"), P2067=amount("Q777"))
    assert "Q777" in load(memory, [entity]).notices[0]
    assert stored(memory, "Q5") == [("P2048", "1.96 metre")]
    load(memory, [entity, item("Q777", "stone")])
    assert stored(memory, "Q5")[1] == ("P2067", "1.96 stone")


def test_link_columns_make_entities_once(memory):
    put(memory, "b1", "Borex Ltd.")
    report = load(memory, PARTS + "p4,Shim,2,73\n73,Washer,1,\n", mapping=LINKS)
    assert ids(memory) == ["73", "Acme", "b1", "p1", "p2", "p3", "p4"]
    assert ask(memory, "What does Acme supply?").answers == ["Hex Bolt", "Wing Nut"]
    assert stored(memory, "p4") == [("price", "2"), ("supplier", "73")] and "object_id" in report.notices[0]
    assert counts(load(memory, PARTS, mapping=LINKS)) == {}


def test_a_name_that_two_entities_have_is_not_linked(memory):
    table = "id,name,boss\na,Ilva Drenn,\nb,Ilva Drenn,\nc,Cy Dunn,Ilva Drenn\nd,Di Moss,cy dunn\n"
    report = load(memory, table, mapping={"columns": {"boss": "link"}})
    with memory.store.read() as view:
        assert [view.fact_tuples(key(e)) for e in "cd"] == [[("boss", "Ilva Drenn", None)], [("boss", None, "c")]]
    assert "several" in report.notices[0]


def test_a_mapping_with_a_misspelt_column_changes_nothing(memory):
    with pytest.raises(BadFile, match="Suplier"):
        load(memory, PARTS, mapping={"columns": {"Suplier": "link"}})
    assert ids(memory) == []


def test_an_import_replaces_the_relations_that_it_holds_and_keeps_the_rest(memory):
    put(memory, "e", "Loom", facts(town="Old", founder="Ann", size="9"), aliases=["the Loom"], description="a mill")
    report = load(memory, HEADER + "e,town,New\nother,town,X\ne,town,Newer\n", "id,SIZE\ne,\n")
    assert stored(memory, "e") == [("founder", "Ann"), ("town", "New"), ("town", "Newer")]
    found = header(memory, "e")
    assert (found.label, found.aliases, found.description) == ("Loom", ["the Loom"], "a mill")
    assert counts(report) == {"created": 1, "updated": 1, "added": 2, "replaced": 1, "removed": 1}
    assert [(e.action, e.relation, e.before) for e in report.examples if e.id == "e"] == [
        ("replace", "town", ["Old"]),
        ("remove", "size", ["9"]),
    ]


def test_only_what_changed_is_drafted_and_written(memory):
    load(memory, catalogue(20))
    before, drafted = header(memory, "p04").version, []
    workers = Workers(lambda sources: drafted.extend(sources) or memory.drafter(sources), 1)
    load(memory, catalogue(20).replace("Part 3,5", "Part 3,6").replace("price", "PRICE"), workers=workers)
    assert (drafted, header(memory, "p04").version) == ([("price", "6", False)], before)
    position = memory.position
    assert counts(load(memory, catalogue(3))) == {} and memory.position == position


def test_append_only_adds(memory):
    put(memory, "e", "Loom", facts(town="Old", size="9"), aliases=["the Loom"], description="a mill")
    load(memory, "id,name,aliases,description,town,size\ne,Mill,Wexley,,New,\n", append=True)
    found = header(memory, "e")
    assert (found.label, found.aliases, found.description) == ("Loom", ["the Loom", "Wexley"], "a mill")
    assert stored(memory, "e") == [("size", "9"), ("town", "New"), ("town", "Old")]


def test_a_dry_run_foretells_the_import_and_writes_nothing(memory):
    load(memory, catalogue(12), source="s")
    tonight, before = catalogue(11).replace("Part 3,5", "Part 3,") + "new,New,1\n", contents(memory)
    dry = load(memory, tonight, source="s", prune=True, dry_run=True)
    assert contents(memory) == before
    real = load(memory, tonight, source="s", prune=True)
    assert counts(dry) == counts(real) == {"created": 1, "updated": 1, "deleted": 1, "added": 1, "removed": 2}


@pytest.mark.parametrize("bad", ["e,office,Paris, Texas", 'e,office,"Paris, Texas', "garbled", ",office,x"])
def test_a_bad_row_does_not_cost_a_stored_value(memory, bad):
    load(memory, HEADER + 'e,office,Ulm\ne,office,"Paris, Texas"\n')
    report = load(memory, HEADER + f"e,office,Ulm\n{bad}\n")
    assert [(row.file, row.line) for row in report.bad_rows] == [("file0", 3)]
    assert stored(memory, "e") == [("office", "Paris, Texas"), ("office", "Ulm")]


def test_a_damaged_file_changes_nothing(memory):
    with pytest.raises(BadFile):
        load(memory, HEADER + "e,town,New\n", gzip.compress((HEADER + "a,b,c\n" * 9000).encode())[:-20])
    assert ids(memory) == []


def test_a_long_relation_is_replaced_in_pieces(memory):
    load(memory, HEADER + "".join(f"e,part,Q{n}\n" for n in range(100, 600)))
    report = load(memory, HEADER + "".join(f"e,part,Q{n}\n" for n in range(400, 850)))
    with memory.store.read() as view:
        assert [fact.object_id for fact in view.facts(key("e"))] == [f"Q{n}" for n in range(400, 850)]
    assert counts(report) == {"updated": 1, "replaced": 250, "removed": 50}


def test_prune_takes_only_what_its_source_gave(memory):
    load(memory, catalogue(5), HEADER + "p00,colour,red\n", source="shop")
    load(memory, "id,stock\np03,7\n", source="depot")
    put(memory, "mine", "Mine", facts(price="1"))
    patch(memory, "p04", add=facts(note="keep"))
    assert counts(load(memory, catalogue(2), source="shop")) == {}
    load(memory, catalogue(2), source="shop", prune=True, yes=True)
    assert {entity: stored(memory, entity) for entity in ids(memory)} == {
        "mine": [("price", "1")],
        "p00": [("price", "5")],
        "p01": [("price", "5")],
        "p03": [("stock", "7")],
        "p04": [("note", "keep")],
    }
    again = load(memory, catalogue(2), source="shop", prune=True)
    assert (counts(again), again.prune_held) == ({}, None)


@pytest.mark.parametrize(
    ("tonight", "cause"),
    [
        (catalogue(17), "above 10%"),
        (catalogue(19) + "x,y,z,1\n", "could not be read"),
        ("id,name,price\n", "20 of 20"),
        ("id,name\n" + "".join(f"p{n:02},Part {n}\n" for n in range(20)), "20 of 20 facts"),
        ("id,name\n" + "".join(f"other{n},Other {n}\n" for n in range(300)), "above 10%"),
    ],
    ids=range(5),
)
def test_prune_stops_to_ask(memory, tonight, cause):
    load(memory, catalogue(20), source="shop")
    report = load(memory, tonight, source="shop", prune=True)
    assert cause in report.prune_held and not report.is_complete
    assert stored(memory, "p19") == [("price", "5")]
    load(memory, tonight, source="shop", prune=True, yes=True)
    assert stored(memory, "p19") == []


def test_prune_drops_a_linked_name_with_its_last_row(memory):
    load(memory, PARTS, mapping=LINKS, source="s")
    load(memory, PARTS.rpartition("p3")[0], mapping=LINKS, source="s", prune=True, yes=True)
    assert ids(memory) == ["Acme", "p1", "p2"]


@pytest.mark.parametrize(
    ("filters", "with_facts"),
    [
        ({"ids": ["Q11", "Q13"]}, ["Q11", "Q13"]),
        ({"type": ["Human"]}, ["Q11", "Q12"]),
        ({"type": ["Q5"], "min_facts": 2}, ["Q11"]),
    ],
)
def test_filters_keep_the_names_that_chosen_entities_need(memory, filters, with_facts):
    people = [item("Q11", "Ann", P31="Q5", P19="Q13"), item("Q12", "Bo", P31="Q5")]
    load(memory, [*people, item("Q13", "Astwold", P31="Q14"), item("Q5", "human"), item("Q99", "unused")], **filters)
    assert [entity for entity in ids(memory) if stored(memory, entity)] == with_facts
    assert stored(memory, "Q11") == [("P19", "Astwold"), ("P31", "human")] and "Q99" not in ids(memory)


def test_a_redirect_moves_links_now_and_later(memory):
    load(memory, [item("Q11", "Ann", P19="Q20"), item("Q20", "Astwolde", P17="Q30")], HEADER + "Q20,our code,A1\n")
    load(memory, [{"entities": {"Q20": item("Q21", "Astwold", P1082="900")}}])
    load(memory, HEADER + "Q12,P19,Q20\n")
    assert stored(memory, "Q11") == stored(memory, "Q12") == [("P19", "Astwold")]
    assert stored(memory, "Q21") == [("P1082", "900"), ("our code", "A1")] and not header(memory, "Q20")


def test_erasure_leaves_nothing_in_sources_or_redirects(memory, tmp_path):
    rows = [
        {"id": "secret-one", "label": "Zed"},
        {"id": "old", "same_as": "secret-one"},
        {"id": "secret-two", "same_as": "x"},
    ]
    load(memory, rows, source="s")
    for entity in ("secret-one", "secret-two"):
        memory.write(Delete(entity, erase=True)).result()
    load(memory, rows, HEADER.replace("object", "object_id") + "a,friend,secret-two\n", source="s")
    assert files_holding(tmp_path / "store", b"secret-") == []


def test_uploaded_vectors_outlast_imports_and_pruning(memory):
    load(memory, catalogue(3), source="s")
    for entity in ("p01", "p02"):
        upload_vectors(memory, entity, like="p00")
    report = load(memory, catalogue(2, price="6"), source="s", prune=True, yes=True)
    assert (report.kept_back, report.is_complete) == (2, False)
    assert [stored(memory, entity)[0][1] for entity in ids(memory)] == ["6", "5", "5"]


def test_an_export_imports_back_to_an_equal_store(memory, tmp_path):
    load(memory, PARTS, [{"id": "was", "same_as": "p1"}], mapping=LINKS, source="shop")
    load(memory, HEADER + "".join(f"Q70,part,Q{n}\n" for n in range(100, 600)))
    odd = [
        *facts(date="31/01/2024", code="Q42", formula="=1+1", lines="a\nb"),
        {"relation": "r", "object": "x", "object_id": "gone"},
    ]
    put(
        memory,
        " 073/é",
        "Łódź",
        odd,
        aliases=["b", "a"],
        description="a town",
        sentences=["Ann Reed built it in 1921."],
    )
    upload_vectors(memory, "p2", like="p1")
    export(memory, tmp_path)
    with Memory(Settings(store=tmp_path / "copy")) as copy:
        assert load(copy, (tmp_path / ENTITIES).read_bytes()).is_complete
        assert contents(copy) == contents(memory)
        assert counts(load(copy, (tmp_path / ENTITIES).read_bytes())) == {}
    vectors = dict(zip((tmp_path / KEY_IDS).read_text().splitlines(), np.load(tmp_path / KEY_VECTORS), strict=True))
    assert np.array_equal(vectors[" 073/é"], memory.space.index.vector(key(" 073/é")))


def test_vectors_that_cannot_be_used_are_reported(memory):
    report = load(memory, [{"id": "a", "label": "A"}, {"id": "a", "vectors": "AAAA"}])
    assert [(row.line, row.message[:8]) for row in report.bad_rows] == [(2, "vectors:")]


def test_the_cluster_log_carries_sources_and_merges():
    changes = [
        Update("a", Edit(), True, imported=True, claims={"s": ["r"], "t": None}),
        Delete("b", imported=True, merged_into="a"),
    ]
    assert entries.decode(entries.encode(entries.Entry("id", changes, {}))).changes == changes


def test_any_series_of_pruned_imports_ends_as_the_last_alone_would(tmp_path):
    rows = st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from(["r", "s"]), st.sampled_from(["x,", "y,", ",a", ",b"])),
        max_size=6,
    )

    @settings(max_examples=15)
    @given(st.lists(rows, min_size=2, max_size=3))
    def check(nights):
        for night in nights:
            table = "subject,relation,object,object_id\n" + "".join(",".join(row) + "\n" for row in night)
            load(memory, table, source="s", prune=True, yes=True)
        with memory.store.read() as view:
            found = {
                (e, r, f"{text or ''},{link or ''}") for e in ids(memory) for r, text, link in view.fact_tuples(key(e))
            }
        assert found == set(night) and set(ids(memory)) <= {part.strip(",") for row in night for part in row}

    with Memory(Settings(store=tmp_path)) as memory:
        check()


def test_a_killed_import_goes_on_where_it_stopped(tmp_path):
    table = HEADER + "".join(f"e{n:03},code {r},v{n % 20}\n" for n in range(900) for r in "ab")
    (tmp_path / "facts.csv").write_text(table)
    with Server(tmp_path / "store") as server:
        server.http.post("/imports", content=table)
        eventually(lambda: server.http.get("/info").json()["store"]["facts"])
        server.kill()
    command = [*KPSERVE, "import", tmp_path / "facts.csv", "--store", tmp_path / "store", "--as-json"]
    added = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["changed"]["added"]
    with Memory(Settings(store=tmp_path / "store")) as memory:
        assert 0 < added < memory.store_info().facts == 1800
        assert counts(load(memory, table)) == {}


def test_erasure_stops_at_uploaded_vectors_that_spell_the_name(memory):
    load(memory, PARTS, mapping=LINKS)
    upload_vectors(memory, "p1", like="p1")
    with pytest.raises(HasUploadedVectors, match="p1"):
        memory.write(Delete("Acme", erase=True)).result()
    assert header(memory, "Acme")


def test_a_trained_store_trains_each_kp_once_and_keeps_no_outdated_name(tmp_path):
    """The KPs here are stand-ins that hold their syllabus, which shows what each was trained on."""
    store, trained = Store(tmp_path, "writer", lambda *_: [], create=True, trains=True), []

    def write(*changes):
        commit(store.apply, changes, lambda asked: trained.extend(asked) or {s: [repr(s).encode()] for s in asked})

    def kp(entity):
        with store.read() as view:
            return view.trained(key(entity))

    def imported(entity, **fields):
        return Update(entity, Edit(**fields), create=True, imported=True)

    with closing(store):
        write(imported("town", label="Astwold"), imported("spy", label="Zed Secret"), imported("a", label="Ann"))
        write(imported("a", add=[{"relation": "town", "object_id": "town"}]))
        write(imported("a", add=[{"relation": "friend", "object_id": "spy"}]))
        write(Redraft(64))
        assert sorted(syllabus.name for syllabus in trained) == ["Ann", "Astwold", "Zed Secret"]
        write(Update("town", Edit(label="Nerrow")))
        assert b"Astwold" not in kp("town")
        write(imported("a", remove=[{"relation": "friend"}]))
        assert b"Zed Secret" in kp("a")
        write(Delete("spy", erase=True))
        assert kp("a") is None


@pytest.mark.parametrize("filters", [{"ids": ["p00"]}, {"type": ["tool"]}, {"min_facts": 2}])
def test_prune_leaves_what_a_filter_leaves_out(memory, filters):
    files = catalogue(3), HEADER + "p00,type,tool\n"
    load(memory, *files, source="s")
    assert counts(load(memory, *files, source="s", prune=True, yes=True, **filters)) == {}


def test_prune_spares_what_a_user_made_filled_in_or_links_to(memory):
    put(memory, "p1", "Hex Bolt", aliases=["my bolt"])
    load(memory, PARTS, mapping=LINKS, source="s")
    load(memory, PARTS.replace("007", ""), mapping=LINKS, source="s")
    patch(memory, "p2", add=facts(price="mine"))
    put(memory, "u", "Ulm Works", [{"relation": "owner", "object_id": "Acme"}])
    load(memory, "id,name\np1,Hex Bolt\n", source="other")
    dry, real = (load(memory, "id,name\n", source="s", prune=True, yes=True, dry_run=dry) for dry in (True, False))
    load(memory, "id,name\n", source="other", prune=True, yes=True)
    assert ids(memory) == ["Acme", "p1", "p2", "u"] and counts(dry) == counts(real)
    assert (stored(memory, "p1"), stored(memory, "p2")) == ([], [("price", "mine")])


@pytest.mark.parametrize("bad", ['{"id": "a", "aliases": ["two"', '{"id": "a", "aliases": ["two"], "typo": 1}'])
def test_a_bad_row_costs_no_alias_sentence_or_description(memory, bad):
    first = {"id": "a", "aliases": ["one"], "sentences": ["It is old."], "description": ""}
    load(memory, [first, {"id": "a", "aliases": ["two"], "sentences": ["It is red."], "description": "a barn"}])
    before = contents(memory)
    assert load(memory, f"{json.dumps(first)}\n{bad}").bad_row_count == 1 and contents(memory) == before


def test_aliases_add_up_in_order_over_many_rows(memory):
    aliases = [f"alias {n}" for n in range(300, 0, -1)]
    load(memory, "id,name,aliases\n" + "".join(f"a,A,{alias}\n" for alias in aliases * 2))
    assert header(memory, "a").aliases == aliases


def test_facts_under_a_merged_id_follow_it_unless_it_gets_a_name(memory):
    load(memory, [item("Q11", "Ann"), {"id": "Q10", "same_as": "Q11"}])
    load(memory, HEADER + "Q10,note,mine\n")
    assert (ids(memory), stored(memory, "Q11")) == (["Q11"], [("note", "mine")])
    load(memory, [item("Q10", "Bo")])
    assert ids(memory) == ["Q10", "Q11"]
