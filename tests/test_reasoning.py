"""Multi-hop questions, choices, and the questions that no lookup answers."""

from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kpstore.changes import Delete
from kpstore.view import View
from models.reasoning import arrays, local_graph, phrases, recipe
from models.reasoning.parser import MAX_HOPS, Hop, Parser
from service.memory import Memory
from service.reasoning import walk
from service.schemas import AnswerRequest
from service.settings import Settings
from tests.helpers import ask, facts, patch, put, put_change

MODES = pytest.mark.parametrize("knowledge", ["grounded", "memory"])


def links(**targets):
    return [{"relation": relation, "object_id": target} for relation, target in targets.items()]


def fill_company(memory):
    put(memory, "ada", "Ada Reyes", facts(email="ada@corp.example", phone="555-0100"))
    put(memory, "bo", "Bo Lindqvist", facts(email="bo@corp.example") + links(reports_to="ada"))
    put(memory, "atlas", "Team Atlas", links(manager="bo") + facts(budget="$40,000"))
    put(memory, "comet", "Team Comet", links(manager="ada"))
    put(memory, "pay", "Paygate", links(owner="atlas") + facts(language="Go", email="paygate@corp.example"))
    return memory


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """For reading only."""
    with Memory(Settings(store=tmp_path_factory.mktemp("company"))) as memory:
        yield fill_company(memory)


@MODES
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Who manages the team that owns Paygate?", "Bo Lindqvist"),
        ("what is the budget of paygate's owner", "$40,000"),
        ("What is the email of the manager of the team that owns Paygate?", "bo@corp.example"),
        ("What is the phone number of the person that the manager of the owner of Paygate reports to?", "555-0100"),
        ("What is the budget of the team that Bo Lindqvist manages?", "$40,000"),
        ("What is Team Atlas's manager's name?", "Bo Lindqvist"),
        ("What is the email of the owner of Paygate?", None),  # Paygate's own would be wrong
        ("Who manages the warehouse where Paygate is stored?", None),
    ],
)
def test_chains_over_private_relations(company, question, answer, knowledge):
    assert ask(company, question, knowledge=knowledge).answer == answer


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Where was the author of Pride and Prejudice born?", "Steventon"),
        ('When was the person who wrote "Emma" born?', "1775-12-16"),
        ("What is the capital of the country where Marie Curie was born?", "Warsaw"),
        ("On which continent was Marie Curie's husband born?", "Europe"),
        ("What is the currency of the country whose capital is Berlin?", "euro"),
    ],
)
def test_chains_in_the_demo(demo, question, answer):
    assert ask(demo, question).answer == answer


def test_the_evidence_is_the_chain(company):
    reply = ask(company, "What is the email of the manager of the team that owns Paygate?")
    chain = [(fact.hop, fact.subject_id, fact.relation) for fact in reply.evidence]
    assert chain == [(1, "pay", "owner"), (2, "atlas", "manager"), (3, "bo", "email")]
    assert [entity.id for entity in reply.entities] == ["pay", "atlas", "bo"]


def test_a_given_entity_may_be_a_pronoun(company):
    assert ask(company, "Who manages the team that owns it?", entities=["pay"]).answer == "Bo Lindqvist"
    assert ask(company, "What is the budget of its owner?", entities=["pay"]).answer == "$40,000"


def test_memory_mode_follows_a_chain_without_stored_facts(company, monkeypatch):
    for method in ("fact", "facts", "sentences", "evidence", "spell", "label"):
        monkeypatch.delattr(View, method)
    reply = ask(company, "Who manages the team that owns Paygate?", knowledge="memory", entities=["pay"])
    assert (reply.answer, reply.evidence) == ("Bo Lindqvist", [])


