"""How often the right KP is fetched: linking, KP search and neighbours, on the whole graph."""

import gzip
import json
import string
from collections.abc import Iterator, Sequence
from itertools import product
from random import Random
from typing import Any

from benchmarks.accuracy import report
from benchmarks.common import Bench, show
from benchmarks.graph import RICH_FACTS, Graph
from kpstore.changes import Delete
from service.examples import Example
from service.memory import Memory
from service.schemas import AnswerRequest
from service.scoring import ask_all, evaluate, percent

TYPE_RELATIONS = ("P31", "P279")
NEIGHBOUR_SUBJECTS = 5000


def with_typo(text: str, start: int, end: int, rng: Random) -> str:
    """Drops, adds, replaces or swaps one letter of text[start:end]."""
    at = rng.choice([at for at in range(start, end) if text[at].isalpha()] or [start])
    letter = rng.choice(string.ascii_lowercase.replace(text[at].lower(), ""))
    changed = [text[at + 1 :], letter + text[at:], letter + text[at + 1 :]]
    if at + 1 < end and text[at + 1].isalpha() and text[at + 1] != text[at]:
        changed.append(text[at + 1] + text[at] + text[at + 2 :])
    return text[:at] + rng.choice(changed)


def misspelled(graph: Graph, examples: Sequence[Example]) -> Iterator[Example]:
    """A question that spells none of the subject's names is left as it is."""
    rng = Random(0)
    for example in examples:
        text, row = example.question, graph.entities[example.entity]
        name = max(
            (name for name in [row["label"], *row["aliases"]] if name.lower() in text.lower()), key=len, default=""
        )
        start = text.lower().find(name.lower())
        yield example.model_copy(update={"question": with_typo(text, start, start + len(name), rng) if name else text})


def ranked_first(memory: Memory, title: str, asked: Sequence[tuple[str, str | None]]) -> None:
    """`/link` has the text alone; `/answer` also weighs the candidates' KPs."""
    linked = [next(iter(memory.link(text).entities), None) for text, _ in asked]
    used = [next(iter(a.entities), None) for a in ask_all(memory, [AnswerRequest(question=text) for text, _ in asked])]
    figures = {
        route: percent([bool(first and first.id == gold) for first, (_, gold) in zip(firsts, asked, strict=True)])
        for route, firsts in (("/link", linked), ("/answer", used))
    }
    scores = [first.score if first else 0 for first in linked]
    show(f"ranked first: {title} ({len(asked)})", figures, f"mean /link score {100 * sum(scores) / len(scores):.1f}")


def _load(bench: Bench, name: str) -> Any:
    with gzip.open(bench.data / name) as file:
        return json.load(file)


def _descriptions(graph: Graph) -> list[tuple[str, str]]:
    """ "the chemist born in Warsaw who died in Passy", for each rich subject that has those facts."""
    described = []
    for subject in sorted({example.entity or "" for example in graph.rich}):
        facts = {pid: graph.label(value) for pid, value in graph.facts[subject]}
        if {"P106", "P19", "P20"} <= facts.keys():
            described.append((f"the {facts['P106']} born in {facts['P19']} who died in {facts['P20']}", subject))
    return described


def on_the_graph(bench: Bench, graph: Graph) -> None:
    with Memory(bench.settings(graph.whole_store())) as memory:
        for title, examples in (("rich valid", graph.rich), ("all of valid", graph.valid)):
            ranked_first(memory, title, [(e.question, e.entity) for e in examples])
            ranked_first(
                memory, f"{title}, a typo in each", [(e.question, e.entity) for e in misspelled(graph, examples)]
            )
        webqsp = _load(bench, "webqsp/webqsp.test.entities.with_classes.json.gz")
        ranked_first(
            memory, "WebQSP", [(r["utterance"], r["main_entity"]) for r in webqsp if r["main_entity"] in graph.entities]
        )
        searches = {"rich valid": [(e.question, e.entity or "") for e in graph.rich], "described": _descriptions(graph)}
        for title, asked in searches.items():
            found = [gold in [hit.id for hit in memory.search(text, 5).entities] for text, gold in asked]
            show(f"in KP search's top 5: {title} ({len(asked)})", percent(found))
        for retrieval in ("auto", "link", "search"):
            report(
                f"rich, grounded, retrieval {retrieval}",
                evaluate(memory, graph.rich, "grounded", False, None, retrieval),
            )
        popqa = [
            Example.model_validate({"question": row["question"], "answers": json.loads(row["possible_answers"])})
            for row in _load(bench, "popqa/popqa.json.gz")
        ]
        report("PopQA, grounded, from the question alone", evaluate(memory, popqa, "grounded", given=False))


def similar_products(bench: Bench) -> None:
    rng = Random(0)
    families = product(["Acme", "Acmet", "Norvik", "Norvic", "Velora"], ["Router", "Drill", "Monitor", "Kettle"])
    models = [f"{letter}{number}" for letter in "XZ" for number in range(200, 290)]
    variants = ["", " Pro", " Pro Max", " Mini", " XL", " XS", " II", " III", " Black", " Blue", " Plus", " Lite"]
    names = [
        f"{brand} {kind} {model}{variant}" for (brand, kind), model, variant in product(families, models, variants)
    ]
    rng.shuffle(names)
    stored, deleted, unknown = names[:40_000], names[:500], names[40_000:41_000]
    rows = [
        {"id": f"sku:{at}", "label": name, "facts": [{"relation": "price", "object": f"${at % 997}.99"}]}
        for at, name in enumerate(stored)
    ]
    templates = ["What is the price of {}?", "How much does the {} cost?", "{} price"]
    with bench.scratch_store(rows) as memory:
        memory.writes.submit([Delete(f"sku:{at}") for at in range(len(deleted))]).result()
        for title, asked in (("deleted", deleted), ("unknown", unknown), ("stored", stored[500:1500])):
            questions = [rng.choice(templates).format(rng.choice([name, name.lower()])) for name in asked]
            answers = list(
                zip(ask_all(memory, [AnswerRequest(question=text) for text in questions]), asked, strict=True)
            )
            wrong = percent([bool(a.answer) and a.entities[0].label != name for a, name in answers])
            answered = percent([bool(a.answer) for a, _ in answers])
            show(f"40,000 similar products, {title}: from another; answered", wrong, answered)


def neighbours(bench: Bench, graph: Graph) -> None:
    types = {
        s: {value for pid, value in facts if pid == "P31"}
        for s, facts in graph.facts.items()
        if len(facts) >= RICH_FACTS
    }
    subjects = Random(0).sample(sorted(subject for subject, own in types.items() if own), NEIGHBOUR_SUBJECTS)
    with bench.scratch_store(graph.as_text_entity(subject, without=TYPE_RELATIONS) for subject in subjects) as memory:
        for title, asked in (("all", subjects), ("not people", [s for s in subjects if "Q5" not in types[s]])):
            alike = [bool(types[s] & types[near.id]) for s in asked for near in memory.neighbours(s, 4).entities]
            chance = [bool(types[s] & types[other]) for s, other in zip(asked, reversed(subjects), strict=False)]
            show(
                f"top 4 neighbours that share a type: {title} ({len(asked)})",
                percent(alike),
                f"by chance {percent(chance)}",
            )


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, parts="graph,products,neighbours")
    graph, parts = Graph(bench), given.parts.split(",")
    if "graph" in parts:
        on_the_graph(bench, graph)
    if "products" in parts:
        similar_products(bench)
    if "neighbours" in parts:
        neighbours(bench, graph)


if __name__ == "__main__":
    main()
