"""Times us over HTTP, with linking and the store, beside the same model reading the facts as text without any."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from random import Random
from statistics import mean, median
from time import perf_counter

from transformers import AutoConfig

from benchmarks import chart, machine
from benchmarks.common import Bench, milliseconds, show, spread
from benchmarks.graph import Graph
from benchmarks.peers import TUNED_FOLDER, Case, FactsAsText, TransformersText
from benchmarks.server import Client, Server
from models import writer
from models.engines import torch_device
from models.pack import Pack
from models.training.variety import code
from service.scoring import percent, plain
from service.stores import engine_for

CLIENTS, WRITES, TURN = 32, 40, 30
MODES = ("grounded", "memory")
CTRANSLATE2, TRANSFORMERS = "text, CTranslate2", "text, transformers"
Answering = Callable[[Sequence[Case]], list[str | None]]


def _best_settings(peers: Sequence[Answering], cases: list[Case]) -> Answering:
    return min(peers, key=lambda peer: min(milliseconds(peer, cases) for _ in range(2)))


def _latency(runs: dict[str, Answering], cases: list[Case], truths: list[set[str]]) -> dict[str, tuple[float, float]]:
    """-> each one's median and accuracy"""
    times, right = ({name: list[float]() for name in runs} for _ in range(2))
    for start in range(0, len(cases), TURN):  # in turns, so that all meet the same machine
        for name, run in runs.items():
            run([Case("Is it warm?", "it", [])])
            for case, truth in zip(cases[start : start + TURN], truths[start : start + TURN], strict=True):
                started = perf_counter()
                [answer] = run([case])
                times[name].append(1000 * (perf_counter() - started))
                right[name].append(plain(answer or "") in truth)
    points = {name: (median(times[name]), percent(list(map(bool, right[name]))) or 0) for name in runs}
    for name, (own, accuracy) in points.items():
        ratios = (f"{points[peer][0] / own:.1f}x {peer[6:]}" for peer in (CTRANSLATE2, TRANSFORMERS))
        show(f"one question: {name}", spread(times[name]), f"any true {accuracy}", *ratios)
    return points


def _one_by_one(port: int, knowledge: str) -> Answering:
    client = Client(port)

    def answer(cases: Sequence[Case]) -> list[str | None]:
        if not cases[0].facts:  # a turn begins, and the server has dropped the idle connection
            client.connection.close()
        return [client.answer(case.question, knowledge) for case in cases]

    return answer


def _many_clients(port: int, knowledge: str, cases: Sequence[Case]) -> list[str | None]:
    with ThreadPoolExecutor(CLIENTS) as pool:
        shares = pool.map(lambda first: _one_by_one(port, knowledge)(cases[first::CLIENTS]), range(CLIENTS))
        return [answer for share in shares for answer in share]


def _one_request(port: int, knowledge: str, cases: Sequence[Case]) -> list[str | None]:
    requests = [{"question": case.question, "knowledge": knowledge} for case in cases]
    return [reply["answer"] for reply in Client(port).call("POST", "/answers", {"requests": requests})["replies"]]


def _throughput(port: int, peers: dict[str, Answering], cases: list[Case], rounds: int) -> float:
    """The server keeps no cache of questions or answers. -> its best rate"""
    ours = {f"{CLIENTS} clients: {mode}": partial(_many_clients, port, mode) for mode in MODES}
    ours |= {f"/answers: {mode}": partial(_one_request, port, mode) for mode in MODES}
    times: dict[str, list[float]] = {name: [] for name in [*peers, *ours]}
    for name, peer in peers.items():
        peer(cases[::10])
        times[name] += [milliseconds(peer, cases) for _ in range(rounds)]
        for own, run in ours.items():
            times[own] += [milliseconds(run, cases) for _ in range(2)]
    rates = {name: 1000 * len(cases) / median(own) for name, own in times.items()}
    for name, rate in rates.items():
        show(f"all at once: {name}", f"{rate:.0f} /s", *(f"{rate / rates[peer]:.1f}x {peer[6:]}" for peer in peers))
    return max(rates[own] for own in ours)