def test_a_chain_follows_edits_at_once(memory):
    def answers():
        question = "Who manages the team that owns Paygate?"
        return {ask(memory, question, knowledge=mode).answer for mode in ("grounded", "memory")}

    patch(fill_company(memory), "pay", set=links(owner="comet"))
    assert answers() == {"Ada Reyes"}
    patch(memory, "comet", set=facts(manager="Cy Dunn"))
    assert answers() == {"Cy Dunn"}
    patch(memory, "pay", set=facts(owner="Team Atlas"))  # text that names one entity leads on
    assert answers() == {"Bo Lindqvist"}
    memory.write(Delete("atlas")).result()
    assert answers() == {None}


def test_a_column_that_names_both_hops_is_one_hop(memory):
    put(memory, "pay", "Paygate", facts(owner="Team Atlas", owner_email="atlas@corp.example", email="p@corp.example"))
    assert ask(memory, "What is the email of the owner of Paygate?").answer == "atlas@corp.example"


def test_a_hub_is_bounded_and_paged(memory, monkeypatch):
    monkeypatch.setattr(walk, "MAX_PASSED", 20)
    people = [put_change(f"p{n:02}", f"Actor {n}", facts(birthplace=f"Town {n}")) for n in range(30)]
    cast = [{"relation": "cast member", "object_id": person.id} for person in people]
    memory.writes.submit([*people, put_change("f", "Night Harbour", cast)]).result()
    question, read, kp = "Where were the cast members of Night Harbour born?", set(), View.kp
    monkeypatch.setattr(View, "kp", lambda view, entity, *rest: read.add(entity) or kp(view, entity, *rest))
    whole, page = ask(memory, question), ask(memory, question, offset=3, limit=2)
    assert (whole.answers, whole.partial) == ([f"Town {n}" for n in range(20)], True)
    assert (page.answer, page.answers, page.next_offset) == ("Town 0", ["Town 3", "Town 4"], 5)
    assert [fact.hop for fact in page.evidence] == [1, 2, 1, 2]
    assert len(read) <= 1 + local_graph.LAYER_SIZE


def test_a_batch_changes_no_answer(company):
    questions = ["Who manages the team that owns Paygate?", "Who owns Paygate?", "How many teams own Paygate?"]
    options = [{}, {"knowledge": "memory"}, {"knowledge": "memory", "choices": ["Team Atlas", "Bo Lindqvist"]}]
    requests = [AnswerRequest(question=question, **fields) for question in questions for fields in options]
    assert company.answer_all(requests) == [company.answer(request) for request in requests]


@MODES
@pytest.mark.parametrize(
    "question",
    [
        "How many countries border Germany?",
        "What is the largest country that borders Germany?",
        "What was the first novel that Jane Austen wrote?",
        "Who was born earlier, Marie Curie or Albert Einstein?",
        "Is Paris the capital of Germany?",
        "Was Marie Curie born in Berlin?",
        "Where was Marie Curie not born?",
        "Which countries do not border Germany?",
    ],
)
def test_what_a_lookup_cannot_answer_gets_null(demo, question, knowledge):
    reply = ask(demo, question, knowledge=knowledge)
    assert (reply.answer, reply.answers, reply.evidence) == (None, [], [])
    assert reply.reason in ("unsupported", "no_fact")


def test_a_stored_count_or_superlative_still_answers(memory):
    put(memory, "h", "Hotel Arden", facts(rooms="48", highest_floor="Sky Lounge", pets_allowed="no"))
    questions = ["How many rooms does {} have?", "What is the highest floor of {}?", "Are pets allowed at {}?"]
    assert [ask(memory, text.format("Hotel Arden")).answer for text in questions] == ["48", "Sky Lounge", "no"]


@MODES
@pytest.mark.parametrize(
    ("question", "choices", "answers"),
    [
        ("What is the capital of Germany?", ["Paris", "BERLIN"], ["BERLIN"]),
        ("Which countries border Germany?", ["Spain", "Poland", "Austria"], ["Poland", "Austria"]),
        ("When was Albert Einstein born?", ["1867", "1879"], ["1879"]),
        ("Where was the author of Emma born?", ["Steventon", "Winchester"], ["Steventon"]),
        ("Where was Marie Curie born?", ["Paris", "Passy"], []),
    ],
)
def test_the_answer_is_one_of_the_choices(demo, question, choices, answers, knowledge):
    reply = ask(demo, question, choices=choices, knowledge=knowledge)
    assert (reply.answers, reply.reason) == (answers, None if answers else "no_choice")


