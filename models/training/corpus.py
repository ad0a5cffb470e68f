"""Loads the public training data, and keeps a development share of it aside."""

import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from models.spans import Span, salient_spans
from models.training.domains import Domain, property_phrasings, training_domains

DESCRIPTION = "description"
MAX_NAME_WORDS = 8


class Predicate(NamedTuple):
    """A Wikidata property, seen from its subject or from its object."""

    id: str
    inverse: bool = False


class Asked(NamedTuple):
    template: str  # `{}` stands for the subject; absent where the question spells it another way
    subject: str


class Sentence(NamedTuple):
    text: str
    id: str
    subject: str
    answers: dict[str, list[str]]  # property -> its values that the text spells


def json_lines(path: Path) -> Iterator[Any]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def share(key: str) -> int:
    """A stable number in 0..99 that decides which split something falls in."""
    return zlib.crc32(key.encode()) % 100


def is_test_subject(qid: str) -> bool:
    """The `tekgen` subjects that the benchmark asks about, and training never reads."""
    return share(qid) >= 85


def is_development_subject(qid: str) -> bool:
    return share(qid) < 6


def is_development_domain(domain: Domain) -> bool:
    return share(domain.kind) < 10


class Split:
    """What differs between training and development."""

    def __init__(self) -> None:
        self.asked: dict[Predicate, list[Asked]] = defaultdict(list)
        self.domains: list[Domain] = []
        self.sentences: list[Sentence] = []
        self.properties: list[str] = []


class Corpus:
    def __init__(self, data: Path) -> None:
        entities = list(json_lines(data / "wikidata/entities.jsonl.gz"))
        self.labels = {entity["id"]: entity["label"] for entity in entities}
        self.known_names = {name.lower() for e in entities for name in [e["label"], *e.get("aliases", [])]}
        self.properties = {row["id"]: row for row in json_lines(data / "wikidata/properties.jsonl.gz")}
        self.properties[DESCRIPTION] = {"label": DESCRIPTION, "aliases": []}
        # The evaluation questions are opened only to keep their subjects out.
        evaluated = {row["subject"] for row in json_lines(data / "simplequestions/valid.jsonl.gz")}
        self.values: dict[Predicate, list[str]] = defaultdict(list)
        self.predicates: dict[str, set[Predicate]] = defaultdict(set)
        self.facts: dict[str, list[tuple[str, str]]] = defaultdict(list)  # subject -> (property, value)
        self._read_graph(data, evaluated)
        for entity in entities:
            if entity.get("description") and entity["id"] not in evaluated:
                self.values[Predicate(DESCRIPTION)].append(entity["description"])
                self.predicates[entity["id"]].add(Predicate(DESCRIPTION))
                self.facts[entity["id"]].append((DESCRIPTION, entity["description"]))
        self.templates: dict[Predicate, list[str]] = defaultdict(list)
        self.patterns: dict[str, list[str]] = {}
        self._read_templates(data)
        self.train, self.dev = Split(), Split()
        self._read_questions(data)
        self._read_sentences(data)
        for domain in training_domains():
            self._split(is_development_domain(domain)).domains.append(domain)
        for pid in self.properties:
            self._split(share(pid) < 5 and Predicate(pid) not in self.values).properties.append(pid)

    def _split(self, development: bool) -> Split:
        return self.dev if development else self.train

    def _read_graph(self, data: Path, evaluated: set[str]) -> None:
        with gzip.open(data / "wikidata/triples.tsv.gz", "rt", encoding="utf-8") as lines:
            for line in lines:
                subject, pid, value = line.rstrip("\n").split("\t")
                text = self.labels.get(value) if value.startswith("Q") else value
                if text and subject in self.labels and subject not in evaluated and pid in self.properties:
                    forward, inverse = Predicate(pid), Predicate(pid, True)
                    self.values[forward].append(text)
                    self.predicates[subject].add(forward)
                    self.facts[subject].append((pid, text))
                    if value in self.labels:
                        self.values[inverse].append(self.labels[subject])
                        self.predicates[value].add(inverse)

    def _read_templates(self, data: Path) -> None:
        for pid, sides in property_phrasings().items():
            for inverse, questions in zip((False, True), sides, strict=True):
                if questions and pid in self.properties:
                    self.templates[Predicate(pid, inverse)] += questions
        with gzip.open(data / "entityquestions/relation_query_templates.json.gz") as file:
            for key, template in json.load(file).items():
                self.templates[Predicate(key.split("_")[0])].append(template.replace("[X]", "{}"))
        for path in sorted((data / "pararel").glob("*.jsonl.gz")):
            self.patterns[path.name.split(".")[0]] = [row["pattern"] for row in json_lines(path)]

    def _read_questions(self, data: Path) -> None:
        for row in json_lines(data / "simplequestions/train.jsonl.gz"):
            predicate = Predicate(row["property"], row["inverse"])
            if predicate in self.values and row["subject"] in self.labels:
                text, name = row["question"].lower(), self.labels[row["subject"]].lower()
                at = text.find(name)
                template = text if at < 0 else text[:at] + "{}" + text[at + len(name) :]
                self._split(is_development_subject(row["subject"])).asked[predicate].append(
                    Asked(template, row["subject"])
                )

    def _read_sentences(self, data: Path) -> None:
        sentences: dict[tuple[str, str], Sentence] = {}
        for row in (row for path in sorted((data / "tekgen").glob("*.gz")) for row in json_lines(path)):
            if row["obj_label"].lower() in row["sent"].lower() and row["rel"] in self.properties:
                blank = Sentence(row["sent"], row["sub"], row["sub_label"], defaultdict(list))
                sentences.setdefault((row["sub"], row["sent"]), blank).answers[row["rel"]].append(row["obj_label"])
        for (subject, _), sentence in sentences.items():
            if not is_test_subject(subject):
                self._split(share(subject) < 7).sentences.append(sentence)

    def spans(self, sentence: str, linked: bool) -> list[Span]:
        """The spans that a store would write, with the graph's names in it or with none."""
        words = [word.span() for word in re.finditer(r"\w+", sentence)] if linked else []
        runs = ((start, end) for at, (start, _) in enumerate(words) for _, end in words[at : at + MAX_NAME_WORDS])
        return salient_spans(sentence, [run for run in runs if sentence[slice(*run)].lower() in self.known_names])
