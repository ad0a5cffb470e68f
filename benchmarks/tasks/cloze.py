"""Completion before and after an edit, and LAMA's T-REx with the UHN filters."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from statistics import mean
from typing import Any

from benchmarks.common import Bench, show
from benchmarks.graph import Graph
from benchmarks.tasks.common import Triple, fitted, other_facts, run_all, said, states, unseen_phrasings
from benchmarks.tasks.verification import codex_triples
from kpstore.changes import Update
from kpstore.records import Edit, Fact
from models.tasks.parser import Text
from models.tasks.tokens import BLANK
from models.training.corpus import json_lines
from service.memory import Memory
from service.scoring import percent, plain
from service.tasks.schemas import CompleteRequest, ProbeRequest

COMPLETIONS = 400
NO_PARAREL = {"P31": "[X] is a [Y].", "P527": "[X] consists of [Y]."}  # LAMA's own templates
# LAMA-UHN (Poerner et al. 2020) drops a person's fact if BERT guesses it from one word of the name.
NAME_TELLS = {"P19": "city", "P20": "city", "P27": "country", "P103": "language", "P1412": "language"}


def _pararel(bench: Bench, pid: str) -> list[str]:
    path = bench.data / f"pararel/{pid}.jsonl.gz"
    return [row["pattern"] for row in json_lines(path)] if path.exists() else []


def _guesses(
    graph: Graph, memory: Memory, like: Sequence[Triple], names: Sequence[str], patterns: dict[str, str]
) -> list[str]:
    """What a head on the parser's states names, having learned the same relations of other subjects."""

    def blanked(name: str, pid: str) -> Text:
        before, after = said(patterns[pid], name, "\0").split("\0")
        return Text(before + BLANK + after, (len(before), len(before) + len(BLANK)))

    taught = other_facts(graph, like, min(3000, 5 * len(like)))
    head = fitted(
        states(memory, [blanked(graph.label(s), p) for s, p, _ in taught]), [graph.label(o) for *_, o in taught]
    )
    return list(
        head.predict(states(memory, [blanked(name, pid) for name, (_, pid, _) in zip(names, like, strict=True)]))
    )


def completion(bench: Bench, graph: Graph, most: int) -> None:
    rng, known = Random(0), codex_triples(bench, "valid")
    unseen = {pid: [p for p in own if p.endswith(" [Y].")] for pid, own in unseen_phrasings().items()}
    seen = {pid: [p for p in _pararel(bench, pid) if p.rstrip(" .").endswith(" [Y]")] for pid in unseen}
    triples = list({t[0]: t for t in known if unseen.get(t[1])}.values())[: min(most, COMPLETIONS)]
    stored = [{graph.label(o) for p, o in graph.facts[s] if p == pid} for s, pid, _ in triples]
    openings = {
        name: {
            at: rng.choice(own[pid]).split(" [Y]")[0].replace("[X]", graph.label(s))
            for at, (s, pid, _) in enumerate(triples)
            if own[pid]
        }
        for name, own in (("ParaRel's phrasings", seen), ("unseen phrasings", unseen))
    }
    with bench.scratch_store(graph.as_text_entity(subject) for subject, _, _ in triples) as memory:
        names, patterns = [graph.label(s) for s, _, _ in triples], {pid: own[0] for pid, own in unseen.items() if own}
        guesses = _guesses(graph, memory, triples, names, patterns)
        for when in ("as imported", "after an edit"):
            for name, texts in openings.items():
                replies = run_all(memory, [CompleteRequest(text=text) for text in texts.values()])
                named = [(at, reply.spans[-1].text) for at, reply in zip(texts, replies, strict=True) if reply.spans]
                right = sum(text in stored[at] for at, text in named)
                shares = (f"{100 * count / len(texts):.1f}" for count in (right, len(named) - right))
                show(f"completion, grounded, {name}, {when}: right, wrong", *shares, f"of {len(texts)}")
            show(
                f"completion, no KPs, {when}",
                percent([guess in own for guess, own in zip(guesses, stored, strict=True)]),
            )
            for at, (subject, pid, _) in enumerate(triples) if when == "as imported" else ():
                others = sorted({graph.label(o) for _, p, o in known if p == pid} - stored[at]) or ["Arvo"]
                fact = Fact(relation=graph.properties[pid]["label"], object=rng.choice(others))
                memory.write(Update(subject, Edit(set=[fact]))).result()
                stored[at] = {fact.object or ""}


