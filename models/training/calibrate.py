"""The last stage of every training: makes `confidence` mean what it says, and sets the abstention threshold."""

import math
from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn import functional

from models.pack import Calibration
from models.t5 import MASKED

PRIOR_WEIGHT = 10  # holds the fit near its start where there are few examples


def joined(batches: Collection[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Joins batches of (scores, right) that have different numbers of facts."""
    width = max(scores.shape[1] for scores, _ in batches)
    scores = torch.cat([functional.pad(s, (0, width - s.shape[1]), value=MASKED) for s, _ in batches])
    return scores.cpu(), torch.cat([functional.pad(r, (0, width - r.shape[1])) for _, r in batches]).cpu()


def with_unanswerable(scores: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Adds each answerable question again, without its fact."""
    answerable = ~right[:, 0]
    abstain = torch.zeros_like(right[answerable])
    abstain[:, 0] = True
    return torch.cat([scores, scores[answerable].masked_fill(right[answerable], MASKED)]), torch.cat([right, abstain])


def _best(scores: Tensor, scale: Tensor | float, shift: Tensor | float) -> tuple[Tensor, Tensor]:
    """-> the confidence of each question's best fact, and its column"""
    odds = torch.where(scores[:, 1:] > MASKED / 2, scores[:, 1:] * scale + shift, MASKED)
    confidence, column = functional.pad(odds, (1, 0)).softmax(1)[:, 1:].max(1)
    return confidence, column + 1


@torch.enable_grad()
def calibrate(scores: Tensor, right: Tensor, start: Calibration) -> Calibration:
    """Fits the confidence to how often the best fact is right, then takes the threshold with the fewest mistakes."""
    correct = right.gather(1, _best(scores, 1.0, 0.0)[1][:, None])[:, 0]
    prior = torch.tensor([math.log(start.scale), start.shift])
    fitted = prior.clone().requires_grad_()
    optimiser = torch.optim.Adam([fitted], lr=0.05)
    for _ in range(200):
        confidence = _best(scores, fitted[0].exp(), fitted[1])[0].clamp(1e-6, 1 - 1e-6)
        loss = functional.binary_cross_entropy(confidence, correct.float())
        (loss + PRIOR_WEIGHT / len(scores) * (fitted - prior).square().sum()).backward()
        optimiser.step()
        optimiser.zero_grad()
    scale, shift = round(fitted[0].exp().item(), 4), round(fitted[1].item(), 4)
    confidence = _best(scores, scale, shift)[0]
    thresholds = torch.linspace(0.3, 0.7, 9)
    mistakes = torch.where(confidence >= thresholds[:, None], ~correct, ~right[:, 0]).sum(1)
    chosen = (mistakes + PRIOR_WEIGHT * (thresholds - start.threshold).abs()).argmin()
    return Calibration(scale, shift, round(thresholds[chosen].item(), 2))


def accuracy(scores: Tensor, right: Tensor, calibration: Calibration) -> dict[str, float]:
    """Percentages: answered rightly, the best fact right whatever its confidence, and abstained when it should."""
    confidence, column = _best(scores, calibration.scale, calibration.shift)
    correct, answered = right.gather(1, column[:, None])[:, 0], confidence >= calibration.threshold
    answerable = ~right[:, 0]
    shares = {
        "right": (correct & answered)[answerable],
        "ranked first": correct[answerable],
        "abstains": ~answered[~answerable],
    }
    return {name: round(100 * share.float().mean().item(), 1) for name, share in shares.items()}
