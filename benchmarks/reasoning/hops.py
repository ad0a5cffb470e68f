"""Two-hop questions in phrasings that training never saw, over the whole graph and over private relations."""

import statistics
from collections.abc import Sequence
from random import Random
from typing import get_args

from benchmarks.common import Bench, milliseconds, show
from benchmarks.graph import Graph
from benchmarks.reasoning.questions import Asked, Base, Worded, compose, private, wikidata
from models.reasoning.wordings import Phrasebook
from models.training.corpus import Corpus
from service.memory import Memory
from service.schemas import AnswerRequest, Knowledge
from service.scoring import ask_all, percent, plain

CHOICES = 4


def unseen(base: Base, bench: Bench) -> Base:
    """Drops each wording that training makes for any Wikidata relation. The parser has met their grammar."""
    corpus = Corpus(bench.data)
    known = Phrasebook(corpus, corpus.train).public.values()
    seen = {plain(text) for own in known for family in [own.questions, *own.phrases] for text in family}
    seen |= {plain(asked.template) for own in corpus.train.asked.values() for asked in own}
    kept = {
        pid: Worded(*([t for t in texts if plain(t) not in seen] for texts in own))
        for pid, own in base.wordings.items()
    }
    return base._replace(wordings={pid: own for pid, own in kept.items() if own.questions})


def _choices(asked: Asked, pool: Sequence[Asked], rng: Random) -> list[str]:
    """One true answer, among the answers to other questions that end in the same relation."""
    alike = {a for other in pool if other.relations[-1] == asked.relations[-1] for a in other.answers} - asked.answers
    wrong = rng.sample(sorted(alike), min(len(alike), CHOICES - 1))
    return rng.sample([rng.choice(sorted(asked.answers)), *wrong], len(wrong) + 1)


def measure(
    title: str,
    memory: Memory,
    questions: Sequence[Asked],
    knowledge: Knowledge,
    given: bool = False,
    choose: bool = False,
) -> None:
    rng = Random(0)
    requests = [
        AnswerRequest(
            question=asked.text,
            knowledge=knowledge,
            entities=[asked.subject] if given else None,
            choices=_choices(asked, questions, rng) if choose else None,
        )
        for asked in questions
    ]
    pairs = [(reply.answer, asked.answers) for reply, asked in zip(ask_all(memory, requests), questions, strict=True)]
    right = [answer is not None and plain(answer) in map(plain, true) for answer, true in pairs]
    wrong = [answer is not None and not hit for (answer, _), hit in zip(pairs, right, strict=True)]
    show(f"{title} ({len(questions)}), `{knowledge}`", f"right {percent(right)}", f"wrong {percent(wrong)}")


def run_all(title: str, memory: Memory, base: Base, count: int) -> None:
    two = compose(base, count, 2)
    for knowledge in get_args(Knowledge):
        measure(f"{title}: two hops", memory, two, knowledge)
        measure(f"{title}: two hops, up to {CHOICES} choices", memory, two[: count // 4], knowledge, choose=True)
    measure(f"{title}: two hops, entity given", memory, two, "grounded", given=True)
    measure(f"{title}: the second fact is missing", memory, compose(base, count // 2, 2, answerable=False), "grounded")
    measure(f"{title}: three hops", memory, compose(base, count // 2, 3), "grounded")


def latency(memory: Memory, graph: Graph, base: Base, count: int) -> None:
    """In process, one question at a time."""
    sets = {1: [q.question for q in graph.rich], **{n: [a.text for a in compose(base, count, n)] for n in (2, 3, 4)}}
    medians = {
        hops: statistics.median(milliseconds(memory.answer, AnswerRequest(question=text)) for text in texts[:count])
        for hops, texts in sets.items()
    }
    for hops, median in medians.items():
        show(f"Hops: {hops}, `grounded`", f"median {median:.2f} ms", f"{median / medians[1]:.1f}x")


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, questions=400, only="")
    graph, (own, rows) = Graph(bench), private()
    with Memory(bench.settings(graph.whole_store())) as memory:
        if given.only != "latency":
            run_all("Wikidata", memory, unseen(wikidata(graph), bench), given.questions)
        if given.only != "accuracy":
            latency(memory, graph, wikidata(graph), given.questions)
    if given.only != "latency":
        with bench.scratch_store(rows) as memory:
            run_all("Private", memory, own, given.questions)


if __name__ == "__main__":
    main()
