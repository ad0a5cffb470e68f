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
from models.trained.prompted import Drill, PromptedT5, pack_drills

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
            finished = self._round(learners)
            learners = [learner for learner in learners if learner.number not in finished]
            yield from finished.items()

    @torch.enable_grad()
    def _round(self, learners: list[_Learner]) -> dict[int, Fitted]:
        """Checks every KP against the whole vocabulary, then takes a few steps. -> those that were done"""
        batch = pack_drills([(len(learner.vectors), learner.drills) for learner in learners], self.model.injection)
        vectors, momentum = torch.stack([x.vectors for x in learners]), torch.stack([x.momentum for x in learners])
        steps = torch.tensor([learner.steps for learner in learners], device=vectors.device)[:, None, None]
        output = self.model.decoder.vocabulary.weight
        for step in range(CHECK_STEPS):
            states = self.model(vectors.requires_grad_().flatten(0, 1), batch).to(output.dtype)
            if step == 0:
                leads, rivals = _leads(states.detach() @ output.T, batch.targets, learners)
                finished = self._finished(learners, leads)
                if len(finished) == len(learners):
                    break
                shortlist, columns = torch.cat([batch.targets, rivals.flatten()]).unique(return_inverse=True)
                short_output, targets = output[shortlist], columns[: len(batch.targets)]
            loss = functional.cross_entropy((states @ short_output.T).float(), targets, reduction="sum")
            [gradient] = torch.autograd.grad(loss, vectors)
            momentum = MOMENTUM * momentum + self._direction(gradient)
            rate = self.scale * self.method.learning_rate / (1 + (steps + step) / HALVING_STEPS)
            vectors = vectors.detach() - rate * momentum / root_mean_square(momentum, 2)
        for learner, *state in zip(learners, vectors.detach(), momentum, strict=True):
            learner.vectors, learner.momentum = state
            learner.steps += CHECK_STEPS
        return finished

    def _direction(self, gradient: Tensor) -> Tensor:
        if self._gradients is not None:
            self._gradients.append(gradient)
        evened = gradient if self.preconditioner is None else gradient @ self.preconditioner
        return evened / root_mean_square(evened, 1, 2)

    def _finished(self, learners: list[_Learner], leads: Tensor) -> dict[int, Fitted]:
        if not leads.isfinite().all():
            raise TrainingError("Training a KP diverged, and nothing was changed.")
        finished, each = {}, iter(leads.tolist())
        for learner in learners:
            least = [min(next(each) for _ in drill.target) for drill in learner.drills]
            if min(least) > self.method.margin or learner.steps >= self.method.steps:
                recall = sum(lead > 0 for lead in least) / len(least)
                finished[learner.number] = Fitted(learner.vectors.clone(), recall, learner.steps)
        return finished


def _leads(logits: Tensor, targets: Tensor, learners: list[_Learner]) -> tuple[Tensor, Tensor]:
    """-> how far each target token is ahead of every wrong one, and the likeliest wrong ones"""
    own = logits.gather(1, targets[:, None])[:, 0]
    accepted = [tokens for learner in learners for tokens in learner.accepted]
    logits[[at for at, tokens in enumerate(accepted) for _ in tokens], [t for ts in accepted for t in ts]] = MASKED
    best, rivals = logits.topk(RIVALS)
    return (own - best[:, 0]).float(), rivals
