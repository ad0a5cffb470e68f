"""Fits the linker's weights, and writes them to service/linking/weights.json.

It uses the development share of the training data, which the model's tagger has not seen: SimpleQuestions `train`
on the whole graph, and model-written domains in a store of their own. Some names get a typo or lose words, some
subjects are hidden and some names grow into unknown ones, so that "none of them" gets its due.
"""

import json
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from random import Random

import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.common import Bench, show
from benchmarks.graph import Graph
from benchmarks.private import private_base
from benchmarks.retrieval import with_typo
from models.training.corpus import is_development_domain, is_development_subject
from models.training.domains import training_domains
from service.examples import Example
from service.linking.linker import CALLED_OTHERWISE, WEIGHTS, Features, find_candidates
from service.linking.tagged import TaggedText
from service.memory import Memory

TYPO_SHARE, SHORTENED_SHARE, HIDDEN_SHARE, GROWN_SHARE = 0.1, 0.05, 0.1, 0.08
DECAY = 0.5
Choice = tuple[list[Features], int]  # the candidates, and the right one; -1 for none


def _varied(text: str, name: str, rng: Random) -> str:
    start, roll, parts = text.lower().find(name.lower()), rng.random(), name.split()
    if start >= 0 and roll < TYPO_SHARE:
        return with_typo(text, start, start + len(name), rng)
    if start >= 0 and roll < TYPO_SHARE + SHORTENED_SHARE and len(parts) > 1:
        return text[:start] + " ".join(rng.choice([parts[1:], parts[1:], parts[:-1]])) + text[start + len(name) :]
    return text


def _choices(memory: Memory, examples: Sequence[Example], names: dict[str, str], rng: Random) -> Iterator[Choice]:
    texts, known, last_words = [], [], [name.split()[-1] for name in names.values()]
    for example in examples:
        name = names[example.entity or ""]
        known.append(name not in example.question or rng.random() > GROWN_SHARE)
        grown = example.question.replace(name, f"{name} {rng.choice(last_words)}")
        text = _varied(example.question, name, rng) if known[-1] else grown
        texts.append(text.lower() if rng.random() < 0.3 else text)
    with memory.store.read() as view:
        for example, text, is_known, heard in zip(examples, texts, known, memory.reader.hear(texts), strict=True):
            found = find_candidates(view, TaggedText(text, heard), as_subject=True)
            found = [candidate for candidate in found if candidate.penalty > CALLED_OTHERWISE][:40]
            if rng.random() < HIDDEN_SHARE:  # with its namesakes, which no text could tell from it
                spans = [(c.start, c.end) for c in found if c.header.id == example.entity]
                found = [candidate for candidate in found if (candidate.start, candidate.end) not in spans]
            ids = [candidate.header.id for candidate in found]
            if found:
                yield (
                    [c.features for c in found],
                    ids.index(example.entity) if is_known and example.entity in ids else -1,
                )


def fit(choices: list[Choice]) -> Features:
    features = pad_sequence([torch.tensor(found, dtype=torch.float32) for found, _ in choices], batch_first=True)
    right, weights = torch.tensor([at + 1 for _, at in choices]), torch.tensor(WEIGHTS, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        odds = torch.nn.functional.pad((features @ weights).masked_fill(features[..., 0] == 0, -1e4), (1, 0))
        total = torch.nn.functional.cross_entropy(odds, right, reduction="sum") + DECAY * weights.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    show(f"loss on {len(choices)} questions", round(loss().item() / len(choices), 4))
    return Features(*(round(weight, 2) for weight in weights.tolist()))


def main() -> None:
    bench, _ = Bench.from_arguments(__doc__)
    graph, rng = Graph(bench), Random(0)
    questions = [example for example in graph.questions("train") if is_development_subject(example.entity or "")]
    with Memory(bench.settings(graph.whole_store())) as memory:
        choices = list(_choices(memory, questions * 2, {qid: graph.label(qid) for qid in graph.entities}, rng))
    rows, examples, _ = private_base([domain for domain in training_domains() if is_development_domain(domain)])
    with bench.scratch_store(rows) as memory:
        choices += _choices(memory, examples, {row["id"]: row["label"] for row in rows}, rng)
    text = json.dumps(fit(choices)._asdict(), indent=2)
    Path(str(files("service.linking") / "weights.json")).write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
