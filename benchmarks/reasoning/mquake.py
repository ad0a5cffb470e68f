"""MQuAKE-hard: four-hop questions, before and after all of its edits are applied at once."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from benchmarks.common import Bench, show
from benchmarks.graph import Graph
from kpstore.changes import Update
from kpstore.records import Edit
from service.memory import Memory
from service.schemas import AnswerRequest, Knowledge
from service.scoring import ask_all, percent, plain

Case = dict[str, Any]


def rows(graph: Graph, cases: list[Case]) -> Iterator[dict[str, Any]]:
    """The unedited facts of every case, among all other relations that our graph has for those entities."""
    labels, relations = dict[str, str](), set[str]()
    facts: dict[str, dict[str, str]] = defaultdict(dict)
    for case in (case["orig"] for case in cases):
        for (s, pid, o), (subject, _, value) in zip(
            case["triples"] + case["new_triples"], case["triples_labeled"] + case["new_triples_labeled"], strict=True
        ):
            labels |= {s: subject, o: value}
            relations.add(pid)
        for s, pid, o in case["triples"]:
            facts[s][pid] = o
    for qid, label in labels.items():
        own = [{"relation": pid, "object_id": value} for pid, value in facts[qid].items()]
        # One value of each is enough to compete for the question.
        for pid, value in {pid: value for pid, value in graph.facts.get(qid, ()) if pid not in facts[qid]}.items():
            own.append(
                {"relation": pid, **({"object_id": value} if value in labels else {"object": graph.label(value)})}
            )
            relations.add(pid)
        yield graph.entities.get(qid, {}) | {"id": qid, "label": label, "facts": own}
    yield from ({"id": pid, "label": graph.properties[pid]["label"]} for pid in sorted(relations))


def edits(cases: list[Case]) -> list[Update]:
    triples = dict.fromkeys(tuple(triple) for case in cases for triple in case["orig"]["edit_triples"])
    return [Update(s, Edit.model_validate({"set": [{"relation": pid, "object_id": o}]})) for s, pid, o in triples]


def measure(title: str, memory: Memory, cases: list[Case], answer: str, knowledge: Knowledge) -> None:
    requests = [AnswerRequest(question=text, knowledge=knowledge) for case in cases for text in case["questions"]]
    replies, right, wrong = iter(ask_all(memory, requests)), [], []
    for case in cases:
        true = {plain(text) for text in [case[answer], *case[f"{answer}_alias"]]}
        given = [next(replies).answer for _ in case["questions"]]
        right.append([text is not None and plain(text) in true for text in given])
        wrong += [text is not None and plain(text) not in true for text in given]
    each = [hit for hits in right for hit in hits]
    figures = f"cases {percent(list(map(any, right)))}", f"questions {percent(each)}", f"wrong {percent(wrong)}"
    show(f"{title} ({len(cases)} cases), `{knowledge}`", *figures)


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, every=1, modes="grounded,memory,none")
    with gzip.open(bench.data / "mquake/MQuAKE-hard.json.gz") as file:
        cases = json.load(file)
    with bench.scratch_store(rows(Graph(bench), cases)) as memory:
        measure("Before the edits", memory, cases[:: 4 * given.every], "answer", "grounded")
        memory.writes.submit(edits(cases)).result()
        for knowledge in given.modes.split(","):
            measure("All edits applied", memory, cases[:: given.every], "new_answer", knowledge)


if __name__ == "__main__":
    main()
