"""The relations that the parser learns from: for each, some facts to draft and the patterns that state it."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import NamedTuple

from models.tasks.declarative import declaratives
from models.tasks.english import plain_statement
from models.text import relation_words
from models.training import variety
from models.training.corpus import Corpus, Predicate
from models.training.domains import Domain

PLACEHOLDER = re.compile(r"\[(X|Y|P\d+|description)(~?)\]")  # `~` asks for an adjective: "Polish" for Poland
SYMMETRIC = ["P26", "P47", "P190", "P451", "P460", "P530", "P1038", "P1889", "P2789", "P3373"]
MIRRORS = [
    *((pid, pid) for pid in SYMMETRIC),
    *[("P36", "P1376"), ("P40", "P22"), ("P40", "P25"), ("P361", "P527"), ("P155", "P156"), ("P127", "P1830")],
    *[("P749", "P355"), ("P131", "P150"), ("P1066", "P802"), ("P184", "P185"), ("P710", "P1344"), ("P1365", "P1366")],
    *[("P1346", "P2522"), ("P463", "P527"), ("P50", "P800"), ("P170", "P800"), ("P674", "P1441"), ("P1923", "P1344")],
]
_NAMED = [
    *(pattern.format(s="[X]", o="[Y]", r="{r}") for pattern in variety.STATEMENTS if "{s}" in pattern),
    *["[X] has a {r} of [Y]", "[X] has the {r} [Y]", "[Y] is [X]'s {r}", "the {r} for [X] is [Y]", "[X] {r}: [Y]"],
    *["the {r} of [X] was [Y]", "[X] {r} is [Y]", "[Y] is a {r} of [X]", "[X] has [Y] {r}", "[X] has {r} [Y]"],
    *["{r} of [X] is [Y]", "{r} for [X]: [Y]", "as its {r}, [X] has [Y]", "in terms of {r}, [X] is [Y]"],
]


class Fact(NamedTuple):
    relation: str
    value: str
    inverse: bool = False


@dataclass(eq=False)
class Topic:
    names: list[str]
    values: list[str]
    facts: list[Fact]
    inverse_facts: list[Fact]
    written: list[str] = field(default_factory=list)  # statements that a person or a model wrote
    converted: list[str] = field(default_factory=list)  # and those made from questions
    mirrors: list["Topic"] = field(default_factory=list)

    def pattern(self, rng: Random) -> str:
        if self.written and rng.random() < 0.55:
            return rng.choice(self.written)
        if self.converted and rng.random() < 0.7:
            return rng.choice(self.converted)
        name = relation_words(rng.choice([self.names[0], *self.names])) or "value"
        plain = plain_statement(name)
        return rng.choice(_NAMED).replace("{r}", name) if plain.startswith("[X]'s") and rng.random() < 0.85 else plain


def _from_questions(forward: list[str], inverse: list[str]) -> list[str]:
    swapped = (
        re.sub(r"\[[XY]\]", lambda found: "[X]" if found[0] == "[Y]" else "[Y]", pattern)
        for question in inverse
        for pattern in declaratives(question)
    )
    return [*(pattern for question in forward for pattern in declaratives(question)), *swapped]


def domain_topics(domain: Domain, rng: Random) -> list[Topic]:
    topics = []
    for names, values, questions, inverse_questions in domain.relations:
        facts = [
            Fact(name, value) for name, value in zip(names * 2, rng.sample(values, min(2, len(values))), strict=False)
        ]
        subject, are_names = rng.choice(domain.entities), all(re.fullmatch(r"[A-Z]\D+", value) for value in values)
        inverse = [Fact(names[0], subject, True)] if inverse_questions or are_names else []
        topics.append(Topic(names, values, facts, inverse, converted=_from_questions(questions, inverse_questions)))
    return topics


def prompts(corpus: Corpus) -> dict[str, list[str]]:
    """Each property's paraphrases from ParaRel, and the words between subject and value in linked sentences (LPAQA)."""
    found = defaultdict(list, {pid: list(patterns) for pid, patterns in corpus.patterns.items()})
    for text, _, subject, answers in corpus.train.sentences:
        for pid, value in ((pid, value) for pid, values in answers.items() for value in values):
            if middle := re.search(rf"{re.escape(subject)}((?: [a-z]+){{2,6}}) {re.escape(value)}[.,]", text):
                found[pid].append(f"[X]{middle[1]} [Y]")
    return {pid: list(dict.fromkeys(pattern.rstrip(" .") for pattern in own)) for pid, own in found.items()}


def written_statements() -> list[str]:
    text = (Path(__file__).parent / "statements.txt").read_text(encoding="utf-8").strip()
    return [pattern if "[X]" in pattern else f"[X] {pattern}" for pattern in re.split(r" \| |\n", text)]


def graph_topics(corpus: Corpus, rng: Random) -> dict[str, Topic]:
    topics = {}
    for predicate, values in sorted(corpus.values.items()):
        if predicate.inverse:
            continue
        row, back = corpus.properties[predicate.id], Predicate(predicate.id, True)
        # Common values and rare ones alike.
        count = 3 + int(len(values) ** 0.33)
        chosen = rng.choices(values, k=count // 2) + rng.choices(sorted(set(values)), k=count // 2)
        subjects = rng.choices(corpus.values[back], k=1 + count // 8) if back in corpus.values else []
        asked = [
            [*corpus.templates.get(side, ()), *(asked.template for asked in corpus.train.asked.get(side, ())[:40])]
            for side in (predicate, back)
        ]
        topics[predicate.id] = Topic(
            [row["label"], *row["aliases"]],
            values,
            [Fact(row["label"], value) for value in dict.fromkeys(chosen)],
            [Fact(row["label"], subject, True) for subject in subjects],
            converted=_from_questions(*asked),
        )
    for pid, patterns in prompts(corpus).items():
        if pid in topics:
            topics[pid].written += patterns
    for pattern in written_statements():
        named = [found[1] for found in PLACEHOLDER.finditer(pattern) if found[1] != "X"]
        for pid in dict.fromkeys(named) if all(pid in topics for pid in named) else ():
            topics[pid].written.append(pattern.replace(f"[{pid}]", "[Y]", 1).replace(f"[{pid}~]", "[Y~]", 1))
    for one, other in ((topics[a], topics[b]) for a, b in MIRRORS if a in topics and b in topics):
        one.mirrors.append(other)
        other.mirrors.append(one)
    return topics


def commonest_types(corpus: Corpus, count: int) -> list[str]:
    return [name for name, _ in Counter(corpus.values.get(Predicate("P31"), ())).most_common(count)]
