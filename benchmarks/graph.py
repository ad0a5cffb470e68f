"""The Wikidata sample, its questions, and the stores made from it."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.common import Bench, import_files, import_rows
from kpstore.names import fold_name
from models.training.corpus import json_lines
from service.examples import Example, read_examples

RICH_FACTS = 6
OTHER_SUBJECTS = 2000
FILES = ["entities.jsonl.gz", "properties.jsonl.gz", "triples.tsv.gz"]


class Graph:
    def __init__(self, bench: Bench) -> None:
        self.bench, folder = bench, bench.data / "wikidata"
        self.entities = {row["id"]: row for row in json_lines(folder / FILES[0])}
        self.properties = {row["id"]: row for row in json_lines(folder / FILES[1])}
        self.facts: dict[str, list[tuple[str, str]]] = defaultdict(list)
        with gzip.open(folder / FILES[2], "rt", encoding="utf-8") as lines:
            next(lines)
            for subject, pid, value in (line.rstrip("\n").split("\t") for line in lines):
                self.facts[subject].append((pid, value))
        self.valid = self.questions("valid")
        self.rich = self.rich_among(self.valid)

    def rich_among(self, questions: list[Example]) -> list[Example]:
        return [q for q in questions if not q.inverse and len(self.facts[q.entity or ""]) >= RICH_FACTS]

    def questions(self, split: str) -> list[Example]:
        return [example for _, example in read_examples([str(self.bench.data / f"simplequestions/{split}.jsonl.gz")])]

    def label(self, value: str) -> str:
        return str(self.entities[value]["label"]) if value in self.entities else value

    def spelled(self, subject: str) -> list[tuple[str, str]]:
        return [(self.properties[pid]["label"], self.label(value)) for pid, value in self.facts[subject]]

    def as_text_entity(self, subject: str, without: tuple[str, ...] = ()) -> dict[str, Any]:
        """A record that needs no other: its relations and values are words."""
        kept = [(pid, value) for pid, value in self.facts[subject] if pid not in without]
        facts = [{"relation": self.properties[pid]["label"], "object": self.label(value)} for pid, value in kept]
        return {"id": subject, "label": self.label(subject), "facts": facts}

    def _sample_rows(self) -> Iterator[dict[str, Any]]:
        def names(qid: str) -> set[str]:
            return {fold_name(name) for name in [self.label(qid), *self.entities[qid]["aliases"]]}

        subjects = {question.entity or "" for question in self.valid}
        asked_names = {name for subject in subjects for name in names(subject)}
        kept = subjects | {qid for qid in self.entities if names(qid) & asked_names}
        kept.update(Random(0).sample(sorted(self.facts.keys() - kept), OTHER_SUBJECTS))
        for qid, row in (self.entities | self.properties).items():
            yield row if qid in kept else {"id": qid, "label": row["label"], "aliases": row["aliases"]}
        for subject in sorted(kept):
            yield from ({"subject": subject, "relation": pid, "object": value} for pid, value in self.facts[subject])

    def sample_store(self) -> Path:
        """Every name, and the facts of the `valid` subjects, their namesakes and 2,000 others."""
        return self.bench.kept_store("sample", lambda memory: import_rows(memory, self._sample_rows()))

    def whole_store(self) -> Path:
        paths = [self.bench.data / "wikidata" / name for name in FILES]
        return self.bench.kept_store("whole", lambda memory: import_files(memory, paths))