def _given_away(rows: list[dict[str, Any]]) -> list[bool]:
    from transformers import pipeline

    bert = pipeline("fill-mask", "google-bert/bert-base-cased", top_k=3)
    prompts = [
        (at, f"{word} is a common name in the following {NAME_TELLS[row['predicate_id']]}: [MASK].")
        for at, row in enumerate(rows)
        if row["predicate_id"] in NAME_TELLS
        for word in row["sub_label"].split()
    ]
    guesses = bert([prompt for _, prompt in prompts], batch_size=32)
    guessed = {
        at
        for (at, _), own in zip(prompts, guesses, strict=True)
        if rows[at]["obj_label"] in [g["token_str"] for g in own]
    }
    return [at in guessed or row["obj_label"].lower() in row["sub_label"].lower() for at, row in enumerate(rows)]


def _precision(rows: list[dict[str, Any]], right: list[bool], kept: list[bool]) -> str:
    """The mean over relations, as LAMA has it."""
    by_relation = defaultdict(list)
    for row, is_right in (both for both, is_kept in zip(zip(rows, right, strict=True), kept, strict=True) if is_kept):
        by_relation[row["predicate_id"]].append(is_right)
    return f"{100 * mean(map(mean, by_relation.values())):.1f} of {sum(kept)}"


def lama(bench: Bench, graph: Graph, most: int) -> None:
    """A sample of the facts, each on its subject with all that the graph and LAMA know of it."""
    everything = list(json_lines(bench.data / "lama/trex.jsonl.gz"))
    rows = Random(0).sample(everything, most)
    records = {row["sub_uri"]: graph.as_text_entity(row["sub_uri"]) | {"label": row["sub_label"]} for row in rows}
    for row in (row for row in everything if row["sub_uri"] in records):
        fact = {"relation": graph.properties[row["predicate_id"]]["label"], "object": row["obj_label"]}
        records[row["sub_uri"]]["facts"] += [fact] * (fact not in records[row["sub_uri"]]["facts"])
    patterns = {pid: NO_PARAREL.get(pid) or _pararel(bench, pid)[0] for pid in {row["predicate_id"] for row in rows}}
    triples = [(row["sub_uri"], row["predicate_id"], row["obj_uri"]) for row in rows]
    parts = {"all": [True] * len(rows), "UHN": [not flag for flag in _given_away(rows)]}
    parts["in the graph"] = [(pid, value) in graph.facts[subject] for subject, pid, value in triples]

    def report(title: str, predictions: Sequence[Sequence[str]]) -> None:
        right = []
        for row, texts in zip(rows, predictions, strict=True):  # as in LAMA, other true objects are passed over
            relation, wanted = graph.properties[row["predicate_id"]]["label"], plain(row["obj_label"])
            others = {plain(f["object"]) for f in records[row["sub_uri"]]["facts"] if f["relation"] == relation} - {
                wanted
            }
            right.append(next((text for text in map(plain, texts) if text not in others), None) == wanted)
        show(f"LAMA P@1, {title}", *(f"{name} {_precision(rows, right, kept)}" for name, kept in parts.items()))

    texts = [said(patterns[row["predicate_id"]], row["sub_label"], "[MASK]") for row in rows]
    runs: dict[str, dict[str, Any]] = {
        "memory": {"knowledge": "memory"},
        "memory, no ensemble": {"knowledge": "memory", "ensemble": False},
        "none": {"knowledge": "none"},
    }
    with bench.scratch_store(records.values()) as memory:
        for title, options in runs.items():
            replies = run_all(memory, [ProbeRequest(text=text, **options) for text in texts])
            report(title, [[prediction.text for prediction in reply.predictions] for reply in replies])
        guesses = _guesses(graph, memory, triples, [row["sub_label"] for row in rows], patterns)
    report("no KPs: a head trained on the graph", [[guess] for guess in guesses])
