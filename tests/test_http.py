import json
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.server import Server
from service.http.access import Access
from service.settings import Settings
from tests.helpers import facts

JSON = {"Content-Type": "application/json"}


def problem(response, status):
    assert response.status_code == status
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def test_a_changed_fact_changes_the_answer(server, http):
    created = http.put("/kp/isle", json={"label": "Tarn Isle", "facts": facts(capital="Oldport", currency="mark")})
    assert created.status_code == 201
    changed = http.patch("/kp/isle", json={"set": facts(capital="Newhaven")})
    for knowledge in ("grounded", "memory"):
        reply = server.answer("What is the capital of Tarn Isle?", knowledge=knowledge)
        assert reply["answer"] == "Newhaven"
        assert f'"{reply["entities"][0]["version"]}"' == changed.headers["etag"] != created.headers["etag"]
    assert http.put("/kp/isle", json={"label": "Tarn Isle"}).status_code == 200
    assert server.answer("What is the capital of Tarn Isle?")["reason"] == "no_fact"


def test_if_match(http):
    etag = http.put("/kp/guarded", json={"label": "Guarded"}).headers["etag"]
    assert http.get("/kp/guarded").headers["etag"] == etag

    def rename(label):
        return http.patch("/kp/guarded", json={"label": label}, headers={"If-Match": etag}).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(rename, ["Guard A", "Guard B", "Guard C", "Guard D"])) == [200, 412, 412, 412]
    problem(http.delete("/kp/guarded", headers={"If-Match": etag}), 412)
    problem(http.put("/kp/absent", json={"label": "A"}, headers={"If-Match": "*"}), 412)
    assert http.delete("/kp/guarded", headers={"If-Match": "*"}).status_code == 204


@pytest.mark.parametrize("entity", ["a/b", "a/neighbors", "50% off?", "a%2Fb", "東京 #1", "🎻" * 128], ids=range(6))
def test_any_id_works_percent_encoded(http, entity):
    path = f"/kp/{quote(entity, safe='')}"
    assert http.put(path, json={"label": "Zqx"}).status_code == 201
    assert http.get(path).json()["id"] == entity
    assert http.delete(path).status_code == 204


def test_get_shows_the_record_and_its_kp(http):
    germany = http.get("/kp/Q183").json()
    assert {"relation": "capital", "object_id": "Q64"} in germany["facts"]
    assert germany["labels"]["Q64"] == "Berlin"
    assert germany["kp"]["slots"] > germany["kp"]["drafts"] > len(germany["facts"])


@pytest.mark.parametrize("query", [{}, {"q": "cur"}])
def test_pages_hold_each_entity_once(http, query):
    whole = [entity["id"] for entity in http.get("/kp", params={"limit": 1000, **query}).json()["entities"]]
    paged, page = [], {"next_cursor": ""}
    while page["next_cursor"] is not None:
        page = http.get("/kp", params={"limit": 1, "cursor": page["next_cursor"], **query}).json()
        paged += [entity["id"] for entity in page["entities"]]
    assert paged == whole and len(set(whole)) == len(whole) and "Q7186" in whole


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field"),
    [
        ("POST", "/answer", "{}", 422, "question"),
        ("POST", "/answer", '{"question": "  "}', 422, "question"),
        ("POST", "/answer", '{"question": "\\ud800"}', 422, "question"),
        ("POST", "/answer", '{"question": "%s"}' % ("a" * 1001), 422, "question"),
        ("POST", "/answer", '{"question": "a", "min_confidence": NaN}', 422, "min_confidence"),
        ("POST", "/answer", '{"question": "a", "offset": 1e999}', 422, "offset"),
        ("POST", "/answer", '{"question": "a", "knowlege": "none"}', 422, "knowlege"),
        ("POST", "/answer", '{"question": "a", "entities": ["Q183", "nobody"]}', 404, "entities[1]"),
        ("POST", "/answer", '{"question": ', 400, "body"),
        ("POST", "/answer", b'{"question": "\xff"}', 400, "body"),
        ("POST", "/answer", "[" * 30_000, 400, "body"),
        ("POST", "/search", '{"text": "a", "k": 0}', 422, "k"),
        ("PUT", "/kp/bad", '{"label": "A", "facts": [{"relation": "r"}]}', 422, "facts[0]"),
        ("PUT", "/kp/bad", '{"label": "A", "facts": [{"relation": "r", "object": NaN}]}', 422, "facts[0].object"),
        ("PUT", "/kp/bad", '{"label": ""}', 422, "label"),
        ("PUT", "/kp/" + "a" * 129, '{"label": "A"}', 422, "qid"),
        ("GET", "/kp/a%00", None, 422, "qid"),
        ("GET", "/kp/%ff", None, 422, "qid"),
        ("GET", "/kp?cursor=%25", None, 422, "cursor"),
        ("GET", "/kp/Q183/neighbors?k=101", None, 422, "k"),
        ("GET", "/kp/nobody/neighbors", None, 404, "nobody"),
        ("PATCH", "/kp/nobody", "{}", 404, "nobody"),
        ("POST", "/imports", "", 422, "files"),
        ("GET", "/imports/nothing", None, 404, "import"),
    ],
    ids=range(24),
)
def test_a_malformed_request_names_its_field(http, method, path, body, status, field):
    assert field in problem(http.request(method, path, content=body, headers=JSON), status)


def test_json_needs_its_content_type(http):
    assert "Content-Type" in problem(http.post("/answer", content='{"question": "a"}'), 415)


