import pytest

from kpstore.changes import Delete
from kpstore.view import View
from tests.helpers import ask, facts, patch, put


@pytest.mark.parametrize("knowledge", ["grounded", "memory"])
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is the capital of Germany?", "Berlin"),
        ("where was marie curie born", "Warsaw"),
        ("When was Albert Einstein born?", "1879-03-14"),
        ("Who wrote Pride and Prejudice?", "Jane Austen"),
        ("What is the atomic number of mercury?", "80"),
        ("Tell me about Germany.", "country in Central Europe"),
        ("Who is Marie Curie?", "Polish-French physicist and chemist"),
    ],
)
def test_the_demo_answers(demo, question, answer, knowledge):
    assert ask(demo, question, knowledge=knowledge).answer == answer


def test_an_inverse_question_lists_every_value_in_pages(demo):
    whole = ask(demo, "What did Austen write?")
    assert sorted(whole.answers) == ["Emma", "Pride and Prejudice"]
    assert {(fact.relation, fact.object_id) for fact in whole.evidence} == {("author", "Q36322")}
    first = ask(demo, "What did Austen write?", limit=1)
    second = ask(demo, "What did Austen write?", limit=1, offset=first.next_offset)
    assert (first.answers + second.answers, second.next_offset, second.answer) == (whole.answers, None, whole.answer)


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("What is the shoe size of Alan Turing?", "no_fact"),
        ("What is the capital of Zorblaxia?", "no_entity"),
        ("?", "no_entity"),
    ],
)
def test_it_says_why_it_has_no_answer(demo, question, reason):
    reply = ask(demo, question)
    assert (reply.answer, reply.answers, reply.evidence, reply.reason) == (None, [], [], reason)


def test_the_threshold_is_adjustable(demo):
    assert ask(demo, "What is the shoe size of Alan Turing?", min_confidence=0).answer is not None
    strict = ask(demo, "What is the capital of Germany?", min_confidence=1)
    assert strict.answer is None and 0.5 < strict.confidence < 1


def test_given_entities_skip_linking(demo):
    assert ask(demo, "What is its capital?", entities=["Q183"]).answer == "Berlin"
    assert ask(demo, "What is the capital of France?", entities=["Q183", "Q142", "Q17"]).answer == "Paris"
    assert ask(demo, "What is the capital of Alan Turing?", entities=["Q183", "Q7251"]).reason == "no_fact"
    assert ask(demo, "What is its capital?", entities=["Q183", "Q142"]).reason == "ambiguous"


def test_memory_mode_cannot_reach_stored_facts(demo, monkeypatch):
    for method in ("fact", "facts", "sentences", "evidence", "spell", "label"):
        monkeypatch.delattr(View, method)
    reply = ask(demo, "What is the capital of Germany?", knowledge="memory", entities=["Q183"])
    assert (reply.answer, reply.evidence) == ("Berlin", [])


def test_mode_none_ignores_the_store(memory):
    before = ask(memory, "What is the capital of Tarn Isle?", knowledge="none")
    put(memory, "isle", "Tarn Isle", facts(capital="Oldport"))
    assert ask(memory, "What is the capital of Tarn Isle?", knowledge="none") == before
    assert before.answer not in (None, "Oldport")


def test_private_relations_and_near_misses(memory):
    put(memory, "bike", "Kestrel 9", facts(listPrice="$900", sale_price="$750", WEIGHT_KG="11.2", supplier="Oakline"))
    for question, answer in [
        ("What is the sale price of Kestrel 9?", "$750"),
        ("What is the list price of Kestrel 9?", "$900"),
        ("How heavy is the Kestrel 9?", "11.2"),
        ("Who supplies Kestrel 9?", "Oakline"),
        ("What colour is Kestrel 9?", None),
    ]:
        assert ask(memory, question).answer == answer


def test_equal_values_cite_the_asked_relation(memory):
    put(memory, "p", "Ora Venn", [{"relation": r, "object": "Ulm"} for r in ("place of birth", "place of death")])
    assert [fact.relation for fact in ask(memory, "Where did Ora Venn die?").evidence] == ["place of death"]


def test_a_many_valued_relation_does_not_outvote_the_rest(memory):
    cast = [{"relation": "cast member", "object": f"Actor {n}"} for n in range(150)]
    put(memory, "f", "Night Harbour", cast + facts(director="Ida Lund"))
    assert ask(memory, "Who directed Night Harbour?", knowledge="memory").answer == "Ida Lund"
    assert len(ask(memory, "Who acted in Night Harbour?", limit=1000).answers) == 150


def test_a_rename_shows_in_both_modes_and_a_delete_leaves_text(memory):
    put(memory, "town", "Oldport")
    put(memory, "isle", "Tarn Isle", [{"relation": "capital", "object_id": "town"}])
    patch(memory, "town", label="Newhaven")
    question = "What is the capital of Tarn Isle?"
    assert [ask(memory, question, knowledge=mode).answer for mode in ("grounded", "memory")] == ["Newhaven"] * 2
    memory.write(Delete("town")).result()
    assert [(fact.object, fact.object_id) for fact in ask(memory, question).evidence] == [("Newhaven", None)]


def test_a_link_can_be_removed_by_its_text(memory):
    put(memory, "town", "Oldport")
    put(memory, "isle", "Tarn Isle", [{"relation": "capital", "object_id": "town"}])
    patch(memory, "isle", remove=facts(capital="Oldport"))
    assert ask(memory, "What is the capital of Tarn Isle?").reason == "no_fact"


def test_sentences_answer_and_are_the_evidence(memory):
    sentences = [
        "Night Harbour is a 1987 drama film directed by Ida Lund.",
        "The music was composed by Pavel Orsk, and it was filmed in Trieste.",
    ]
    put(memory, "f", "Night Harbour", sentences=sentences)
    reply = ask(memory, "Who directed Night Harbour?")
    assert (reply.answer, reply.evidence[0].sentence) == ("Ida Lund", sentences[0])
    assert ask(memory, "Who composed the music for Night Harbour?", knowledge="memory").answer == "Pavel Orsk"
    patch(memory, "f", sentences=sentences[1:])
    assert ask(memory, "Who directed Night Harbour?", min_confidence=0).evidence[0].sentence == sentences[1]


def test_a_value_too_long_for_memory_is_marked_as_cut(memory):
    long = "The quick brown fox jumps over the lazy dog near the river bank. " * 10 + "End"
    put(memory, "n", "Memo Seven", facts(summary=long))
    assert ask(memory, "What is the summary of Memo Seven?").answer == long
    assert ask(memory, "What is the summary of Memo Seven?", knowledge="memory").answer.endswith("...")
