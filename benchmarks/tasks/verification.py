"""CoDEx triples as sentences, FEVER, and claims about private domains."""

import gzip
from collections import Counter
from random import Random
from typing import get_args

import numpy as np

from benchmarks.common import Bench, show
from benchmarks.graph import RICH_FACTS, Graph
from benchmarks.tasks.common import Triple, fitted, other_facts, run_all, said, states, unseen_phrasings
from kpstore.names import words
from kpstore.tables import key
from models.spans import FUNCTION_WORDS
from models.tasks.english import plain_statement
from models.tasks.parser import Text
from models.tasks.topics import domain_topics
from models.text import relation_words
from models.training.corpus import json_lines, share
from models.training.domains import Domain
from service.linking.linker import known_words
from service.memory import Memory
from service.scoring import percent
from service.tasks.schemas import Reason, Verification, VerifyRequest
from service.tasks.statement import NEGATION

FEVER_LABELS = {"supported": "SUPPORTS", "refuted": "REFUTES", "unknown": "NOT ENOUGH INFO"}
FEVER_HELD_OUT = 30  # percent of the claims


def codex_triples(bench: Bench, name: str) -> list[Triple]:
    with gzip.open(bench.data / f"codex/{name}.txt.gz", "rt") as lines:
        return [(subject, pid, value) for subject, pid, value in map(str.split, lines)]


def _verify(memory: Memory, claims: list[str]) -> list[Verification]:
    return run_all(memory, [VerifyRequest(claim=claim) for claim in claims])


def codex(bench: Bench, graph: Graph, memory: Memory, most: int) -> None:
    rng, phrasings = Random(0), unseen_phrasings()

    def claims(triples: list[Triple]) -> list[str]:
        return [said(rng.choice(phrasings[pid]), graph.label(s), graph.label(o)) for s, pid, o in triples]

    true, false = (
        [t for t in codex_triples(bench, name) if t[1] in phrasings][:most] for name in ("valid", "valid_negatives")
    )
    texts, truths = claims(true + false), [True] * len(true) + [False] * len(false)
    replies = _verify(memory, texts)
    right = [(reply.verdict == "supported") == truth for reply, truth in zip(replies, truths, strict=True)]
    show(f"codex, grounded, {len(texts)} claims: supported or not", percent(right))
    for name, own in (("true", replies[: len(true)]), ("false", replies[len(true) :])):
        show(f"codex, {name} claims", dict(Counter(reply.reason or reply.verdict for reply in own).most_common()))
    kept = other_facts(graph, true, len(true))
    values = {pid: [value for _, own, value in kept if own == pid] for pid in phrasings}
    replaced = [(subject, pid, rng.choice(values[pid])) for subject, pid, _ in kept]
    taught = kept + replaced
    head = fitted(states(memory, list(map(Text, claims(taught)))), [(p, o) in graph.facts[s] for s, p, o in taught])
    guesses = head.predict(states(memory, list(map(Text, texts))))
    show("codex, no KPs: a head trained by entity replacement", percent(list(guesses == truths)))


def _from_the_store(memory: Memory, claim: str, reply: Verification) -> list[float]:
    """What /verify made of a claim, and how much of it the facts of its best-known entity spell."""
    with memory.store.read() as view:
        headers = [header for entity in reply.entities if (header := view.header(key(entity.id)))]
        header = max(headers, key=lambda header: header.facts, default=None)
        known = known_words(view, header, incoming=100) if header else set()
        ids = {header.id for header in headers}
        facts_of = (view.facts(key(header.id)) for header in headers)
        are_joined = any(fact.object_id in ids for facts in facts_of for fact in facts)
    own = {word.text for word in words(header.label if header else "")}
    rest = {word.text for word in words(claim)} - own - FUNCTION_WORDS
    facts = header.facts if header else 0
    names = {word.text for word in words(claim) if not claim[word.start].islower()} & rest
    spelled = [fact.object or "" for fact in reply.evidence]
    features = [
        *((reply.reason or reply.verdict) == outcome for outcome in [*FEVER_LABELS, *get_args(Reason)]),
        *(len(rest & known) / max(1, len(rest)), bool(rest) and rest <= known, not rest & known, np.log1p(facts)),
        *(are_joined, len(ids) > 1 and not are_joined, bool(names) and names <= known),
        *(facts >= RICH_FACTS and bool(unspelled - known) for unspelled in (names, rest)),
        any(value.lower() in claim.lower() for value in spelled),
        bool(spelled) and not any(value.lower() in claim.lower() for value in spelled),
    ]
    is_denied = bool(NEGATION.search(claim))
    return [facts >= RICH_FACTS, *(value * (is_denied == side) for side in (False, True) for value in features)]


def fever(bench: Bench, memory: Memory, most: int) -> None:
    """The heads are fitted to FEVER here, and are not shipped."""
    rows = list(json_lines(bench.data / "fever/paper_dev.jsonl.gz"))[: 10 * most]
    claims, labels = [row["claim"] for row in rows], np.array([row["label"] for row in rows])
    replies, text = _verify(memory, claims), states(memory, list(map(Text, claims)))
    stored = np.array([_from_the_store(memory, *both) for both in zip(claims, replies, strict=True)], np.float32)
    held_out, covered = np.array([share(claim) < FEVER_HELD_OUT for claim in claims]), stored[:, 0] > 0
    # Repeating the few features from the store keeps the penalty, which suits the many states, from erasing them.
    for name, features in (("no KPs", text), ("with KPs", np.hstack([text, np.tile(stored, 8)]))):
        right = fitted(features[~held_out], labels[~held_out]).predict(features) == labels
        parts = (
            f"{part} {percent(list(right[own]))} of {own.sum()}"
            for part, own in (("all", held_out), ("covered", held_out & covered))
        )
        show(f"FEVER, held-out claims, a fitted head, {name}", *parts)
    for verdict in ("supported", "refuted"):
        given = labels[[reply.verdict == verdict for reply in replies]]
        show(f"FEVER, /verify as shipped, grounded: {verdict}", dict(Counter(given.tolist())), f"of {len(rows)}")


def private(bench: Bench, domains: list[Domain]) -> None:
    """Each relation's value is claimed, replaced, and claimed of an entity that lacks the relation."""
    rng, rows, cases = Random(0), [], []
    for number, domain in enumerate(domains):
        topics = domain_topics(domain, rng)
        for half, name in enumerate(domain.entities[:2]):
            facts = [{"relation": fact.relation, "object": fact.value} for t in topics[half::2] for fact in t.facts[:1]]
            rows.append({"id": f"e{number}-{half}", "label": name, "facts": facts})
        for at, topic in enumerate(topics):
            stored, owner, other = topic.facts[0].value, domain.entities[at % 2], domain.entities[1 - at % 2]
            rival = next((value for value in topic.values if value != stored), stored + " II")
            patterns = {"by name": plain_statement(relation_words(topic.names[0]))}
            patterns |= {"reworded": rng.choice(topic.converted)} if topic.converted else {}
            for (wording, pattern), (kind, subject, value) in (
                (p, c)
                for p in patterns.items()
                for c in [("true", owner, stored), ("replaced", owner, rival), ("absent", other, stored)]
            ):
                cases.append((f"{wording}, {kind}", said(pattern + ".", subject, value)))
    with bench.scratch_store(rows) as memory:
        replies = _verify(memory, [claim for _, claim in cases])
    for kind in dict(cases):
        verdicts = [reply.verdict for (own, _), reply in zip(cases, replies, strict=True) if own == kind]
        show(f"private, grounded, {kind}", *(f"{v} {percent([own == v for own in verdicts])}" for v in FEVER_LABELS))
