"""What the tasks' benchmarks share: asking in batches, held-out phrasings, and heads that have no KPs."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.graph import Graph
from models.tasks.parser import Parser, Text
from service.memory import Memory
from service.scoring import BATCH
from service.tasks.runner import Tasks
from service.tasks.schemas import TaskRequest

Triple = tuple[str, str, str]


def in_batches(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[at : at + BATCH] for at in range(0, len(items), BATCH))


def run_all(memory: Memory, requests: Sequence[TaskRequest]) -> list[Any]:
    tasks = Tasks(memory)
    return [reply for batch in in_batches(requests) for reply in tasks.run_all(batch)]


def unseen_phrasings() -> dict[str, list[str]]:
    """Model-written after the pack was final, by the model that wrote its training patterns."""
    lines = (Path(__file__).parent / "phrasings.txt").read_text(encoding="utf-8").splitlines()
    return {pid: patterns.split(" | ") for pid, _, patterns in (line.partition(" :: ") for line in lines)}


def said(pattern: str, subject: str, value: str) -> str:
    return pattern.replace("[X]", subject).replace("[Y]", value)


def other_facts(graph: Graph, like: Sequence[Triple], count: int) -> list[Triple]:
    """Facts of the same relations, as often, about other subjects: what a head without KPs learns from."""
    rng, subjects = Random(0), {subject for subject, _, _ in like}
    pools: dict[str, list[Triple]] = {pid: [] for _, pid, _ in like}
    for subject in sorted(graph.facts.keys() - subjects):
        for pid, value in graph.facts[subject]:
            pools.get(pid, []).append((subject, pid, value))
    return list(islice((rng.choice(pools[pid]) for _, pid, _ in rng.choices(like, k=2 * count) if pools[pid]), count))


def states(memory: Memory, texts: Sequence[Text]) -> np.ndarray:
    """The parser's mean state beside that of the blank, or the greatest where there is none."""
    parser, rows = Parser.of(memory.reader), []
    assert parser
    for parsed in (parsed for batch in in_batches(texts) for parsed in parser.parse(batch)):
        own = parsed.states[0]
        rows.append(np.append(own.mean(0), parsed.flags(parsed.blank)[0] @ own if parsed.blank else own.max(0)))
    return np.stack(rows)


def fitted(features: np.ndarray, labels: Sequence[Any]) -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.003, max_iter=150)).fit(features, labels)
