"""Runs the example that /docs shows for each route, built from nothing but the API's description."""

import pytest

from benchmarks.fake_wikidata import FakeWikidata, item
from benchmarks.server import Server


def run_example(http, method, path, operation):
    parameters = {place: {} for place in ("path", "query", "header")}
    for parameter in operation.get("parameters", ()):
        if parameter["required"] or "example" in parameter:
            parameters[parameter["in"]][parameter["name"]] = parameter["example"]
    body = {}
    if "requestBody" in operation:
        media_type, content = next(iter(operation["requestBody"]["content"].items()))
        example = content.get("example") or http.get(content["examples"]["file"]["externalValue"]).content
        body = {"json" if media_type == "application/json" else "content": example}
        parameters["header"]["Content-Type"] = media_type
    url = path.format(**parameters["path"])
    return http.request(method, url, params=parameters["query"], headers=parameters["header"], **body)


@pytest.fixture
def own_demo(tmp_path):
    items = [item("Q42", "Douglas Adams", P19="Q350"), item("Q350", "Cambridge"), item("P19", "place of birth")]
    with FakeWikidata(*items) as site, Server(tmp_path, "--demo", "--wikidata-url", site.api_url) as server:
        yield server.http


def test_every_route_has_an_example_that_runs_on_the_demo(own_demo):
    paths = own_demo.get("/openapi.json").json()["paths"]
    routes = [(path, method) for path, methods in paths.items() for method in methods]
    for path, method in sorted(routes, key=("/kp/{qid}", "delete").__eq__):  # the others need the entity
        response = run_example(own_demo, method, path, paths[path][method])
        assert response.is_success, f"{method} {path}: {response.text}"


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_the_pages_may_load_nothing_from_elsewhere(http, path):
    policy = http.get(path).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'") and not any(word in policy for word in ("http", "*", "unsafe"))
    assert http.get("/static/..%2Fkp_map.py").status_code == 404
