"""The paper's experiments on the space of KPs: search in place of linking, neighbours, and a t-SNE plot."""

from collections import Counter
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.common import show
from benchmarks.paper.datasets import Item, exact_match
from benchmarks.paper.lab import Lab
from benchmarks.paper.tables import fine_tuned, splits
from models.text import END
from models.trained.prompted import PromptedT5
from models.training.trainer import optimise

NEIGHBOURS, TYPES_SHOWN = 5, 8


def _directions(lab: Lab, entities: Sequence[str]) -> tuple[list[str], Tensor]:
    """-> those that have a KP, and the KPs as unit vectors about their mean"""
    kps = lab.kps(entities, lab.options.injection)
    vectors = torch.stack([kp.vectors.flatten() for kp in kps.values()])
    return list(kps), functional.normalize(vectors - vectors.mean(0))


def retrieval(lab: Lab) -> None:
    """A search encoder learns from the linked training questions to point at their entities' KPs."""
    train, test, deviations = splits(lab, "triviaqa")
    entities, keys = _directions(lab, [entity for item in [*train, *test] for entity in item.entities or ()])
    model, head = PromptedT5(lab.t5, "decoder").to(lab.device), nn.LazyLinear(keys.shape[1], device=lab.device)

    def encoded(items: Sequence[Item]) -> Tensor:
        with torch.no_grad():
            return torch.stack([model.encode([[*lab.vocabulary.encode(i.text), END]])[0].mean(0) for i in items])

    pairs = [(item, entities.index(entity)) for item in train for entity in item.entities or ()]
    pairs += [(Item(lab.graph.label(entity), []), row) for row, entity in enumerate(entities)]
    texts, wanted = encoded([item for item, _ in pairs]), torch.tensor([row for _, row in pairs], device=lab.device)
    head(texts)

    def loss(rng: Random) -> Tensor:
        rows = rng.choices(range(len(texts)), k=256)
        return functional.cross_entropy(20 * functional.normalize(head(texts[rows])) @ keys.T, wanted[rows])

    optimise(head, loss, lab.options.steps, 3e-3)
    nearest = (head(encoded(test)) @ keys.T).argmax(1).tolist()
    searched = [item._replace(entities=[entities[row]]) for item, row in zip(test, nearest, strict=True)]
    reader = fine_tuned(lab, train, test, with_kps=True)
    linking, search = (exact_match(reader.answer(items), items) for items in (test, searched))
    show("TriviaQA: linking / KP search", f"{linking:.1f} / {search:.1f}", "(for T5-base: 24.9 / 23.2)")
    deviations += ["a linear search head on the frozen encoder", *lab.deviations(lab.options.injection)]
    print("    deviations:", "; ".join(deviations))


def neighbours(lab: Lab) -> None:
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    graph = lab.graph
    subjects = [*lab.rich_subjects("valid"), *lab.rich_subjects("train")][: lab.options.scale]
    types = {entity: {value for pid, value in graph.facts[entity] if pid == "P31"} for entity in subjects}
    entities, keys = _directions(lab, [entity for entity in subjects if types[entity]])
    nearest = (keys @ keys.T).topk(NEIGHBOURS + 1).indices[:, 1:].tolist()
    alike = torch.tensor([[bool(types[a] & types[b]) for b in entities] for a in entities]).float()
    found, chance = alike.gather(1, torch.tensor(nearest)).mean(), alike.fill_diagonal_(0).mean()
    show(f"{NEIGHBOURS} nearest KPs share a type; by chance", f"{100 * found:.1f}", f"{100 * chance:.1f}")
    print("    deviations:", "; ".join(lab.deviations(lab.options.injection, fine_tuned=False)))
    for entity, rows in list(zip(entities, nearest, strict=True))[:5]:
        print(f"    {graph.label(entity)}: {', '.join(graph.label(entities[row]) for row in rows)}")
    points = TSNE(metric="cosine", perplexity=min(30, len(keys) - 1), random_state=0).fit_transform(keys.cpu().numpy())
    figure = Figure(figsize=(8, 6))
    axes = figure.subplots()
    x, y = points.T
    axes.scatter(x, y, s=8, color="lightgrey")
    for kind, _ in Counter(kind for entity in entities for kind in types[entity]).most_common(TYPES_SHOWN):
        shown = [kind in types[entity] for entity in entities]
        axes.scatter(x[shown], y[shown], s=12, label=graph.label(kind))
    axes.legend()
    figure.savefig(lab.bench.work / "paper-tsne.png")
    print(f"    The plot is {lab.bench.work / 'paper-tsne.png'}.")
