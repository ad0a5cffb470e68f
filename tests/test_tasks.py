"""/verify, /complete, /probe, /relation and /type, on the demo and on a small private store."""

import shutil
from datetime import date

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tasks.common import unseen_phrasings
from kpstore.errors import Rejected
from models.pack import MANIFEST, PARSER, TASKS
from models.tasks.declarative import declaratives
from models.tasks.topics import PLACEHOLDER, written_statements
from service.memory import Memory
from service.schemas import AnswerRequest
from service.settings import Settings
from service.tasks.runner import Tasks
from service.tasks.schemas import CompleteRequest, ProbeRequest, RelationRequest, TypeRequest, VerifyRequest
from service.tasks.values import Agreement, compare
from tests.helpers import facts, patch, put


def fill(memory):
    def link(relation, entity):
        return {"relation": relation, "object_id": entity}

    put(memory, "astwold", "Astwold", facts(country="Norway", population="5,200"))
    put(
        memory,
        "volk",
        "Tesmira Volk",
        [link("birthplace", "astwold"), *facts(occupation="printer", date_of_birth="1961-03-14")],
    )
    put(
        memory,
        "press",
        "Harrowfen Press",
        [link("founder", "volk"), *facts(town="Søltővar", founded="1988", employees="42")],
    )
    put(memory, "pump", "Pump A10", facts(list_price="$249.99", weight_kg="12.5", colour="red", sku="KX-450"))
    put(memory, "db", "billing-db", facts(engine="PostgreSQL", port="5432"))
    put(memory, "api", "checkout-api", [link("depends on", "db"), *facts(owner="Payments Team")])
    put(memory, "p1", "Ilva Drenn", facts(occupation="baker", birthplace="Corvay"))
    put(memory, "p2", "Ilva Drenn", facts(occupation="pilot", birthplace="Nerrow"))
    put(
        memory,
        "oldport",
        "Oldport",
        sentences=["It was founded in 1412 by Edric Vane.", "Oldport is not governed from Dublin."],
    )
    put(memory, "ann", "Anna Novak", facts(gender="female", birthplace="Lodz"))
    put(memory, "bob", "Robert Miller", facts(gender="male", birthplace="Leeds"))
    return Tasks(memory)


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """For reading only."""
    with Memory(Settings(store=tmp_path_factory.mktemp("private"))) as memory:
        yield fill(memory)


@pytest.fixture(scope="module")
def world(demo):
    return Tasks(demo)


def verdict(tasks, claim):
    reply = tasks.run(VerifyRequest(claim=claim))
    return reply.reason or reply.verdict


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("Tesmira Volk founded Harrowfen Press.", "supported"),
        ("Harrowfen Press was founded by Tesmira Volk in 1988.", "supported"),
        ("tesmira volk was born in astwold", "supported"),
        ("Tesmira Volk was born in Norway.", "supported"),
        ("Tesmira Volk was born on 14 March 1961.", "supported"),
        ("Tesmira Volk was not born in Lisbon.", "supported"),
        ("Harrowfen Press has more than 40 employees.", "supported"),
        ("Pump A10 weighs 12.5 kg.", "supported"),
        ("checkout-api depends on billing-db.", "supported"),
        ("Oldport was founded in 1412.", "supported"),
        ("The pilot Ilva Drenn was born in Nerrow.", "supported"),
        ("Tesmira Volk was born in Lisbon.", "refuted"),
        ("Tesmira Volk wasn't born in Astwold.", "refuted"),
        ("Tesmira Volk is not a printer.", "refuted"),
        ("Harrowfen Press was founded by Tesmira Volk in 1990.", "refuted"),
        ("Pump A10 is blue.", "refuted"),
        ("The SKU of Pump A10 is KX-451.", "refuted"),
        ("Tesmira Volk is a baker.", "many_values"),
        ("Tesmira Volk is not a baker.", "many_values"),
        ("checkout-api depends on redis.", "many_values"),
        ("Tesmira Volk died in Astwold.", "no_fact"),
        ("billing-db depends on checkout-api.", "no_fact"),
        ("Oldport was founded in 1500.", "no_fact"),
        ("Pump A10 weighs 12.5 lb.", "not_comparable"),
        ("Harrowfen Press was founded on 3 May 1988.", "not_comparable"),
        ("Tesmira Volk was born in Astwold and hated cats.", "says_more"),
        ("Tesmira Volk might have been born in Astwold.", "says_more"),
        ("Ilva Drenn was born in Lisbon.", "ambiguous"),
        ("Zorblax was born in Lisbon.", "no_entity"),
    ],
)
def test_verdicts(private, claim, expected):
    assert verdict(private, claim) == expected


