"""Accuracy of the knowledge tasks, each beside the same reader without KPs, and their latency."""

from benchmarks.common import Bench
from benchmarks.graph import Graph
from benchmarks.private import HELD_OUT
from benchmarks.tasks import classification, cloze, latency, verification
from models.training.domains import read_domains
from service.memory import Memory


def main() -> None:
    """`--most` caps each set; FEVER gets ten times as many."""
    bench, given = Bench.from_arguments(
        __doc__, parts="codex,fever,fewrel,private,completion,lama,typing,latency", most=1000
    )
    graph, parts, most = Graph(bench), given.parts.split(","), given.most
    if {"codex", "fever", "fewrel"}.intersection(parts):
        with Memory(bench.settings(graph.whole_store())) as memory:
            if "codex" in parts:
                verification.codex(bench, graph, memory, most)
            if "fever" in parts:
                verification.fever(bench, memory, most)
            if "fewrel" in parts:
                classification.fewrel(bench, graph, memory, most)
    if "private" in parts:
        verification.private(bench, read_domains(HELD_OUT / "held_out_plain.txt"))
    others = {
        "completion": cloze.completion,
        "lama": cloze.lama,
        "typing": classification.typing,
        "latency": latency.latency,
    }
    for name in (name for name in others if name in parts):
        others[name](bench, graph, most)


if __name__ == "__main__":
    main()