def test_a_choice_may_be_an_alias_or_far_down_a_list(demo, memory, monkeypatch):
    assert ask(demo, "What is the capital of France?", choices=["London", "City of Light"]).answer == "City of Light"
    monkeypatch.setattr(walk, "MAX_READ", 5)
    born = [put_change(f"p{n:02}", f"Person {n}", links(birthplace="ulm")) for n in range(12)]
    memory.writes.submit([put_change("ulm", "Ulm"), put_change("x", "Ora Venn"), *born]).result()
    assert ask(memory, "Who was born in Ulm?", choices=["Ora Venn", "Person 11"]).answers == ["Person 11"]


def test_numbers_match_choices_exactly(memory):
    put(memory, "lake", "Lake Orm", facts(temperature="-1.5 C", area="1,200"))
    assert ask(memory, "What is the temperature of Lake Orm?", choices=["1.5 C", "15 C", "-1-5 C"]).answer is None
    assert ask(memory, "What is the area of Lake Orm?", choices=["1.200", "1200"]).answer == "1200"


@pytest.mark.parametrize("choices", [[], [" "], ["a"] * 33, "Berlin"])
def test_bad_choices_are_refused_by_name(http, choices):
    reply = http.post("/answer", json={"question": "What is the capital of Germany?", "choices": choices})
    assert reply.status_code == 422 and "choices" in reply.text


@pytest.fixture(scope="module")
def parser(pack):
    return Parser(pack.tensors(arrays.FILE), pack.vocabulary())


WORDS = st.lists(st.sampled_from(["the", "of", "who", "team", "owns", "'s", "born", ",", "{}", "é", "東", "?"]))


@given(before=WORDS, after=WORDS)
def test_every_reading_spells_the_question_again(parser, before, after):
    question = Hop(" ".join(before) + " ", " ".join(after))
    readings = parser.readings(question, 0.01)
    assert 0 < sum(reading.probability for reading in readings) <= 1.0001
    for _, hops in readings:
        text = "X"
        for hop in hops:
            text = hop.about(text)
        assert text == question.about("X") and len(hops) <= MAX_HOPS


def test_the_training_loss_sums_over_every_nesting():
    scores = torch.randn(1, 3, 3, generator=torch.Generator().manual_seed(0))
    scores[0, 0, 0] = arrays.HIDDEN
    spans = [(left, right) for left in range(3) for right in range(3)][1:]
    chains = [chain for size in range(MAX_HOPS) for chain in combinations(spans, size)]
    nested = [chain for chain in chains if [right for _, right in chain] == sorted(right for _, right in chain)]
    total = sum(np.exp(sum(float(scores[0, *span]) for span in chain)) for chain in nested)
    assert float(recipe.log_partition(scores)) == pytest.approx(np.log(total), abs=1e-5)


def test_hops_in_one_row_are_heard_as_they_are_alone(demo):
    texts = ["name the team that owns Arvo Keld", "Who manages Arvo Keld?"]
    for packed, alone in zip(local_graph.hear_hops(demo.reader, texts), demo.reader.hear(texts), strict=True):
        assert np.allclose(packed.key, alone.key, atol=0.1) and np.allclose(packed.words, alone.words, atol=0.2)


@pytest.mark.parametrize(
    ("question", "phrase"),
    [
        ("Which team owns {}?", "the team that owns {}"),
        ("Where was {} born?", "the place where {} was born"),
        ("What sport does {} play?", "the sport played by {}"),
        ("Which label is {} signed to?", "the label to which {} is signed"),
        ("which services call {}", "the services that call {}"),
    ],
)
def test_questions_become_noun_phrases(question, phrase):
    assert phrase in phrases.from_question(question)
