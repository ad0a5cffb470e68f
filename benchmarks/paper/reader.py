"""The paper's reader: a T5 that is given the KPs of the entities in its input, and is fine-tuned while they stay."""

from collections.abc import Callable, Mapping, Sequence
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.paper.datasets import Item
from benchmarks.paper.lab import Lab
from models.t5 import multiply_in, projections
from models.text import END, MAX_TOKENS
from models.trained.prompted import Drill, Injection, PromptedT5, pack_drills
from models.trained.queries import MAX_VALUE_TOKENS
from models.training.trainer import optimise, product_dtype

BATCH, ANSWERED_AT_ONCE, LONGEST_ANSWER = 32, 128, 16
ADAPTER_RATE, WHOLE_RATE = 1.5e-3, 1e-4


class PaperReader:
    def __init__(self, lab: Lab, injection: Injection, kps: Mapping[str, Tensor]) -> None:
        """With no `kps`, it is the same reader without them."""
        torch.manual_seed(0)
        self._lab, self._kps, rank = lab, kps, lab.options.rank
        self._model = PromptedT5(lab.t5, injection, rank, rank).to(lab.device)
        if rank:
            multiply_in(self._model, product_dtype(lab.device))
        else:
            for projection in projections(self._model):
                projection.weight = nn.Parameter(projection.weight)

    def _sources(self, items: Sequence[Item]) -> list[Tensor]:
        return self._model.sources([[*self._lab.vocabulary.encode(item.text)[:MAX_TOKENS], END] for item in items])

    def _states(self, items: Sequence[Item], drills: Sequence[Drill]) -> tuple[Tensor, Tensor]:
        none = self._model.embeddings[:0]
        prompts = [torch.cat([none, *(self._kps.get(e, none) for e in item.entities or ())]) for item in items]
        owners = [(len(prompt), [drill]) for prompt, drill in zip(prompts, drills, strict=True)]
        batch = pack_drills(owners, self._model.injection)
        return self._model(torch.cat(prompts), batch), batch.targets

    def fine_tune(self, draw: Callable[[Random], Item]) -> None:
        def loss(rng: Random) -> Tensor:
            items = [draw(rng) for _ in range(BATCH)]
            targets = ([*self._lab.vocabulary.value(item.answers[0], MAX_VALUE_TOKENS), END] for item in items)
            states, wanted = self._states(items, list(map(Drill, self._sources(items), targets)))
            return functional.cross_entropy(self._model.decoder.vocabulary(states).float(), wanted)

        options = self._lab.options
        optimise(self._model, loss, options.steps, ADAPTER_RATE if options.rank else WHOLE_RATE)

    def answer(self, items: Sequence[Item]) -> list[str]:
        parts = (items[at : at + ANSWERED_AT_ONCE] for at in range(0, len(items), ANSWERED_AT_ONCE))
        return [self._lab.vocabulary.decode(tokens) for part in parts for tokens in self._greedy(part)]

    @torch.no_grad()
    def _greedy(self, items: Sequence[Item]) -> list[list[int]]:
        sources, said = self._sources(items), [list[int]() for _ in items]
        for length in range(1, LONGEST_ANSWER + 1):
            if not (going := [at for at, tokens in enumerate(said) if END not in tokens]):
                break
            states, _ = self._states(
                [items[at] for at in going], [Drill(sources[at], [*said[at], END]) for at in going]
            )
            following = self._model.decoder.vocabulary(states[length - 1 :: length]).argmax(1)
            for at, token in zip(going, following.tolist(), strict=True):
                said[at].append(token)
        return said
