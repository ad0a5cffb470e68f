"""Each route's median latency beside one-hop /answer's, over HTTP, on the same entities and in turn."""

from collections import defaultdict
from statistics import median
from typing import Any

from benchmarks.common import Bench, milliseconds, show, spread
from benchmarks.graph import Graph
from benchmarks.server import Client, Server

WARM_UP = 10


def _bodies(name: str, relation: str, value: str) -> dict[str, dict[str, Any]]:
    opening = f"The {relation} of {name} is"
    claim = f"{opening} {value}."
    place = {"start": len(opening) + 1, "end": len(claim) - 1}
    return {
        "/answer": {"question": f"What is the {relation} of {name}?"},
        "/verify": {"claim": claim},
        "/probe": {"text": f"{opening} [MASK]."},
        "/complete": {"text": opening},
        "/relation": {"text": claim, "mentions": [name, place]},
        "/type": {"text": claim, "mentions": [name]},
    }


def latency(bench: Bench, graph: Graph, most: int) -> None:
    times = defaultdict(list)
    with Server(graph.sample_store(), "--pack", bench.pack) as server:
        client = Client(server.port)
        for example in graph.rich[:most]:
            subject = example.entity or ""
            pid, value = next(
                (fact for fact in graph.facts[subject] if fact[0] == example.relation), graph.facts[subject][0]
            )
            for path, body in _bodies(graph.label(subject), graph.properties[pid]["label"], graph.label(value)).items():
                times[path].append(milliseconds(client.call, "POST", path, body))
    for path, own in times.items():
        show(path, spread(own[WARM_UP:]), f"{median(own[WARM_UP:]) / median(times['/answer'][WARM_UP:]):.2f} x /answer")
