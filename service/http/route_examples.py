"""Completes the API's description: the key, and for each route an example that runs on the demo."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from service.http.access import OPEN_PATHS

JSON = "application/json"


class Example(NamedTuple):
    body: Any = None
    parameters: Mapping[str, Any] = {}
    media_type: str = JSON
    download: str | None = None  # where to get a body that is not text


_GERMANY, _SANDBOX = {"qid": "Q183"}, {"qid": "sandbox"}
_QUESTION = {"question": "What is the capital of Germany?"}
_LIGHTHOUSE = {
    "label": "Sandbox Lighthouse",
    "aliases": ["the Sandbox Light"],
    "facts": [{"relation": "keeper", "object": "Ysolde Brack"}, {"relation": "country", "object_id": "Q33"}],
}
_CHAT = [
    {"role": "user", "content": "Who wrote Emma?"},
    {"role": "assistant", "content": "Jane Austen"},
    {"role": "user", "content": "And where was she born?"},
]
EXAMPLES = {
    "post /answer": Example(_QUESTION),
    "post /link": Example({"text": "Did Marie Curie live in Paris?"}),
    "post /search": Example({"text": "the Polish chemist who discovered radium", "k": 3}),
    "post /answers": Example({"requests": [_QUESTION, {"question": "Who wrote Emma?"}]}),
    "post /verify": Example({"claim": "Berlin is the capital of Germany."}),
    "post /complete": Example({"text": "The capital of France is"}),
    "post /probe": Example({"text": "The currency of Germany is [MASK]."}),
    "post /relation": Example({"text": "Berlin is the largest city of Germany.", "mentions": ["Berlin", "Germany"]}),
    "post /type": Example({"text": "They flew to Paris.", "mentions": ["Paris"]}),
    "post /v1/chat/completions": Example({"model": "kpserve", "messages": _CHAT}),
    "get /v1/models/{model}": Example(parameters={"model": "kpserve"}),
    "get /kp": Example(parameters={"q": "curie"}),
    "get /kp/{qid}": Example(parameters=_GERMANY),
    "get /kp/{qid}/neighbors": Example(parameters=_GERMANY),
    "get /kp/{qid}/questions": Example(parameters=_GERMANY),
    "put /kp/{qid}": Example(_LIGHTHOUSE, _SANDBOX),
    "patch /kp/{qid}": Example({"set": [{"relation": "keeper", "object": "Tam Orrel"}]}, _SANDBOX),
    "delete /kp/{qid}": Example(parameters=_SANDBOX),
    "get /kp/{qid}/vectors": Example(parameters=_SANDBOX),
    "put /kp/{qid}/vectors": Example(parameters=_SANDBOX, download="/kp/sandbox/vectors"),
    "delete /kp/{qid}/vectors": Example(parameters=_SANDBOX),
    "post /imports": Example("id,name,keeper\nsandbox,Sandbox Lighthouse,Nessa Quill\n", media_type="text/csv"),
    "get /imports/{job_id}": Example(parameters={"job_id": "latest"}),
    "post /kp/{qid}/refresh": Example(parameters={"qid": "Q42"}),
    "get /wikidata/held": Example(parameters={"ids": ["Q183"]}),
    "get /map": Example(parameters={"limit": 10}),
}


def _show(example: Example, operation: dict[str, Any]) -> None:
    for parameter in operation.get("parameters", ()):
        if parameter["name"] in example.parameters:
            parameter["example"] = example.parameters[parameter["name"]]
    if example.body is not None:
        content = operation["requestBody"]["content"]
        shown = content.pop(example.media_type, {"schema": {"type": "string"}}) | {"example": example.body}
        operation["requestBody"]["content"] = {example.media_type: shown, **content}  # the viewer opens the first
    if example.download:
        [content] = operation["requestBody"]["content"].values()
        content["examples"] = {"file": {"externalValue": example.download}}
        operation["requestBody"]["description"] = f"For example, the file that `GET {example.download}` gives."


def complete(description: dict[str, Any]) -> dict[str, Any]:
    key = {"type": "http", "scheme": "bearer", "description": "Needed unless the server is on loopback with no key."}
    description["components"]["securitySchemes"] = {"key": key}
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            _show(EXAMPLES.get(f"{method} {path}", Example()), operation)
            if path not in OPEN_PATHS:
                operation["security"] = [{"key": []}, {}]
    return description