def test_a_large_body_is_refused(http):
    assert http.post("/answer", json={"question": "a" * 100_000}).status_code == 413


any_text = st.text(st.characters(), max_size=30) | st.sampled_from(["Germany", "the ", "</s>", "\ud800", "\u200b"])
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["relation", "object", "\ud800"]), inner)
    ),
    max_leaves=5,
)
fields = st.sampled_from(
    ["question", "text", "entities", "label", "aliases", "facts", "sentences", "add", "remove", "\ud800"]
)


@given(
    st.sampled_from(["POST /answer", "POST /link", "PUT /kp/fuzz", "PATCH /kp/fuzz"]), st.dictionaries(fields, any_json)
)
def test_no_body_gives_a_500(http, route, body):
    assert http.request(*route.split(), content=json.dumps(body), headers=JSON).status_code < 500


@given(
    st.lists(any_text.filter(lambda text: text.isprintable()), min_size=1, max_size=4).map(" ".join).filter(str.strip)
)
def test_any_text_can_be_stored_and_asked(http, text):
    body = {"label": text, "description": text, "facts": [{"relation": text, "object": text}], "sentences": [text]}
    assert http.put("/kp/anything", json=body).is_success
    for request in (
        {"knowledge": "memory", "entities": ["anything"], "min_confidence": 0},
        {"retrieval": "search"},
        {},
    ):
        assert http.post("/answer", json={"question": text, **request}).status_code == 200
    assert http.post("/link", json={"text": text}).status_code == 200
    assert http.delete("/kp/anything").status_code == 204


def test_concurrent_questions_get_the_answers_that_they_get_alone(server):
    asked = [
        (f"{question} {name}?", knowledge)
        for question in ("Where was", "What is the date of birth of", "Who is the spouse of")
        for name in ("Marie Curie", "Albert Einstein", "Jane Austen", "Alan Turing", "Nobody Known")
        for knowledge in ("grounded", "memory", "none")
    ]
    alone = [server.answer(question, knowledge=knowledge) for question, knowledge in asked]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda pair: server.answer(pair[0], knowledge=pair[1]), asked)) == alone
    metrics = dict(line.rsplit(" ", 1) for line in server.http.get("/metrics").text.splitlines() if line[0] != "#")
    assert float(metrics["kpserve_batch_size_sum"]) > float(metrics["kpserve_batch_size_count"])


def test_status_routes(http):
    assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/docs", "/openapi.json")] == [200] * 4
    assert http.get("/info").json()["pack"]["model"] == "google/flan-t5-small"
    http.get("/kp/Q64")
    metrics = http.get("/metrics").text
    assert 'route="/kp/{qid}"' in metrics and "Q64" not in metrics


def test_a_failed_import_says_why(http):
    job = http.post("/imports", content="no,header,here\n").json()
    while job["status"] not in ("done", "failed"):
        job = http.get(f"/imports/{job['id']}").json()
    assert job["status"] == "failed" and "header" in job["error"]


@pytest.mark.parametrize(
    "header", [{"Host": "rebound.example"}, {"Origin": "https://other.example"}, {"Origin": "null"}]
)
def test_loopback_refuses_foreign_pages(http, header):
    assert next(iter(header)) in problem(http.get("/info", headers=header), 403)


def test_loopback_takes_its_own_pages(server, http):
    assert http.get("/info", headers={"Origin": server.url}).status_code == 200
    assert http.get("/info", headers={"Host": "localhost:1"}).status_code == 200


def test_any_other_address_gets_a_key_that_lasts(tmp_path):
    first, second = (Access.of(Settings(store=tmp_path, host="0.0.0.0")) for _ in range(2))
    assert first.key == second.key == (tmp_path / "api.key").read_text().strip()
    assert (tmp_path / "api.key").stat().st_mode & 0o077 == 0
    assert first.refusal("GET", "/info", {}).status_code == 401


def test_keys(tmp_path):
    with Server(tmp_path, "--api-key", "writer-key", "--read-key", "reader-key") as server:
        routes = server.http.get("/openapi.json").json()["paths"]
        for path, method in ((path, method) for path, methods in routes.items() for method in methods):
            statuses = [
                server.http.request(method, path, headers={"Authorization": f"Bearer {key}"}).status_code
                for key in ("wrong", "reader-key", "writer-key")
            ]
            is_open, writes = path in ("/healthz", "/readyz", "/metrics"), method in ("put", "patch", "delete")
            assert (statuses[0] == 401) != is_open
            assert (statuses[1] == 403) == (writes or path in ("/imports", "/backup", "/export", "/kp/{qid}/refresh"))
            assert statuses[2] not in (401, 403)
        assert "writer-key" not in server.output


def test_a_full_disk_refuses_writes_and_keeps_answering(tmp_path):
    with Server(tmp_path, preexec_fn=lambda: signal.signal(signal.SIGXFSZ, signal.SIG_IGN)) as server:
        server.http.put("/kp/kept", json={"label": "Kept Mill", "facts": facts(owner="Ann Reed")})
        large = {"label": "Large", "facts": [{"relation": "note", "object": f"{n} " * 2000} for n in range(40)]}
        size = server.http.get("/info").json()["store"]["bytes"]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        assert "disk" in problem(server.http.put("/kp/large", json=large), 507)
        assert server.answer("Who owns Kept Mill?")["answer"] == "Ann Reed"
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert server.http.put("/kp/large", json=large).status_code == 201
