"""Faults that users of neighbouring tools have met, against a real server."""

import json
import time

import pytest

from benchmarks.fake_wikidata import item, statement
from benchmarks.server import Server
from tests.helpers import facts


def upload(http, *contents):
    job = http.post(
        "/imports", files=[("files", (f"file{at}", text.encode())) for at, text in enumerate(contents)]
    ).json()
    while job["status"] not in ("done", "failed"):
        time.sleep(0.02)
        job = http.get(f"/imports/{job['id']}").json()
    assert (job["status"], job["bad_rows"]) == ("done", [])


def put(http, entity, label, own=(), **fields):
    http.put(f"/kp/{entity}", json={"label": label, "facts": list(own), **fields}).raise_for_status()


def links(http, text):
    return [
        (found["id"], found["start"], found["end"])
        for found in http.post("/link", json={"text": text}).json()["entities"]
    ]


def test_names_that_look_like_missing_values(server, http):
    upload(http, "id,label\ne1,NA\ne2,null\ne3,nan\n", "subject,relation,object\ne1,motto,None\n")
    assert [http.get(f"/kp/e{n}").json()["label"] for n in (1, 2, 3)] == ["NA", "null", "nan"]
    assert server.answer("What is the motto of NA?")["answer"] == "None"


def test_ids_that_look_like_numbers(http):
    ids = ["73", "073", "730", "73.0"]
    table = "id\tlabel\n" + "".join(f"{entity}\tThing {name}\n" for entity, name in zip(ids, "ABCD", strict=True))
    upload(http, table, '{"subject": 73, "relation": "colour", "object": "red"}')
    stored = [http.get(f"/kp/{entity}").json() for entity in ids]
    assert [entity["label"][-1] for entity in stored] == list("ABCD")
    assert [len(entity["facts"]) for entity in stored] == [1, 0, 0, 0]


def test_coarse_dates(server, http):
    inception = statement({"time": "+1412-00-00T00:00:00Z", "precision": 9}, "time")
    upload(http, json.dumps(item("Q9001", "Orvane Abbey", P571=[inception])))
    assert server.answer("When was Orvane Abbey founded?")["answer"] == "1412"


def test_mul_labels(server, http):
    upload(
        http,
        json.dumps(item("Q9002", "Tesmira Volk", "mul")),
        json.dumps(item("Q9003", "Harrowfen Press", P112="Q9002")),
    )
    assert links(http, "Tesmira Volk") == [("Q9002", 0, 12)]
    assert server.answer("Who founded Harrowfen Press?")["answer"] == "Tesmira Volk"


@pytest.mark.parametrize("text", ["who runs quillon research trust", "WHO RUNS QUILLON RESEARCH TRUST"])
def test_letter_case(http, text):
    upload(http, "id,label\nquillon,Quillon Research Trust\n")
    assert links(http, text)[0] == ("quillon", 9, 31)


def test_apostrophes(http):
    put(http, "darvo", "Darvo")
    put(http, "pantry", "Darvo's Pantry")
    assert links(http, "Where is Darvo’s Pantry?") == [("pantry", 9, 23)]
    assert links(http, "What is Darvo's job?") == [("darvo", 8, 13)]


def test_offsets_are_code_points(http):
    put(http, "mill", "Brindlewick Mill")
    assert links(http, "🎻  Who founded Brindlewick Mill?") == [("mill", 15, 31)]


def test_namesakes(server, http):
    put(http, "p1", "Ilva Drenn", facts(occupation="baker", birthplace="Astwold"))
    put(http, "p2", "Ilva Drenn", facts(occupation="pilot", birthplace="Nerrow"))
    before = http.get("/kp/p2").json()
    http.patch("/kp/p1", json={"set": facts(birthplace="Corvay")}).raise_for_status()
    assert server.answer("Where was the pilot Ilva Drenn born?")["answer"] == "Nerrow"
    assert server.answer("Where was the baker Ilva Drenn born?")["answer"] == "Corvay"
    assert http.get("/kp/p2").json() == before
    bare = server.answer("Where was Ilva Drenn born?")
    assert (bare["answer"], bare["reason"]) == (None, "ambiguous")
    [entity] = bare["entities"]
    assert {entity["id"], *(other["id"] for other in entity["alternatives"])} == {"p1", "p2"}
    assert http.post("/link", json={"text": "Ilva Drenn"}).json()["entities"][0]["tie"]


def test_deleted_is_no_longer_answered(server, http):
    put(http, "ferry", "Sablewick Ferry", facts(owner="Marn Holdings"))
    put(http, "sablewick", "Sablewick", facts(owner="the Crown"))
    assert server.answer("Who owns Sablewick Ferry?")["answer"] == "Marn Holdings"
    assert http.delete("/kp/ferry").status_code == 204
    for question in ("Who owns Sablewick Ferry?", "who is the owner of the sablewick ferry"):
        for knowledge in ("grounded", "memory"):
            reply = server.answer(question, knowledge=knowledge)
            assert (reply["answer"], reply["reason"]) == (None, "no_entity")
    assert http.get("/kp/ferry").status_code == 404


def test_a_partial_update_keeps_the_rest(server, http):
    put(http, "loom", "Wexley Loom", facts(founder="Odile Marsh", town="Astwold"), aliases=["the Wexley"])
    http.patch("/kp/loom", json={"set": facts(town="Nerrow")}).raise_for_status()
    assert server.answer("Which town is Wexley Loom in?")["answers"] == ["Nerrow"]
    assert server.answer("Who founded the Wexley?")["answer"] == "Odile Marsh"


def test_letters_that_t5_lacks(server, http):
    upload(http, "id,name,town,tolerance\nforge,Marlik Forge,Søltővar,<2 mm\n")
    assert server.answer("What town is Marlik Forge in?")["answer"] == "Søltővar"
    assert server.answer("What is the tolerance of Marlik Forge?")["answer"] == "<2 mm"


def test_nothing_is_lost_when_the_server_is_killed(tmp_path):
    with Server(tmp_path) as first:
        put(first.http, "second", "Tollin Bridge", facts(owner="Ann Reed"))
        put(first.http, "third", "Gorse Farm", facts(owner="Bo Hale"))
    with Server(tmp_path) as second:  # it starts from a saved index, which the kill leaves behind
        put(second.http, "hall", "Fennick Hall", facts(owner="Cy Dunn"))
        put(second.http, "quay", "Pellam Quay", aliases=["", "  ", "the Pellam"])
        second.http.patch("/kp/second", json={"set": facts(owner="Di Moss")}).raise_for_status()
        second.http.delete("/kp/third").raise_for_status()
        second.process.kill()
    with Server(tmp_path) as third:
        owners = [
            third.answer(f"Who owns {name}?")["answer"] for name in ("Fennick Hall", "Tollin Bridge", "Gorse Farm")
        ]
        assert owners == ["Cy Dunn", "Di Moss", None]
        assert third.http.get("/kp/third").status_code == 404
        assert third.http.get("/kp/quay").json()["aliases"] == ["the Pellam"]
        assert links(third.http, "the Pellam")[0][0] == "quay"
        assert links(third.http, "Gorse Farm") == []
        assert [near["id"] for near in third.http.get("/kp/second/neighbors").json()["entities"]] == ["hall"]
