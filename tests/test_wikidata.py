"""Wikidata itself is never called: a loopback server follows its documented behaviour."""

import json
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from benchmarks.fake_wikidata import FakeWikidata, item
from benchmarks.server import KPSERVE, Process, Server, eventually
from kpstore.errors import Unavailable
from kpstore.formats.wikidata_json import FETCHED
from service.settings import Settings
from service.wikidata import sync
from service.wikidata.api import NAMES, WikidataApi
from service.wikidata.fetching import held_of
from tests.helpers import facts, import_text, kpserve, patch
from tests.importing import header, ids, stored

BORN = "Where was Tesmira Volk born?"
TOWNS = {"Q21": "Astwold", "Q22": "Nerrow", "Q23": "Corvay", "Q24": "Ulm"}


def person(town, **more):
    return item("Q11", "Tesmira Volk", "mul", P19=town, **more)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with FakeWikidata() as site, Server(tmp_path_factory.mktemp("wikidata"), "--wikidata-url", site.api_url) as server:
        yield site, server


@pytest.fixture
def site(shared):
    site, _ = shared
    known = [person("Q21", P106="Q30"), item("Q30", "pilot"), item("P19", "place of birth"), item("P106", "occupation")]
    site.entities = {e["id"]: e | {"lastrevid": 1} for e in known + [item(*town, P17="Q40") for town in TOWNS.items()]}
    site.redirects, site.faults, site.requests, site.connections = {}, [], [], []
    return site


@pytest.fixture
def server(shared, site):
    _, server = shared
    for entity in server.http.get("/kp").json()["entities"]:
        server.http.delete(f"/kp/{entity['id']}")
    return server


def api_of(site, waits, **options):
    return closing(
        WikidataApi(Settings(wikidata_url=site.api_url, contact="ops@example.org"), sleep=waits.append, **options)
    )


def syncing(site, *flags):
    return Process(
        [*KPSERVE, "sync", "--wikidata-url", site.api_url, "--wikidata-stream", site.stream_url, *map(str, flags)]
    )


def test_the_api_is_asked_politely(site):
    waits, site.faults, site.retry_after = [], ["maxlag", "429", "drop", "503"], 3
    with api_of(site, waits) as api:
        found = dict(api.entities([f"Q{n}" for n in range(1, 61)] + ["Q99999999999"], NAMES))
    assert (
        found["Q21"]["labels"]["en"]["value"] == "Astwold" and "missing" in found["Q99999999999"] and len(found) == 61
    )
    assert [wait for wait in waits if wait] == [5, 3, 1, 3]
    assert all(
        "kpserve/" in r["agent"] and "ops@example.org" in r["agent"] and r["maxlag"] == "5" for r in site.requests
    )


def test_a_long_refusal_is_reported_and_still_obeyed(site):
    site.faults, site.retry_after = ["429"], 600
    with api_of(site, [], patience=20) as api:
        for _ in range(2):
            with pytest.raises(Unavailable):
                list(api.entities(["Q11"], NAMES))
    assert len(site.requests) == 1


def test_import_fetches_entities_with_their_objects_labels(site, server):
    result = kpserve("import", "Q11", "Q404", "--wikidata-url", site.api_url, "--url", server.url)
    assert result.returncode == 1 and "no Q404" in result.stderr
    assert server.answer(BORN)["answer"] == "Astwold"
    assert server.http.get("/kp/Q21").json()["facts"] == []


def test_refresh_mirrors_wikidata_and_keeps_our_own_relations(site, server):
    assert server.http.post("/kp/Q11/refresh").json()["changed"]["added"] == 2
    server.http.patch("/kp/Q11", json={"add": facts(desk="4B")})
    site.edit(person("Q22"))
    changed = server.http.post("/kp/Q11/refresh").json()["changed"]
    assert (changed["replaced"], changed["removed"], server.answer(BORN)["answer"]) == (1, 1, "Nerrow")
    site.delete("Q11")
    server.http.post("/kp/Q11/refresh").raise_for_status()
    assert server.http.get("/kp/Q11").json()["facts"] == facts(desk="4B")
    assert [server.http.post(f"/kp/{entity}/refresh").status_code for entity in ("Q404", "loom")] == [404, 422]


def test_an_old_file_cannot_delete(site, server):
    server.http.post("/kp/Q11/refresh")
    server.http.post("/imports?wait=true", content=json.dumps({"entities": {"Q11": {"id": "Q11", "missing": ""}}}))
    assert server.answer(BORN)["answer"] == "Astwold"


