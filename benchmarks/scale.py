"""Linking, search and edits at a million entities, against ten thousand.

Both stores hold the same real entities. The large one is filled up with synthetic ones: names made of the words of
real labels, and key vectors made of the parts of real vectors. The synthetic ones have no facts or slots.
"""

import statistics
from functools import partial
from random import Random

import numpy as np

from benchmarks.common import Bench, import_rows, milliseconds, show, spread
from benchmarks.graph import Graph
from benchmarks.server import Client, Server
from benchmarks.speed import write_times
from kpstore.changes import Update
from kpstore.records import Edit
from kpstore.tables import key
from models.key_vectors import NAME_WIDTH, PROFILE_WIDTH
from models.searcher import encode_query
from service.linking.linker import find_candidates
from service.linking.tagged import TaggedText
from service.memory import Memory

REAL = 10_000
AT_ONCE = 20_000


def _fill(graph: Graph, total: int, memory: Memory) -> None:
    rng, subjects = Random(0), sorted({example.entity or "" for example in graph.rich})
    subjects += rng.sample(sorted(graph.facts.keys() - set(subjects)), REAL - len(subjects))
    import_rows(memory, map(graph.as_text_entity, subjects))
    real = np.stack([vector for subject in subjects if (vector := memory.space.index.vector(key(subject))) is not None])
    words = [word for row in graph.entities.values() for word in row["label"].split()]
    draw = np.random.default_rng(0)
    for start in range(REAL, total, AT_ONCE):
        ids = [f"s{number}" for number in range(start, min(total, start + AT_ONCE))]
        names = [Update(i, Edit(label=" ".join(rng.choices(words, k=rng.randint(2, 4)))), create=True) for i in ids]
        memory.writes.submit(names).result()
        first, second, third = (real[draw.integers(len(real), size=len(ids))] for _ in range(3))
        first[:, :NAME_WIDTH] = (second + third)[:, :NAME_WIDTH] / 2**0.5
        first[:, NAME_WIDTH:-PROFILE_WIDTH] = (0.8 * first + 0.6 * second)[:, NAME_WIDTH:-PROFILE_WIDTH]
        first /= np.linalg.norm(first, axis=1, keepdims=True)
        memory.space.index.update(dict(zip(map(key, ids), first, strict=True)))
    memory.space.index.save()


def _in_process(memory: Memory, graph: Graph) -> None:
    questions, index = [example.question for example in graph.rich], memory.space.index
    with memory.store.read() as view:
        heard = memory.reader.hear(questions)
        times = [
            milliseconds(lambda text, one: find_candidates(view, TaggedText(text, one), True), *pair)
            for pair in zip(questions, heard, strict=True)
        ]
    show("link candidates, without the encoder", spread(times))
    vectors = {
        "search": [
            encode_query(memory.reader.engine, memory.reader.vocabulary, text).vector for text in questions[:60]
        ],
        "neighbours": [v for example in graph.rich[:60] if (v := index.vector(key(example.entity or ""))) is not None],
    }
    for title, queries in vectors.items():
        found = [dict(index.nearest(v, 10)).keys() & dict(index.nearest(v, 10, exact=True)).keys() for v in queries]
        show(f"recall@10 against exact search: {title}", f"{10 * statistics.mean(map(len, found)):.1f}")


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, entities=1_100_000)
    graph, medians = Graph(bench), []
    for total in (REAL, given.entities):
        print(f"{total:,} entities")
        store = bench.kept_store(f"scale-{total}", partial(_fill, graph, total))
        with Memory(bench.settings(store)) as memory:
            _in_process(memory, graph)
        with Server(store, "--pack", bench.pack) as server:
            client = Client(server.port)
            times = {
                "/answer": [milliseconds(client.answer, example.question) for example in graph.rich],
                "PUT of 20 facts, until the new answer": write_times(client, graph, 20, 40)[0],
                "/search": [milliseconds(client.call, "POST", "/search", {"text": e.question}) for e in graph.rich],
                "/neighbors": [milliseconds(client.call, "GET", f"/kp/{e.entity}/neighbors") for e in graph.rich],
            }
            for title, own in times.items():
                show(title, spread(own))
            show(
                "start to ready; private memory",
                f"{server.seconds_to_start:.1f} s",
                f"{server.megabytes('RssAnon')} MB",
            )
        medians.append({title: statistics.median(own) for title, own in times.items()})
    show("large against small", {title: round(medians[1][title] / small, 2) for title, small in medians[0].items()})


if __name__ == "__main__":
    main()
