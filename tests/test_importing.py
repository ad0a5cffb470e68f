import gzip
import json

import pytest

from kpstore.errors import BadFile
from kpstore.tables import key
from tests.helpers import ask, facts, import_text, linked, put

HEADER = "subject,relation,object\n"


def stored(memory, entity):
    with memory.store.read() as view:
        return [(fact.relation, view.spell(fact)) for fact in view.facts(key(entity))]


def test_several_files_make_one_import_in_any_order(memory):
    names = "\n".join(json.dumps({"id": i, "label": n}) for i, n in [("Q1", "Tesmira Volk"), ("Q2", "Astwold")])
    relations = json.dumps({"id": "P19", "label": "place of birth", "aliases": ["born in"]})
    report = import_text(memory, "subject\tproperty\tobject\nQ1\tP19\tQ2\n", gzip.compress(names.encode()), relations)
    assert (report.status, report.entities, report.facts) == ("done", 3, 1)
    [evidence] = ask(memory, "Where was Tesmira Volk born?").evidence
    assert (evidence.relation, evidence.relation_label, evidence.object) == ("P19", "place of birth", "Astwold")
    assert linked(memory, "place of birth") == []


def test_labels_may_arrive_in_a_later_import(memory):
    import_text(memory, HEADER + "Q1,P19,Q2\n")
    import_text(memory, "id,label\nQ1,Tesmira Volk\nQ2,Astwold\nP19,place of birth\n")
    assert ask(memory, "Where was Tesmira Volk born?", knowledge="memory").answer == "Astwold"


def test_an_import_replaces_the_relations_that_it_holds_and_keeps_the_rest(memory):
    put(memory, "e", "Loom", facts(town="Old", founder="Ann"), aliases=["the Loom"], description="a mill")
    import_text(memory, HEADER + "e,town,New\nother,town,X\ne,town,Newer\n")
    assert stored(memory, "e") == [("founder", "Ann"), ("town", "New"), ("town", "Newer")]
    with memory.store.read() as view:
        header = view.header(key("e"))
    assert (header.label, header.aliases, header.description) == ("Loom", ["the Loom"], "a mill")


def test_importing_again_writes_nothing(memory):
    import_text(memory, HEADER + "e,town,New\n")
    before = memory.info().store.sequence
    import_text(memory, HEADER + "e,town,New\n")
    assert memory.info().store.sequence == before


@pytest.mark.parametrize("bad", ["Paris, Texas", '"Paris, Texas'])
def test_a_bad_row_does_not_cost_a_stored_value(memory, bad):
    import_text(memory, HEADER + 'e,office,Ulm\ne,office,"Paris, Texas"\n')
    report = import_text(memory, HEADER + f"e,office,Ulm\ne,office,{bad}\n")
    assert [(row.file, row.line) for row in report.bad_rows] == [("file0", 3)]
    assert stored(memory, "e") == [("office", "Paris, Texas"), ("office", "Ulm")]


def test_a_damaged_file_changes_nothing(memory):
    with pytest.raises(BadFile):
        import_text(memory, HEADER + "e,town,New\n", gzip.compress((HEADER + "a,b,c\n" * 9000).encode())[:-20])
    assert memory.info().store.entities == 0
