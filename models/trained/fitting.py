"""Trains KPs against a frozen model. Many entities share a batch, and each leaves it when it is done."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from models.errors import TrainingError
from models.pack import Method
from models.t5 import MASKED
from models.trained.prompted import Batch, Drill, PromptedT5, pack_drills

MOMENTUM = 0.6
HALVING_STEPS = 8  # the learning rate falls as 1 / (1 + step / HALVING_STEPS)
CHECK_STEPS = 4  # between products with the whole vocabulary; the steps between use its likeliest tokens
RIVALS = 8  # of each target token
WHITENING, DAMPING = 0.6, 0.02
BATCH_TOKENS = {"cpu": 640, "cuda": 32_768}


class Task(NamedTuple):
    start: Tensor  # [vectors, d_model]
    drills: Sequence[Drill]  # those that share a source object are a relation's several values


class Fitted(NamedTuple):
    vectors: Tensor
    recall: float  # the share of its drills that it gives back
    steps: int


@dataclass
class _Learner:
    number: int
    drills: Sequence[Drill]
    vectors: Tensor
    momentum: Tensor
    accepted: list[list[int]]  # for each target token, those that some value of its relation would have there
    steps: int = 0
    leads: Sequence[float] = ()  # how far each drill's weakest token is ahead of every wrong one


def _accepted(drills: Sequence[Drill]) -> list[list[int]]:
    following = defaultdict(list)
    beginnings = [((id(source), *target[:at]), token) for source, target in drills for at, token in enumerate(target)]
    for beginning, token in beginnings:
        following[beginning].append(token)
    return [following[beginning] for beginning, _ in beginnings]


def root_mean_square(x: Tensor, *dimensions: int) -> Tensor:
    return x.square().mean(dimensions, keepdim=True).sqrt() + 1e-12


class Fitter:
    """`scale` is the size of what a prompt stands beside, and the unit of the learning rate."""

    def __init__(self, model: PromptedT5, method: Method, scale: float, preconditioner: Tensor | None = None) -> None:
        self.model, self.method, self.scale, self.preconditioner = model, method, scale, preconditioner
        self._gradients: list[Tensor] | None = None

    def measure_preconditioner(self, tasks: Sequence[Task]) -> Tensor:
        """Gradients crowd into the few directions that attention reads most. Evening them out halves the steps."""
        probe = Fitter(self.model, Method(self.method.vectors, 3 * CHECK_STEPS), self.scale)
        probe._gradients = []
        list(probe.fit(tasks))
        gradients = functional.normalize(torch.cat(probe._gradients).flatten(0, 1))
        variances, axes = torch.linalg.eigh(gradients.T @ gradients)
        self.preconditioner = (axes * (variances / variances.mean() + DAMPING) ** -WHITENING) @ axes.T
        return self.preconditioner

    def fit(self, tasks: Iterable[Task]) -> Iterator[tuple[int, Fitted]]:
        """-> each task's number and KP, as they finish"""
        waiting, learners = enumerate(tasks), list[_Learner]()
        room = BATCH_TOKENS[self.model.embeddings.device.type]
        while True:
            while sum(len(learner.accepted) for learner in learners) < room and (task := next(waiting, None)):
                number, (start, drills) = task
                learners.append(_Learner(number, drills, start, torch.zeros_like(start), _accepted(drills)))
            if not learners:
                return
            shortlist, unfinished = self._check(learners), []
            for learner in learners:
                learned = sum(lead > self.method.margin for lead in learner.leads) / len(learner.leads)
                is_done = learned >= self.method.recall and learner.steps >= self.method.least_steps
                if is_done or learner.steps >= self.method.steps:
                    recall = sum(lead > 0 for lead in learner.leads) / len(learner.leads)
                    yield learner.number, Fitted(learner.vectors.clone(), recall, learner.steps)
                else:
                    unfinished.append(learner)
            if learners := unfinished:
                self._descend(learners, shortlist)

    def _batch(self, learners: list[_Learner]) -> Batch:
        return pack_drills([(len(learner.vectors), learner.drills) for learner in learners], self.model.injection)

    @torch.no_grad()
    def _check(self, learners: list[_Learner]) -> Tensor:
        """Sets each drill's lead, against the whole vocabulary. -> the tokens that are right, or nearly chosen"""
        batch = self._batch(learners)
        logits = self.model.decoder.vocabulary(self.model(torch.cat([x.vectors for x in learners]), batch))
        own = logits.gather(1, batch.targets[:, None])[:, 0]
        accepted = [tokens for learner in learners for tokens in learner.accepted]
        logits[[at for at, tokens in enumerate(accepted) for _ in tokens], [t for ts in accepted for t in ts]] = MASKED
        best, rivals = logits.topk(RIVALS)
        if not (own - best[:, 0]).isfinite().all():
            raise TrainingError("Training a KP diverged, and nothing was changed.")
        leads = iter((own - best[:, 0]).tolist())
        for learner in learners:
            learner.leads = [min(next(leads) for _ in drill.target) for drill in learner.drills]
        shortlist: Tensor = torch.cat([batch.targets, rivals.flatten()]).unique()
        return shortlist

    @torch.enable_grad()
    def _descend(self, learners: list[_Learner], shortlist: Tensor) -> None:
        batch = self._batch(learners)
        vectors, momentum = torch.stack([x.vectors for x in learners]), torch.stack([x.momentum for x in learners])
        steps = torch.tensor([learner.steps for learner in learners], device=vectors.device)[:, None, None]
        output, targets = self.model.decoder.vocabulary.weight[shortlist], torch.searchsorted(shortlist, batch.targets)
        for step in range(CHECK_STEPS):
            states = self.model(vectors.requires_grad_().flatten(0, 1), batch).to(output.dtype)
            loss = functional.cross_entropy((states @ output.T).float(), targets, reduction="sum")
            momentum = MOMENTUM * momentum + self._direction(torch.autograd.grad(loss, vectors)[0])
            rate = self.scale * self.method.learning_rate / (1 + (steps + step) / HALVING_STEPS)
            vectors = vectors.detach() - rate * momentum / root_mean_square(momentum, 2)
        for learner, *state in zip(learners, vectors, momentum, strict=True):
            learner.vectors, learner.momentum = state
            learner.steps += CHECK_STEPS

    def _direction(self, gradient: Tensor) -> Tensor:
        if self._gradients is not None:
            self._gradients.append(gradient)
        evened = gradient if self.preconditioner is None else gradient @ self.preconditioner
        return evened / root_mean_square(evened, 1, 2)