@pytest.mark.parametrize(
    "claim",
    [
        "Tesmira Volk's mother was born in Astwold.",
        "Harrowfen Press founded Tesmira Volk.",
        "I dreamt that Tesmira Volk was born in Astwold.",
        "Tesmira Volk was born far from Astwold.",
        "Oldport is governed from Dublin.",
        "Oldport is not governed from Dublin.",
        "Tesmira Volk was born in Lisbon or Astwold.",
        "The pilot Ilva Drenn was born in Norway.",  # Nerrow may lie there
    ],
)
def test_what_the_facts_do_not_settle_is_unknown(private, claim):
    assert private.run(VerifyRequest(claim=claim)).verdict == "unknown"


@pytest.mark.parametrize(
    ("claimed", "stored", "expected"),
    [
        ("1,200", "1200.0", "SAME"),
        ("two years", "2 yrs", "SAME"),
        ("40 dollars", "$40", "SAME"),
        ("March 1961", "1961-03-14", "SAME"),
        ("Polish", "Poland", "SAME"),
        ("5 °C", "-5 °C", "DIFFERENT"),
        ("40", "42", "DIFFERENT"),
        ("€40", "$40", "UNCLEAR"),
        ("2 mm", "<2 mm", "UNCLEAR"),
        ("3.6 million", "3,644,826", "UNCLEAR"),
        ("03/04/2020", "2020-04-03", "UNCLEAR"),
        ("1860s", "1867-11-07", "UNCLEAR"),
        ("York", "New York", "UNCLEAR"),
        ("UK", "United Kingdom", "UNCLEAR"),
    ],
)
def test_values_are_compared_by_meaning(claimed, stored, expected):
    assert compare(claimed, stored) is Agreement[expected]


@given(*[st.dates(date(1000, 1, 2), date(2100, 1, 1)).filter(lambda day: day.timetuple().tm_yday > 1)] * 2)
def test_dates_agree_when_they_are_the_same_day(one, other):
    assert compare(f"{one.day} {one:%B %Y}", one.isoformat()) is Agreement.SAME
    assert (compare(f"{one:%B} {one.day}, {one.year}", other.isoformat()) is Agreement.DIFFERENT) == (one != other)
    assert (compare(one.isoformat(), other.isoformat(), bound="before") is Agreement.SAME) == (other < one)


@pytest.mark.parametrize(
    ("text", "completion"),
    [
        ("Harrowfen Press was founded by", " Tesmira Volk."),
        ("The town of Harrowfen Press is ", "Søltővar."),
        ("Harrowfen Press was founded", " in 1988."),
        ("Tesmira Volk founded Harrowfen Press. She was born in", " Astwold."),
        ("checkout-api depends on billing-db. Its port is", " 5432."),
        ("Anna Novak is married to Robert Miller. He was born in", " Leeds."),
        ("Anna Novak is a chemist. Robert Miller is a baker. He likes cake. He was born in", " Leeds."),
        ("Tesmira Volk is a printer. John Doe is a pilot. He was born in", ""),
        ("Tesmira Volk died in", ""),
        ("Tesmira Volk was not born in", ""),
        ("Ilva Drenn was born in", ""),
    ],
)
def test_completions(private, text, completion):
    reply = private.run(CompleteRequest(text=text))
    assert (reply.text, reply.completion, reply.reason is None) == (text + completion, completion, bool(completion))


