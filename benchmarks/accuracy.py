"""Accuracy on SimpleQuestions `valid` and on held-out private domains, beside the peers."""

from collections.abc import Sequence
from random import Random

from benchmarks.common import Bench, show
from benchmarks.graph import Graph
from benchmarks.peers import TUNED_FOLDER, Case, FactsAsText, NearestLabel, best_threshold
from benchmarks.private import held_out
from kpstore.tables import Side, key
from models.pack import Pack
from service.examples import Example
from service.kinds.drafted import VALUES_READ, point
from service.memory import Memory
from service.schemas import AnswerRequest, Knowledge
from service.scoring import Score, Truth, ask_all, evaluate, percent, plain, score, truth_of

MODES: list[Knowledge] = ["memory", "grounded"]
LARGE = 30
INVERSE_QUESTIONS, INVERSE_RELATIONS = 250, 5


def report(title: str, result: Score) -> None:
    figures = result.model_dump(exclude_none=True)
    show(title, *(f"{name.replace('_', ' ')} {value}" for name, value in figures.items()))


def _truths(memory: Memory, examples: Sequence[Example]) -> list[Truth]:
    with memory.store.read() as view:
        return [truth_of(view, example) for example in examples]


class Peers:
    def __init__(self, bench: Bench) -> None:
        threads, tuned = bench.settings(bench.work).threads, bench.work / TUNED_FOLDER
        self.texts = {"stock": FactsAsText(Pack.load(bench.pack).manifest.base.model, bench.work, threads)}
        if tuned.exists():
            self.texts["tuned"] = FactsAsText(str(tuned), bench.work, threads)
        self.labels = NearestLabel()

    def report(self, title: str, cases: list[Case], truths: list[Truth], examples: list[Example]) -> None:
        for name, peer in self.texts.items():
            report(f"{title}: facts as text, {name}", score(peer.answer(cases), truths, examples))
        found = self.labels.nearest(cases)
        report(f"{title}: MiniLM, never abstaining", score([value for value, _ in found], truths, examples))
        right = [plain(value or "") in truth.any_true for (value, _), truth in zip(found, truths, strict=True)]
        if least := best_threshold(found, right, [not example.unanswerable for example in examples]):
            answers = [value if cosine >= least else None for value, cosine in found]
            report(f"{title}: MiniLM, abstaining below {least}", score(answers, truths, examples))


def _beside_others(memory: Memory, rich: list[Example], knowledge: Knowledge) -> Score:
    rng, subjects, requests = Random(0), sorted({example.entity or "" for example in rich}), []
    for example in rich:
        entities = [example.entity or "", *rng.sample([s for s in subjects if s != example.entity], 2)]
        requests.append(AnswerRequest(question=example.question, entities=rng.sample(entities, 3), knowledge=knowledge))
    return score([answer.answer for answer in ask_all(memory, requests)], _truths(memory, rich), rich)


def _abstains_without_the_relation(memory: Memory, rich: list[Example]) -> float | None:
    """Facts are drafted apart, so leaving a relation's slots out is the same as deleting it."""
    abstained = []
    with memory.store.read() as view:
        for example, heard in zip(rich, memory.reader.hear([example.question for example in rich]), strict=True):
            asked = (Side.OWN, key(example.relation or ""))
            kp = [group for group in view.kp(key(example.entity or ""), VALUES_READ) if group[:2] != asked]
            [found] = point(memory.reader, heard, [kp])
            abstained.append(not found or found.probability < memory.reader.least_confidence(None))
    return percent(abstained)


def _bytes_per_draft(memory: Memory, rich: list[Example]) -> str:
    with memory.store.read() as view:
        kps = [view.kp(key(subject), sides=set(Side)) for subject in {example.entity or "" for example in rich}]
    drafts = [(group.side, draft) for kp in kps for group in kp for draft in group.drafts]
    return f"{sum(len(draft) for _, draft in drafts) / sum(side is not Side.NAME for side, _ in drafts):.0f}"