def _against_the_limits(pack: Pack, cases: list[Case], threads: int, latency: float, rate: float) -> None:
    """A grounded answer needs one pass of the encoder, whose int8 weights must be read once."""
    config, vocabulary = AutoConfig.from_pretrained(pack.manifest.base.model), pack.vocabulary()
    inner = 4 * config.d_kv * config.num_heads + (3 if config.is_gated_act else 2) * config.d_ff
    weights = config.num_layers * config.d_model * inner
    work = 2 * weights * mean(len(vocabulary.question(case.question).passage.tokens) for case in cases)
    operations, bandwidth = machine.limits(threads)
    floor = 1000 * max(work / operations, weights / bandwidth)
    show("this machine's limits", f"{operations / 1e9:.0f} int8 GOPS", f"{bandwidth / 1e9:.0f} GB/s")
    show("one question needs", f"{work / 1e9:.2f} GOP", f"{weights / 1e6:.0f} MB", f"{floor:.2f} ms at best")
    show("share of the limit: one question; all at once", f"{floor / latency:.0%}", f"{rate * work / operations:.0%}")


def _large_subject(client: Client, graph: Graph) -> None:
    """A fifth of the facts have a relation to themselves, which is more than the graph's largest subjects have."""
    rng, labels, times = Random(0), [row["label"] for row in graph.entities.values()], {}
    relations = [row["label"] for row in graph.properties.values() if " ID" not in row["label"]]
    for size in (15, 500):
        own = rng.sample(relations, max(10, size // 5))
        facts = [{"relation": own[at % len(own)], "object": rng.choice(labels)} for at in range(size)]
        client.call("PUT", "/kp/benchmark", {"label": "Orlanda Vexley", "facts": facts})
        questions = [f"What is the {relation} of Orlanda Vexley?" for relation in own[:10]] * 10
        times[size] = median(milliseconds(client.answer, question) for question in questions)
    client.call("DELETE", "/kp/benchmark")
    show(
        "a subject of 500 facts against one of 15",
        *(f"{t:.2f} ms" for t in times.values()),
        f"{times[500] / times[15]:.2f}x",
    )


def _writing_rate(bench: Bench, cases: list[Case]) -> None:
    pack = Pack.load(bench.pack)
    engine, vocabulary = engine_for(pack, bench.settings(bench.work)), pack.vocabulary()
    passages = [vocabulary.fact(*fact) for fact in {fact for case in cases for fact in case.facts}]
    took = min(milliseconds(writer.draft, engine, passages) for _ in range(2))
    show("the writer alone", f"{1000 * len(passages) / took:.0f} facts a second")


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


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, chart="", rounds=1)
    graph, settings, pack = Graph(bench), bench.settings(bench.work), Pack.load(bench.pack)
    model, threads, device = pack.manifest.base.model, settings.threads, torch_device(settings.device)
    cases = [Case(e.question, graph.label(e.entity or ""), graph.spelled(e.entity or "")) for e in graph.rich]
    truths = [
        {plain(graph.label(v)) for pid, v in graph.facts[e.entity or ""] if pid == e.relation} for e in graph.rich
    ]
    peers: dict[str, Answering] = {
        CTRANSLATE2: FactsAsText(model, bench.work, threads, device=device).answer,
        TRANSFORMERS: TransformersText(model, device).answer,
    }
    if (bench.work / TUNED_FOLDER).exists():
        peers["tuned text, CTranslate2"] = FactsAsText(str(bench.work / TUNED_FOLDER), bench.work, threads).answer
    with Server(graph.sample_store(), "--pack", bench.pack) as server:
        hardware = f"{machine.processor()}, {threads} threads"
        show("machine", hardware, Client(server.port).call("GET", "/info")["engine"])
        show("start to ready", f"{server.seconds_to_start:.1f} s")
        points = _latency({f"kpserve {mode}": _one_by_one(server.port, mode) for mode in MODES} | peers, cases, truths)
        tried = [
            FactsAsText(model, bench.work, threads // lanes, lanes, tokens, device).answer
            for lanes in {1, threads}
            for tokens in (512, 2048 if device == "cpu" else 65_536)
        ]
        batched = {CTRANSLATE2: _best_settings(tried, cases[:48]), TRANSFORMERS: peers[TRANSFORMERS]}
        rate = _throughput(server.port, batched, cases, given.rounds)
        _large_subject(Client(server.port), graph)
        for facts, rounds in ((20, WRITES), (500, 5)):
            puts, patches = write_times(Client(server.port), graph, facts, rounds)
            show(f"PUT of {facts} facts, until the new answer", spread(puts))
            show(f"PATCH of one fact of {facts}, until the new answer", spread(patches))
        show("resident memory; of it private", f"{server.megabytes('VmRSS')} MB", f"{server.megabytes('RssAnon')} MB")
    _writing_rate(bench, cases)
    if device == "cpu":
        _against_the_limits(pack, cases, threads, points["kpserve grounded"][0], rate)
    if given.chart:
        chart.draw(points, hardware, Path(given.chart))


if __name__ == "__main__":
    main()
