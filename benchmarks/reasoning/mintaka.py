"""Mintaka by question type, on the whole graph, from the question alone."""

import gzip
import json
from collections import defaultdict
from typing import Any

from benchmarks.common import Bench, show
from benchmarks.graph import Graph
from service.memory import Memory
from service.schemas import AnswerRequest
from service.scoring import ask_all, percent, plain

Row = dict[str, Any]


def _answers(row: Row) -> list[Any]:
    """A count lists what is counted, and that is not its answer."""
    listed = [] if row["complexityType"] == "count" else row["answer"]["answer"] or []
    return [item["name"] if isinstance(item, dict) else item for item in listed]


def _is_right(graph: Graph, row: Row, answer: str | None) -> bool:
    true = [str(row["answer"]["mention"]), *(graph.label(str(item)) for item in _answers(row))]
    is_date = row["answer"]["answerType"] == "date"  # a year is met by any day in it
    return answer is not None and any(plain(answer) == plain(t) or (is_date and answer.startswith(t)) for t in true)


def _is_covered(graph: Graph, row: Row) -> bool:
    """An answer lies within two facts of an entity that the question names."""
    named = {str(entity["name"]) for entity in row["questionEntity"]}
    answers = set(map(str, _answers(row)))
    near = [{value for qid in own for _, value in graph.facts.get(qid, ())} for own in (named, answers)]
    further = {value for qid in near[0] for _, value in graph.facts.get(qid, ())}
    return bool(answers & (near[0] | further) or named & near[1])


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, every=1)
    graph = Graph(bench)
    with gzip.open(bench.data / "mintaka/mintaka_dev.json.gz") as file:
        rows = json.load(file)[:: given.every]
    with Memory(bench.settings(graph.whole_store())) as memory:
        grounded, stock = (
            [
                reply.answer
                for reply in ask_all(memory, [AnswerRequest(question=r["question"], knowledge=mode) for r in rows])
            ]
            for mode in ("grounded", "none")
        )
    groups = defaultdict(list)
    for row, answer, guess in zip(rows, grounded, stock, strict=True):
        outcome = _is_right(graph, row, answer), answer is None, _is_right(graph, row, guess)
        for kind in (row["complexityType"], "all"):
            groups[kind].append(outcome)
            groups[f"{kind}, covered"] += [outcome] * _is_covered(graph, row)
    for kind, outcomes in sorted(groups.items()):
        right, null, stock_right = (percent([outcome[at] for outcome in outcomes]) for at in range(3))
        show(f"{kind} ({len(outcomes)})", f"`grounded` right {right}", f"null {null}", f"`none` right {stock_right}")


if __name__ == "__main__":
    main()
