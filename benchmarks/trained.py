"""Writing time, bytes and accuracy of trained and drafted KPs, on the same records: the rich `valid` subjects."""

from dataclasses import replace
from statistics import mean
from typing import Any

import msgspec

from benchmarks.accuracy import MODES, report
from benchmarks.common import Bench, import_rows, milliseconds, show
from benchmarks.graph import Graph
from benchmarks.private import held_out
from kpstore.tables import key
from models.pack import Pack
from models.weights import save_pack
from service.examples import Example
from service.memory import Memory
from service.scoring import evaluate, percent

TRAINED = "trained-small"
PRIVATE_ENTITIES, TIMED_ONE_IN = 40, 13


def with_vectors(bench: Bench, vectors: int) -> str:
    """The same writer and reader, making KPs of another size."""
    pack = Pack.load(TRAINED)
    assert pack.manifest.method
    path = bench.work / f"{TRAINED}-{vectors}-{pack.id}"
    if not path.exists():
        method = msgspec.structs.replace(pack.manifest.method, vectors=vectors)
        save_pack(path, msgspec.structs.replace(pack.manifest, method=method), {}, rest=pack)
    return str(path)


def in_words(graph: Graph, example: Example) -> Example:
    relation = graph.properties[example.relation]["label"]
    return example.model_copy(update={"relation": relation, "answers": list(map(graph.label, example.answers))})


def _rows(graph: Graph) -> list[dict[str, Any]]:
    return [graph.as_text_entity(subject) for subject in sorted({example.entity or "" for example in graph.rich})]


def writing_time(bench: Bench, graph: Graph, name: str) -> None:
    first, *rows = _rows(graph)[::TIMED_ONE_IN]
    with bench.scratch_store([first]) as memory:  # which loads the writer
        show(
            f"{name}: an import of {len(rows)}",
            f"{milliseconds(import_rows, memory, rows) / len(rows):.0f} ms an entity",
        )


def measure(bench: Bench, graph: Graph, name: str) -> None:
    examples = [in_words(graph, example) for example in graph.rich]
    store = bench.kept_store(f"rich-{name}", lambda memory: import_rows(memory, _rows(graph)))
    with Memory(bench.settings(store)) as memory:
        with memory.store.read() as view:
            show(
                f"{name}: bytes an entity",
                round(mean(memory.kind.shape(view, key(h.id)).bytes for h in view.headers())),
            )
        for mode in MODES:
            report(f"{name}: {mode}, gold entity", evaluate(memory, examples, mode, given=True))
        report(f"{name}: memory, gold entity, never abstaining", evaluate(memory, examples, "memory", True, 0))
        found = [e.entity in [hit.id for hit in memory.search(e.question, 5).entities] for e in examples]
        show(f"{name}: the subject is in the top 5 of /search", percent(found))


def private(bench: Bench, name: str) -> None:
    rows, examples, _ = held_out("held_out_plain")
    rows = rows[:: max(1, len(rows) // PRIVATE_ENTITIES)]
    examples = [example for example in examples if example.entity in {row["id"] for row in rows}]
    with bench.scratch_store(rows) as memory:
        for mode in MODES:
            report(f"{name}: held-out domains, {mode}, gold entity", evaluate(memory, examples, mode, given=True))


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, packs="drafted,trained,one-vector", parts="time,rich,private")
    graph, parts = Graph(bench), given.parts.split(",")
    packs = {"drafted": bench.pack, "trained": TRAINED, "one-vector": with_vectors(bench, 1)}
    for name in given.packs.split(","):
        own = replace(bench, pack=packs[name])
        if "time" in parts:
            writing_time(own, graph, name)
        if "rich" in parts:
            measure(own, graph, name)
        if "private" in parts:
            private(own, name)


if __name__ == "__main__":
    main()