def test_sync_follows_edits_merges_and_deletions_through_cuts_and_restarts(site, server, tmp_path):
    def until(town):
        eventually(lambda: server.answer(BORN)["answer"] == town, 30)

    server.http.post("/kp/Q11/refresh")
    flags, site.retry_after = ["--url", server.url, "--position", tmp_path / "position"], 0
    with syncing(site, *flags, "--since", "2100-01-01") as first:
        eventually(lambda: site.connections)
        site.requests.clear()
        site.announce("Q11", domain="canary")
        site.announce("Q11", wiki="enwiki")
        site.edit(item("Q24", "Ulm, which we do not hold"))
        site.edit(item("Q21", "Old Astwold", P17="Q40"))
        until("Old Astwold")
        assert [request["ids"] for request in site.requests] == ["Q21"]
        assert server.http.get("/kp/Q21").json()["facts"] == []
        site.cut_streams()
        site.faults = ["429", "drop", "stale"]
        site.edit(person("Q22"))
        until("Nerrow")
        assert site.connections[-1]["last_id"]
        first.kill()
    site.merge("Q22", "Q23")
    with syncing(site, *flags):
        until("Corvay")
        assert server.http.get("/kp/Q22").status_code == 404
        site.delete("Q11")
        eventually(lambda: server.http.get("/kp/Q11").status_code == 404, 30)


def test_sync_fetches_everything_after_a_gap_that_the_stream_has_forgotten(site, tmp_path):
    kpserve("import", "Q11", "--wikidata-url", site.api_url, "--store", tmp_path)
    site.entities["Q11"] = person("Q24")
    (tmp_path / "sync.json").write_text('{"time": "2020-01-01T00:00:00Z", "event": "[]"}')
    with syncing(site, "--store", tmp_path):
        eventually(lambda: site.connections)
    assert kpserve("ask", BORN, "--store", tmp_path).stdout == "Ulm\n"


def fetched(entity):
    return [{FETCHED: True, "entities": {entity["id"]: entity}}]


def held(memory, asked):
    with memory.store.read() as view:
        return held_of(view, asked)


@contextmanager
def syncing_here(site, memory, position):
    target = SimpleNamespace(
        held=lambda asked: held(memory, asked),
        pages=lambda: [ids(memory)],
        apply=lambda file: import_text(memory, file.path.read_bytes()),
    )
    settings, stop = Settings(wikidata_url=site.api_url, wikidata_stream=site.stream_url), threading.Event()
    follower = sync.Sync(settings, target, position, stop)
    follower._api._patience = 0
    (thread := threading.Thread(target=follower.run)).start()
    try:
        eventually(lambda: site.connections, 20)
        yield
    finally:
        stop.set()
        thread.join()


def test_only_wikidata_s_entities_are_held(memory):
    address = "item,itemLabel,size\nhttp://www.wikidata.org/entity/Q7,Ulm,3\n"
    import_text(memory, "id,name,Price\nQ100,Quote 100,5\n", address, [person("Q21"), item("Q21", "Astwold")])
    assert held(memory, ids(memory)) == {"Q100": "own", "Q11": "facts", "Q21": "names", "Q7": "facts"}
    import_text(memory, fetched(item("Q11", "Tesmira Volk")))
    assert (stored(memory, "Q11"), held(memory, ["Q11"])) == ([], {"Q11": "facts"})


def test_refresh_does_not_rename_an_object_that_is_our_own(site, server):
    server.http.put("/kp/Q30", json={"label": "Quote 30", "facts": facts(price="5")})
    server.http.post("/kp/Q11/refresh").raise_for_status()
    assert server.http.get("/kp/Q30").json()["label"] == "Quote 30"


def test_a_label_that_wikidata_removes_goes_and_ours_stays(memory):
    nameless = fetched(item("Q11", "Volk", "de"))
    import_text(memory, fetched(item("Q11", "vandal")))
    import_text(memory, nameless)
    assert header(memory, "Q11").label == "Q11"
    patch(memory, "Q11", label="Our Volk")
    import_text(memory, nameless)
    assert header(memory, "Q11").label == "Our Volk"


def test_sync_outlasts_an_outage_at_its_start_and_a_lagging_api(site, memory, tmp_path, monkeypatch):
    monkeypatch.setattr(sync, "REPLICA_WAITS", (0,))
    monkeypatch.setattr(sync, "RETRY_SECONDS", 0.3)
    import_text(memory, [person("Q24")])
    (position := tmp_path / "position").write_text('{"time": "2020-01-01T00:00:00Z"}')
    site.faults = ["drop"]
    with syncing_here(site, memory, position):
        assert ("P19", "Astwold") in stored(memory, "Q11")
        site.faults = ["stale"] * 3
        site.edit(person("Q22"))
        eventually(lambda: ("P19", "Nerrow") in stored(memory, "Q11"), 20)
        site.faults = ["stale"]
        site.delete("Q11")
        eventually(lambda: not header(memory, "Q11"), 20)
