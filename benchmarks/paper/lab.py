"""What the experiments share: their options, the KPs trained so far, and how they depart from the paper."""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import torch

from benchmarks.common import Bench
from benchmarks.graph import Graph
from benchmarks.paper.datasets import Item
from models.engines import torch_device
from models.pack import Base, Method, fingerprint
from models.t5 import multiply_in
from models.text import Vocabulary
from models.trained.fitting import Fitted, Fitter, Task
from models.trained.masking import Masked, Masker, masked_sentence, masked_triple
from models.trained.prompted import Injection, PromptedT5
from models.trained.runs import train_resumably
from models.training.corpus import json_lines
from models.training.recipe import TEMPLATES
from models.training.trainer import product_dtype
from models.weights import load_t5
from service.memory import Memory

OPTIONS = {
    "model": "google/flan-t5-small",
    "injection": "encoder",
    "vectors": 1,
    "epochs": 200,  # of a KP's triples, at most
    "values": 3,  # of each relation and direction
    "incoming": 16,  # triples of an entity, at most
    "triples": 1,  # an entity with fewer gets no KP
    "sentences": 0,  # linked sentences of an entity, at most
    "train": "",  # files in the data set's usual format
    "test": "",
    "scale": 1000,  # examples to train on
    "tested": 1000,  # and to test on
    "steps": 1000,  # of a reader's fine-tuning
    "rank": 16,  # of its adapter; 0 fine-tunes the whole model
}
MOST_LINKS = 3
PROBED_ENTITIES = 24


class Lab:
    def __init__(self, bench: Bench, options: argparse.Namespace) -> None:
        self.bench, self.options, self.graph = bench, options, Graph(bench)
        self.device = torch.device(torch_device(bench.settings(bench.work).device))
        self.t5 = load_t5(Base(options.model))
        self.vocabulary = Vocabulary(Base(options.model).file("tokenizer.json"), TEMPLATES)
        self.trained: set[str] = set()
        self._incoming: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for subject, facts in self.graph.facts.items():
            for pid, value in facts:
                self._incoming[value].append((pid, subject))

    @cached_property
    def _sentences(self) -> dict[str, dict[str, list[str]]]:
        """entity -> sentence -> the names of the other entities in it"""
        linked: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for row in (row for path in sorted((self.bench.data / "tekgen").glob("*.gz")) for row in json_lines(path)):
            linked[row["sub"]][row["sent"]].append(row["obj_label"])
        return linked

    def _capped(self, facts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """Each relation's first value comes before any second one."""
        values = defaultdict(list)
        for pid, value in facts:
            values[pid].append(value)
        return [(pid, own[at]) for at in range(self.options.values) for pid, own in values.items() if at < len(own)]

    def masked(self, entity: str) -> list[Masked]:
        graph, name = self.graph, self.graph.label(entity)
        sides = self._capped(graph.facts[entity]), self._capped(self._incoming[entity])[: self.options.incoming]
        texts = [
            masked_triple(name, graph.properties[pid]["label"], graph.label(value), inverse)
            for inverse, facts in zip((False, True), sides, strict=True)
            for pid, value in facts
        ]
        for text, others in list(self._sentences[entity].items() if self.options.sentences else ())[
            : self.options.sentences
        ]:
            own, *rest = ((at, at + len(n)) if (at := text.find(n)) >= 0 else None for n in [name, *others])
            texts += masked_sentence(text, own, list(filter(None, rest)))
        return texts

    def rich_subjects(self, split: str) -> list[str]:
        questions = self.graph.rich if split == "valid" else self.graph.rich_among(self.graph.questions(split))
        return list(dict.fromkeys(question.entity or "" for question in questions))

    def writer(self, injection: Injection, method: Method) -> tuple[Masker, Fitter]:
        model = PromptedT5(self.t5, injection).to(self.device)
        multiply_in(model, product_dtype(self.device))
        masker = Masker(model, self.vocabulary, method.vectors)
        fitter = Fitter(model, method, masker.scale)
        path = self.bench.work / f"paper-{fingerprint(self.options.model, injection, method.vectors)}.pt"
        if not path.exists():
            probed = self.rich_subjects("train")[:PROBED_ENTITIES]
            torch.save(fitter.measure_preconditioner([masker.task(self.masked(entity)) for entity in probed]), path)
        fitter.preconditioner = torch.load(path, self.device)
        return masker, fitter

    def kps(self, entities: Iterable[str], injection: Injection) -> dict[str, Fitted]:
        """Every experiment with the same options shares them."""
        options = self.options
        method = Method(options.vectors, options.epochs, margin=1.0)
        masker, fitter = self.writer(injection, method)

        def task(entity: str) -> Task:
            return masker.task(self.masked(entity))

        wanted = [e for e in dict.fromkeys(entities) if self.has_kp(e)]
        self.trained.update(wanted)
        setting = fingerprint(
            options.model,
            injection,
            options.vectors,
            options.epochs,
            options.values,
            options.incoming,
            options.sentences,
        )
        return train_resumably(fitter, wanted, task, self.bench.work / f"paper-{setting}")

    def has_kp(self, entity: str) -> bool:
        return len(self.graph.facts[entity]) >= self.options.triples

    def linked(self, items: Sequence[Item]) -> list[Item]:
        """Gives each item that lacks gold links the entities that kpserve's linker finds in it."""
        if all(item.entities is not None for item in items):
            return list(items)
        with Memory(self.bench.settings(self.graph.whole_store())) as memory:

            def links(item: Item) -> list[str]:
                found = memory.link((item.mentions or item.text)[:1000]).entities
                return [entity.id for entity in found if entity.score > 0.1 and self.has_kp(entity.id)][:MOST_LINKS]

            return [item._replace(entities=links(item)) if item.entities is None else item for item in items]

    def deviations(self, injection: Injection, fine_tuned: bool = True) -> list[str]:
        options = self.options
        checks = [
            ("lm-adapt" not in options.model, f"{options.model}, not LM-adapted T5 v1.1"),
            (injection != "encoder", "decoder injection"),
            (options.vectors != 1, f"{options.vectors} vectors"),
            (True, f"{len(self.trained):,} KPs, not 1.1 million, each with {options.triples} or more triples"),
            (True, f"at most {options.values} values a relation, {options.incoming} incoming triples"),
            (True, f"up to {options.epochs} preconditioned full-batch epochs"),
            (fine_tuned and options.rank > 0, f"a rank-{options.rank} adapter, not the whole model"),
            (fine_tuned, f"{options.steps} steps of fine-tuning"),
        ]
        return [text for applies, text in checks if applies]