def rich_set(bench: Bench, graph: Graph, peers: Peers) -> None:
    rich = graph.rich
    large = [example for example in rich if len(graph.facts[example.entity or ""]) > LARGE]
    with Memory(bench.settings(graph.sample_store())) as memory:
        show("engine", memory.reader.engine.name)
        for mode in MODES:
            report(f"rich, {mode}, gold entity", evaluate(memory, rich, mode, given=True))
            report(f"rich, {mode}, gold entity, never abstaining", evaluate(memory, rich, mode, True, 0))
            report(f"rich, {mode}, gold entity, over {LARGE} facts", evaluate(memory, large, mode, given=True))
            report(f"rich, {mode}, beside two other KPs", _beside_others(memory, rich, mode))
            report(f"rich, {mode}, from the question alone", evaluate(memory, rich, mode, given=False))
        report("rich, none", evaluate(memory, rich, "none", given=False))
        show("rich, asked relation removed: abstains", _abstains_without_the_relation(memory, rich))
        show("bytes of KP for a fact and side, names' slots included", _bytes_per_draft(memory, rich))
        truths = _truths(memory, rich)
    cases = [Case(e.question, graph.label(e.entity or ""), graph.spelled(e.entity or "")) for e in rich]
    peers.report("rich", cases, truths, rich)
    removed = [
        case._replace(facts=[fact for fact in case.facts if fact[0] != graph.properties[example.relation]["label"]])
        for case, example in zip(cases, rich, strict=True)
    ]
    if tuned := peers.texts.get("tuned"):
        abstained = [answer is None for answer in tuned.answer(removed)]
        show("rich, asked relation removed: facts as text, tuned, abstains", percent(abstained))


def inverse_set(bench: Bench, graph: Graph) -> None:
    """On the whole graph, where an entity has all its incoming facts."""
    with Memory(bench.settings(graph.whole_store())) as memory:
        inverse = [example for example in graph.valid if example.inverse]
        with memory.store.read() as view:
            varied = [e for e in inverse if len(view.kp(key(e.entity or ""), 1)) >= INVERSE_RELATIONS]
        report("inverse, grounded, gold entity", evaluate(memory, inverse, "grounded", given=True))
        for mode in MODES:
            title = f"inverse, {mode}, gold entity with {INVERSE_RELATIONS} or more relations"
            report(title, evaluate(memory, varied[:INVERSE_QUESTIONS], mode, given=True))


def private_sets(bench: Bench, peers: Peers) -> None:
    for name in ("held_out", "held_out_plain"):
        rows, examples, cases = held_out(name)
        with bench.scratch_store(rows) as memory:
            for mode in MODES:
                report(f"{name}, {mode}, gold entity", evaluate(memory, examples, mode, given=True))
            report(f"{name}, grounded, gold entity, never abstaining", evaluate(memory, examples, "grounded", True, 0))
            report(f"{name}, grounded, from the question alone", evaluate(memory, examples, "grounded", given=False))
            truths = _truths(memory, examples)
            answers = ask_all(memory, [AnswerRequest(question=e.question, min_confidence=0) for e in examples])
        for low in (0.3, 0.5, 0.7, 0.9):
            right = [
                plain(answer.answer) in truth.any_true
                for answer, truth in zip(answers, truths, strict=True)
                if answer.answer and low < answer.confidence <= low + 0.2
            ]
            show(
                f"{name}, grounded, confidence {low} to {min(1, low + 0.2):.1f}: right",
                percent(right),
                f"of {len(right)}",
            )
        peers.report(name, cases, truths, examples)


def against_fp32(bench: Bench, graph: Graph) -> None:
    """Each engine both writes and reads its own store."""
    rows = [graph.as_text_entity(subject) for subject in sorted({example.entity or "" for example in graph.rich})]
    answers = {}
    for device in ("auto", "cpu-fp32"):
        with bench.scratch_store(rows, device=device) as memory:
            for mode in MODES:
                requests = [
                    AnswerRequest(question=e.question, entities=[e.entity or ""], knowledge=mode) for e in graph.rich
                ]
                answers[device, mode] = ask_all(memory, requests)
    for mode in MODES:
        pairs = list(zip(answers["auto", mode], answers["cpu-fp32", mode], strict=True))
        same_set = f"(the same `answers`: {percent([set(a.answers) == set(b.answers) for a, b in pairs])})"
        show(f"rich, {mode}: `answer` equals fp32's", percent([a.answer == b.answer for a, b in pairs]), same_set)


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, parts="rich,private,fp32,inverse")
    graph, peers, parts = Graph(bench), Peers(bench), given.parts.split(",")
    if "rich" in parts:
        rich_set(bench, graph, peers)
    if "private" in parts:
        private_sets(bench, peers)
    if "fp32" in parts:
        against_fp32(bench, graph)
    if "inverse" in parts:
        inverse_set(bench, graph)


if __name__ == "__main__":
    main()