def test_a_completion_follows_the_entities_that_it_names(private):
    reply = private.run(CompleteRequest(text="🎻 Harrowfen", sentences=3))
    assert [(span.kind, reply.text[span.start : span.end]) for span in reply.spans] == [
        ("new", "Harrowfen Press"),
        ("related", "Tesmira Volk"),
        ("related", "Astwold"),
        ("related", "Norway"),
    ]
    assert [span.evidence.subject_id for span in reply.spans[1:]] == ["press", "volk", "astwold"]


@pytest.mark.parametrize("knowledge", ["grounded", "memory"])
def test_probes_fill_either_side(world, knowledge):
    def best(text):
        reply = world.run(ProbeRequest(text=text, knowledge=knowledge))
        assert all((own.evidence is None) == (knowledge == "memory") for own in reply.predictions)
        assert [text[entity.start : entity.end] for entity in reply.entities] == [reply.entities[0].label]
        return reply.reason or reply.predictions[0].text

    assert best("The capital of France is [MASK].") == "Paris"
    assert best("[MASK] wrote Pride and Prejudice.") == "Jane Austen"
    assert best("Marie Curie plays the [MASK].") == "no_fact"


def test_a_probe_lists_every_value(world):
    reply = world.run(ProbeRequest(text="Germany borders [MASK]."))
    assert {"France", "Poland", "Austria"} <= {prediction.text for prediction in reply.predictions}


def test_relations_over_the_stores_labels_or_the_callers(private):
    def best(text, *mentions, **fields):
        reply = private.run(RelationRequest(text=text, mentions=mentions, **fields))
        return reply.labels[0].label, reply.labels[0].inverse, len(reply.evidence)

    started = "Ann Lee started Foo Corp in her garage."
    assert best(started, "Foo Corp", {"start": 0, "end": 7}, labels=["spouse", "founder"]) == ("founder", False, 0)
    assert best(started, "Ann Lee", "Foo Corp") == ("founder", True, 0)
    silent = "Tesmira Volk and Astwold were in the news."
    assert best(silent, "Tesmira Volk", "Astwold") == ("birthplace", False, 1)
    assert best(silent, "Tesmira Volk", "Astwold", knowledge="none")[2] == 0


def test_types_come_from_facts_from_kps_or_from_the_text(world, private):
    def best(tasks, text, mention, **fields):
        return tasks.run(TypeRequest(text=text, mentions=[mention], **fields)).labels[0].label

    assert best(world, "They flew to Paris.", "Paris") == "city"
    assert best(world, "Marie Curie won.", "Marie Curie", labels=["chemist", "painter"]) == "chemist"
    assert best(private, "I read about Pump A10.", "Pump A10", labels=["person", "product", "city"]) == "product"
    assert best(private, "She was born in Zarnow.", "Zarnow") == "place"


def test_every_task_follows_an_edit_at_once(memory):
    tasks = fill(memory)
    relation = RelationRequest(text="Pump A10 is made by Darvo.", mentions=["Pump A10", "Darvo"])
    assert tasks.run(relation).labels[0].label != "manufacturer"
    patch(memory, "volk", set=facts(birthplace="Lisbon"))
    patch(memory, "pump", add=facts(manufacturer="Darvo", type="sump pump"))
    assert verdict(tasks, "Tesmira Volk was born in Lisbon.") == "supported"
    assert verdict(tasks, "Tesmira Volk was born in Astwold.") == "refuted"
    assert tasks.run(CompleteRequest(text="Tesmira Volk was born in")).completion == " Lisbon."
    assert tasks.run(ProbeRequest(text="Tesmira Volk was born in [MASK].")).predictions[0].text == "Lisbon"
    assert tasks.run(relation).labels[0].label == "manufacturer"
    assert tasks.run(TypeRequest(text="Pump A10 leaks.", mentions=["Pump A10"])).labels[0].label == "sump pump"


