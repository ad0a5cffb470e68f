"""FewRel's relations, and the types of its mentions. They stand in for TACRED and OpenEntity."""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

from benchmarks.common import Bench, show
from benchmarks.graph import Graph
from benchmarks.tasks.common import run_all
from models.training.corpus import is_test_subject, json_lines
from service.memory import Memory
from service.scoring import percent
from service.tasks.schemas import Place, RelationRequest, TypeRequest

TYPE_FACTS = ("P31", "P279")
TYPES, TYPED, INCOMING = 50, 500, 8


class Sentence(NamedTuple):
    text: str
    pid: str
    entities: list[str]
    places: list[Place]


def _sentences(bench: Bench) -> list[Sentence]:
    [relations], sentences = json_lines(bench.data / "fewrel/val_wiki.json.gz"), []
    for pid, row in ((pid, row) for pid, rows in relations.items() for row in rows):
        tokens, ends = row["tokens"], [row["h"], row["t"]]
        edges = [(" ".join([*tokens[: at[0]], ""]), " ".join(tokens[: at[-1] + 1])) for _, _, (at, *_) in ends]
        places = [Place(start=len(before), end=len(through)) for before, through in edges]
        if places[0].end <= places[1].start or places[1].end <= places[0].start:
            sentences.append(Sentence(" ".join(tokens), pid, [qid for _, qid, _ in ends], places))
    return Random(0).sample(sentences, len(sentences))


def fewrel(bench: Bench, graph: Graph, memory: Memory, most: int) -> None:
    """One of 16, with no example of FewRel ever seen."""
    sentences = _sentences(bench)[:most]
    labels = {pid: graph.properties[pid]["label"] for pid in sorted({sentence.pid for sentence in sentences})}
    covered = [all(qid in graph.entities for qid in sentence.entities) for sentence in sentences]
    for mode in ("none", "grounded"):
        requests = [
            RelationRequest(text=s.text, mentions=[*s.places], labels=[*labels.values()], knowledge=mode)
            for s in sentences
        ]
        right = [
            reply.labels[0].label == labels[s.pid]
            for reply, s in zip(run_all(memory, requests), sentences, strict=True)
        ]
        part = [is_right for is_right, is_covered in zip(right, covered, strict=True) if is_covered]
        show(
            f"FewRel, {mode}",
            f"all {percent(right)} of {len(right)}",
            f"both in the graph {percent(part)} of {len(part)}",
        )


def _untyped(graph: Graph, entities: set[str]) -> Iterator[dict[str, Any]]:
    """The entities with no type and no description, and a few of the facts that point at each."""
    yield from (graph.as_text_entity(entity, without=TYPE_FACTS) for entity in sorted(entities))
    seen: Counter[tuple[str, ...]] = Counter()
    for subject in sorted(graph.facts.keys() - entities):
        facts = []
        for pid, value in graph.facts[subject]:
            if value in entities and pid not in TYPE_FACTS and not seen[value, pid] and seen[value,] < INCOMING:
                seen.update([(value, pid), (value,)])
                facts.append({"relation": graph.properties[pid]["label"], "object_id": value})
        if facts:
            yield {"id": subject, "label": graph.label(subject), "facts": facts}


def typing(bench: Bench, graph: Graph, most: int) -> None:
    """One of the 50 commonest types, for entities that training never read. Any true type counts."""
    counts = Counter(graph.label(value) for facts in graph.facts.values() for pid, value in facts if pid == "P31")
    labels = [label for label, _ in counts.most_common(TYPES)]
    cases: dict[str, tuple[str, Place, set[str]]] = {}
    for text, _, entities, places in _sentences(bench):
        for qid, place in zip(entities, places, strict=True):
            types = {graph.label(value) for pid, value in graph.facts.get(qid, ()) if pid == "P31"}
            if is_test_subject(qid) and types.intersection(labels) and len(cases) < min(most, TYPED):
                cases[qid] = text, place, types
    with bench.scratch_store(_untyped(graph, set(cases))) as memory:
        for mode in ("none", "grounded"):
            replies = run_all(
                memory, [TypeRequest(text=t, mentions=[p], labels=labels, knowledge=mode) for t, p, _ in cases.values()]
            )
            right = [
                (reply.labels[0].label in types, "human" in types)
                for reply, (*_, types) in zip(replies, cases.values(), strict=True)
            ]
            things = [is_right for is_right, is_human in right if not is_human]
            show(
                f"typing, {mode}",
                f"all {percent([own for own, _ in right])} of {len(right)}",
                f"not people {percent(things)} of {len(things)}",
            )
