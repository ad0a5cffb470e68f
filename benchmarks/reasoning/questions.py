"""Composes multi-hop questions, with their true answers, from model-written wordings of each relation."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from benchmarks.graph import Graph

HERE = Path(__file__).parent
KEPT_SHARE = 0.85  # of its kind's relations that a private entity has
MOST_VALUES = 3  # "the spouse of" means little where there are many


class Worded(NamedTuple):
    phrases: list[str]
    questions: list[str]


class Asked(NamedTuple):
    text: str
    subject: str
    relations: list[str]
    answers: set[str]  # empty where the last fact is missing


class Base(NamedTuple):
    facts: Mapping[str, Sequence[tuple[str, str]]]
    labels: Mapping[str, str]
    wordings: Mapping[str, Worded]


def _lines(path: Path) -> Iterator[list[list[str]]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        yield [[item for item in field.strip().split(" | ") if item] for field in line.split(" :: ")]


def wikidata(graph: Graph, path: Path = HERE / "wikidata_hops.txt") -> Base:
    wordings = {pid: Worded(phrases, questions) for [pid], phrases, questions in _lines(path)}
    return Base(graph.facts, {qid: row["label"] for qid, row in graph.entities.items()}, wordings)


def private(path: Path = HERE / "private_hops.txt") -> tuple[Base, list[dict[str, Any]]]:
    """Lines are `@ kind :: names`, or `kind | relation | kind :: phrases :: questions`. -> also the rows to import"""
    rng, lines = Random(0), list(_lines(path))
    names = {head[0].removeprefix("@ "): rest[0] for head, *rest in lines if len(head) == 1}
    facts: dict[str, list[tuple[str, str]]] = defaultdict(list)
    wordings: dict[str, Worded] = {}
    for (kind, relation, value_kind), phrases, questions in (line for line in lines if len(line[0]) == 3):
        wordings[relation] = Worded(phrases, questions)
        for name in (name for name in names[kind] if rng.random() < KEPT_SHARE):
            facts[name].append((relation, rng.choice([value for value in names[value_kind] if value != name])))
    rows = [
        {
            "id": name,
            "label": name,
            "facts": [{"relation": r, "object_id" if v in facts else "object": v} for r, v in own],
        }
        for name, own in facts.items()
    ]
    return Base(dict(facts), {name: name for name in facts}, wordings), rows


def _values(base: Base, entities: Sequence[str], relation: str) -> list[str]:
    return [value for entity in entities for own, value in base.facts.get(entity, ()) if own == relation]


def compose(base: Base, count: int, hops: int, answerable: bool = True) -> list[Asked]:
    """Each relation is as likely a first hop as any other."""
    rng, asked = Random(hops), dict[str, Asked]()
    holders = defaultdict(list)
    for entity, facts in base.facts.items():
        for relation in dict.fromkeys(own for own, _ in facts if own in base.wordings and entity in base.labels):
            holders[relation].append(entity)
    linking = [relation for relation in holders if base.wordings[relation].phrases]
    for _ in range(200 * count):
        relations = [rng.choice(linking)]
        subject = rng.choice(holders[relations[0]])
        text, reached, seen = base.labels[subject], [subject], {subject}
        while len(relations) < hops and 0 < len(reached := _values(base, reached, relations[-1])) <= MOST_VALUES:
            text = rng.choice(base.wordings[relations[-1]].phrases).replace("{}", text)
            is_last = len(relations) == hops - 1
            # A missing fact is one that another value of the same relation has.
            like = (
                reached
                if answerable or not is_last
                else _values(base, [rng.choice(holders[relations[-1]])], relations[-1])
            )
            options = [r for e in like for r, _ in base.facts.get(e, ()) if r in (holders if is_last else linking)]
            if not options or seen & set(reached):
                break
            seen.update(reached)
            relations.append(rng.choice(sorted(set(options))))
        if len(relations) == hops:
            answers = {base.labels.get(value, value) for value in _values(base, reached, relations[-1])}
            text = rng.choice(base.wordings[relations[-1]].questions).replace("{}", text)
            if bool(answers) == answerable and answers.isdisjoint(base.labels.get(entity) for entity in seen):
                asked[text] = Asked(text, subject, relations, answers)
        if len(asked) == count:
            break
    return list(asked.values())
