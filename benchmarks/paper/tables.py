"""The paper's tables: each task without KPs and with them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import mean
from typing import NamedTuple

from benchmarks.common import show
from benchmarks.paper import datasets
from benchmarks.paper.datasets import Item, exact_match, micro_f1
from benchmarks.paper.lab import Lab
from benchmarks.paper.reader import PaperReader
from models.trained.prompted import Injection
from models.training.corpus import share

Reading = Callable[[Path], list[Item]]


class Table(NamedTuple):
    published: str  # T5-small, without KPs / with
    read: Reading
    default: str  # within the data folder
    read_default: Reading
    stand_in: str | None = None
    measure: Callable[[Sequence[str], Sequence[Item]], float] = exact_match


TABLES = {
    "entityquestions": Table("23.6 / 30.8", datasets.entity_questions, "popqa/popqa.json.gz", datasets.pop_qa, "PopQA"),
    "triviaqa": Table("21.4 / 23.8", datasets.trivia_qa, "triviaqa/test.jsonl.gz", datasets.trivia_qa),
    "fever": Table("60.2 / 61.4", datasets.fever, "fever/paper_dev.jsonl.gz", datasets.fever),
    "tacred": Table("64.3 / 66.1", datasets.tacred, "fewrel/val_wiki.json.gz", datasets.few_rel, "FewRel", micro_f1),
}


def row(title: str, without: float, with_kps: float, published: str, deviations: Sequence[str]) -> None:
    show(title, f"{without:.1f} / {with_kps:.1f}", f"(published for T5-small: {published})")
    print("    deviations:", "; ".join(deviations), flush=True)


def splits(lab: Lab, name: str) -> tuple[list[Item], list[Item], list[str]]:
    """-> what to train on, what to test on, and how that departs from the paper"""
    table, options, deviations = TABLES[name], lab.options, []
    if options.test:
        test = table.read(Path(options.test))
    else:
        test = table.read_default(lab.bench.data / table.default)
        deviations += [f"{table.stand_in} stands in"] if table.stand_in else []
    if options.train:
        train = table.read(Path(options.train))
    else:
        train, test = ([item for item in test if (share(item.text) < 50) == half] for half in (True, False))
        deviations.append("trained on one half of the test file, and tested on the other")
    train, test = (
        Random(0).sample(train, len(train))[: options.scale],
        Random(0).sample(test, len(test))[: options.tested],
    )
    deviations += [f"{len(train):,} training and {len(test):,} test examples"]
    deviations += ["kpserve's linker"] if test[0].entities is None else ["gold links"]
    return lab.linked(train), lab.linked(test), deviations


def fine_tuned(lab: Lab, train: Sequence[Item], test: Sequence[Item], with_kps: bool) -> PaperReader:
    entities = [entity for item in [*train, *test] for entity in item.entities or ()] if with_kps else []
    kps = {entity: kp.vectors for entity, kp in lab.kps(entities, lab.options.injection).items()}
    reader = PaperReader(lab, lab.options.injection, kps)
    reader.fine_tune(lambda rng: rng.choice(train))
    return reader


def table(lab: Lab, name: str) -> None:
    train, test, deviations = splits(lab, name)
    scores = [TABLES[name].measure(fine_tuned(lab, train, test, kps).answer(test), test) for kps in (False, True)]
    covered = 100 * mean(any(map(lab.has_kp, item.entities or ())) for item in test)
    deviations += [f"{covered:.0f}% of test examples have a KP", *lab.deviations(lab.options.injection)]
    row(name, scores[0], scores[1], TABLES[name].published, deviations)


class SimpleQuestions:
    """Few subjects have KPs, so each is also asked the questions that people asked of others with its relations."""

    def __init__(self, lab: Lab) -> None:
        graph, self._lab = lab.graph, lab
        self.subjects = lab.rich_subjects("train")[: lab.options.scale]
        asked = graph.rich[: lab.options.tested]
        self.test = [Item(q.question, [graph.label(q.answers[0])], [q.entity or ""]) for q in asked]
        self._any_true = [
            item._replace(answers=[graph.label(v) for pid, v in graph.facts[q.entity or ""] if pid == q.relation])
            for item, q in zip(self.test, asked, strict=True)
        ]
        self._wordings: dict[str, list[str]] = defaultdict(list)
        for q in graph.questions("train"):
            if not q.inverse and (name := graph.label(q.entity or "").lower()) in q.question.lower():
                self._wordings[q.relation or ""].append(q.question.lower().replace(name, "\0", 1))

    def _draw(self, rng: Random) -> Item:
        graph, subject = self._lab.graph, rng.choice(self.subjects)
        first = {pid: value for pid, value in reversed(graph.facts[subject]) if pid in self._wordings}
        if not first:
            return self._draw(rng)
        [pid] = rng.choices(list(first), [len(self._wordings[pid]) ** 0.4 for pid in first])
        question = rng.choice(self._wordings[pid]).replace("\0", graph.label(subject).lower())
        return Item(question, [graph.label(first[pid])], [subject])

    def scores(self, injection: Injection, with_kps: bool) -> tuple[float, float, float]:
        """-> strict before fine-tuning; strict and any true after it"""
        entities = [*self.subjects, *(entity for item in self.test for entity in item.entities or ())]
        fitted = self._lab.kps(entities, injection) if with_kps else {}
        if fitted:
            recall, epochs = mean(kp.recall for kp in fitted.values()), mean(kp.steps for kp in fitted.values())
            show(f"{len(fitted)} KPs at the {injection}", f"recall {100 * recall:.1f}", f"after {epochs:.0f} epochs")
        reader = PaperReader(self._lab, injection, {entity: kp.vectors for entity, kp in fitted.items()})
        before = exact_match(reader.answer(self.test), self.test)
        reader.fine_tune(self._draw)
        said = reader.answer(self.test)
        return before, exact_match(said, self.test), exact_match(said, self._any_true)

    def deviations(self) -> list[str]:
        return [
            f"{len(self.test)} rich `valid` questions",
            f"wordings of `train` asked of {len(self.subjects)} subjects",
        ]


def simple_questions(lab: Lab) -> None:
    questions, injection = SimpleQuestions(lab), lab.options.injection
    with_kps, without = questions.scores(injection, True), questions.scores(injection, False)
    zero_shot = [questions.deviations()[0], *lab.deviations(injection, fine_tuned=False)]
    row("SimpleQuestions, zero-shot, strict", without[0], with_kps[0], "0.1 / 4.3", zero_shot)
    deviations = [*questions.deviations(), *lab.deviations(injection)]
    row("SimpleQuestions, fine-tuned, strict", without[1], with_kps[1], "32.9 / 54.1", deviations)
    show("SimpleQuestions, fine-tuned, any true", f"{without[2]:.1f} / {with_kps[2]:.1f}")


def injection(lab: Lab) -> None:
    questions = SimpleQuestions(lab)
    encoder, decoder = questions.scores("encoder", True)[1], questions.scores("decoder", True)[1]
    show("SimpleQuestions, strict: encoder / decoder", f"{encoder:.1f} / {decoder:.1f}", "(for T5-base: 58.9 / 57.7)")
    print("    deviations:", "; ".join([*questions.deviations(), *lab.deviations("encoder")]))
