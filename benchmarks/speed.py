"""Times us over HTTP, with linking and the store, beside the same model reading the facts as text without any."""

import platform
import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from benchmarks.common import Bench, milliseconds, show, spread
from benchmarks.graph import Graph
from benchmarks.peers import Case, FactsAsText
from benchmarks.server import Client, Server
from models.pack import Pack
from models.training.variety import code

CLIENTS = 32
WRITES = 40


def _latency(server: Server, peer: FactsAsText, cases: list[Case]) -> None:
    client = Client(server.port)
    runs = {
        "grounded": lambda case: client.answer(case.question),
        "memory": lambda case: client.answer(case.question, "memory"),
        "facts as text, CTranslate2 int8": lambda case: peer.answer([case]),
    }
    for run in runs.values():
        run(Case("Is it warm?", "it", []))
    times: dict[str, list[float]] = {name: [] for name in runs}
    for start in range(0, len(cases), 30):  # in turns, so that all meet the same machine
        for name, run in runs.items():
            client.connection.close()  # the server drops an idle connection
            times[name] += [milliseconds(run, case) for case in cases[start : start + 30]]
    theirs = statistics.median(times["facts as text, CTranslate2 int8"])
    for name, own in times.items():
        show(f"one question: {name}", spread(own), f"{theirs / statistics.median(own):.1f}x")


def _throughput(server: Server, peer: FactsAsText, cases: list[Case]) -> None:
    def share(knowledge: str, first: int) -> None:
        client = Client(server.port)
        for case in cases[first::CLIENTS]:
            client.answer(case.question, knowledge)

    def load(knowledge: str) -> None:
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(share, [knowledge] * CLIENTS, range(CLIENTS)))

    theirs = milliseconds(peer.answer, cases)
    show("all at once: facts as text, CTranslate2 int8", f"{1000 * len(cases) / theirs:.0f} /s")
    for knowledge in ("grounded", "memory"):
        own = statistics.median(milliseconds(load, knowledge) for _ in range(3))
        show(f"{CLIENTS} clients: {knowledge}", f"{1000 * len(cases) / own:.0f} /s", f"{theirs / own:.1f}x")


def write_times(client: Client, graph: Graph, facts: int, rounds: int) -> tuple[list[float], list[float]]:
    """Times a PUT and a PATCH, each until its new answer. Every value is new to the server."""
    rng, puts, patches = Random(facts), [], []
    labels, relations = [row["label"] for row in graph.entities.values()], ["employer", "genre", "award", "member of"]
    relations += [f"{graph.properties[pid]['label']}" for pid in ("P22", "P25", "P26", "P40", "P69", "P106", "P1412")]

    def until_answered(method: str, body: object, name: str, town: str) -> None:
        client.call(method, "/kp/benchmark", body)
        if (got := client.answer(f"Where was {name} born?")) != town:
            raise SystemExit(f"Asked about {name}, expected {town}, got {got}.")

    for _ in range(rounds):
        name, towns = f"Orlanda Vexley-{code(rng)}", rng.sample(labels, 2)
        born = [{"relation": "place of birth", "object": town} for town in towns]
        others = [{"relation": rng.choice(relations), "object": value} for value in rng.sample(labels, facts - 1)]
        puts.append(milliseconds(until_answered, "PUT", {"label": name, "facts": [born[0], *others]}, name, towns[0]))
        patches.append(milliseconds(until_answered, "PATCH", {"set": born[1:]}, name, towns[1]))
        client.call("DELETE", "/kp/benchmark")
    return puts, patches


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1] if model else platform.processor()


def main() -> None:
    bench, _ = Bench.from_arguments(__doc__)
    graph, threads = Graph(bench), bench.settings(bench.work).threads
    cases = [Case(e.question, graph.label(e.entity or ""), graph.spelled(e.entity or "")) for e in graph.rich]
    peer = FactsAsText(Pack.load(bench.pack).manifest.base.model, bench.work, threads)
    with Server(graph.sample_store(), "--pack", bench.pack) as server:
        show("machine", processor(), f"{threads} threads", Client(server.port).call("GET", "/info")["engine"])
        show("start to ready", f"{server.seconds_to_start:.1f} s")
        _latency(server, peer, cases)
        _throughput(server, peer, cases)
        for facts, rounds in ((20, WRITES), (500, 5)):
            puts, patches = write_times(Client(server.port), graph, facts, rounds)
            show(f"PUT of {facts} facts, until the new answer", spread(puts))
            show(f"PATCH of one fact of {facts}, until the new answer", spread(patches))
        show("resident memory; of it private", f"{server.megabytes('VmRSS')} MB", f"{server.megabytes('RssAnon')} MB")


if __name__ == "__main__":
    main()