def test_a_batch_changes_no_reply(world):
    requests = [
        CompleteRequest(text="Marie Curie was born", sentences=2),
        AnswerRequest(question="What is the capital of France?"),
        VerifyRequest(claim="Paris is the capital of Germany."),
        TypeRequest(text="Paris", mentions=["Rome"]),
        ProbeRequest(text="[MASK] is the capital of Germany."),
    ]
    together = world.run_all(requests)
    assert isinstance(together[3], Rejected)
    assert list(map(repr, together)) == [repr(world.run_all([request])[0]) for request in requests]


@given(
    st.lists(
        st.sampled_from(
            ["Pump A10", "Astwold", "is", "not", "It", "'s", ".", "-5", "over", "東京", "</s>", "\n", "\u200b", "İ"]
        ),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(["", " "]),
)
def test_any_text_gets_a_reply(private, words, joint):
    text = joint.join(words) if "".join(words).strip() else "\u200b"
    whole = {"start": 0, "end": len(text)}
    requests = [VerifyRequest(claim=text), CompleteRequest(text=text), ProbeRequest(text=text + "[MASK]")]
    _, completion, *_ = private.run_all([*requests, TypeRequest(text=text, mentions=[whole])])
    assert completion.text == text + completion.completion


def test_the_routes(http):
    reply = http.post("/verify", json={"claim": "Paris is the capital of Germany."}).json()
    assert (reply["verdict"], reply["evidence"][0]["object"]) == ("refuted", "Berlin")
    assert http.post("/complete", json={"text": "The capital of France is"}).json()["spans"][0]["entity_id"] == "Q90"


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/probe", {"text": "Paris is in France."}, "text: Text should hold exactly one [MASK], and this holds none"),
        ("/probe", {"text": "[MASK] is in [MASK]."}, "holds 2"),
        ("/verify", {"claim": " "}, "claim: Text should not be blank"),
        ("/complete", {"text": "Paris", "sentences": 0}, "sentences"),
        (
            "/type",
            {"text": "Paris", "mentions": [{"start": 2, "end": 9}]},
            "mentions[0]: This span is empty or outside",
        ),
        ("/type", {"text": "Paris", "mentions": [{"start": -1, "end": 2}]}, "outside the text"),
        ("/type", {"text": "Paris", "mentions": ["Rome"]}, "does not hold"),
        ("/type", {"text": "Paris", "mentions": ["Paris"], "labels": []}, "labels"),
        ("/relation", {"text": "Paris", "mentions": ["Paris"]}, "at least 2"),
        ("/relation", {"text": "New York", "mentions": ["York", "New York"]}, "overlap"),
    ],
)
def test_bad_input_names_its_cause(http, path, body, cause):
    response = http.post(path, json=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_a_pack_without_the_heads_says_so(pack, tmp_path):
    shutil.copytree(pack.path, tmp_path / "plain")
    hashes = {file: digest for file, digest in pack.manifest.sha256.items() if file not in (PARSER, TASKS)}
    (tmp_path / "plain" / MANIFEST).write_bytes(
        msgspec.json.encode(msgspec.structs.replace(pack.manifest, sha256=hashes))
    )
    settings = Settings(store=tmp_path / "store", pack=str(tmp_path / "plain"))
    with Memory(settings) as memory, pytest.raises(Rejected, match="no heads for this task"):
        Tasks(memory).run(VerifyRequest(claim="Paris is in France."))


def test_questions_become_statements():
    assert declaratives("Where did {} study?") == ["[X] studied in [Y]", "[X] studied at [Y]"]
    assert declaratives("Who runs {} day to day?") == ["[Y] runs [X] day to day"]
    assert declaratives("Is {} open or closed?") == []


def test_the_benchmarks_phrasings_are_not_trained_on():
    def bare(pattern):
        return PLACEHOLDER.sub("_", pattern).lower().rstrip(".")

    assert not {bare(p) for own in unseen_phrasings().values() for p in own} & set(map(bare, written_statements()))
