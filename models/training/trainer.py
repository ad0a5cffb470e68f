"""The optimisation loop: resumable, and careful never to keep weights that diverged."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn

from models.errors import TrainingError

log = logging.getLogger(__name__)
WARM_UP_STEPS = 40
DECAY_SHARE = 0.5
CHECKPOINT_STEPS = 100


def product_dtype(device: torch.device) -> torch.dtype:
    """Emulated bf16 is many times slower than fp32, so it is used only where the hardware has it."""
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def optimise(
    module: nn.Module,
    loss_of: Callable[[Random], Tensor],
    steps: int,
    learning_rate: float,
    checkpoint: Path | None = None,
    report: Callable[[int], None] = lambda step: None,
) -> None:
    """Trains the module's unfrozen parameters. Each step has its own seed, so a resumed run goes on exactly."""
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    done = 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True, map_location=parameters[0].device)
        module.load_state_dict(saved["module"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["step"]
    losses, started = [], time.monotonic()
    for step in range(done + 1, steps + 1):
        share = min(1, step / min(WARM_UP_STEPS, steps / 10), (steps + 1 - step) / (DECAY_SHARE * steps))
        optimiser.param_groups[0]["lr"] = learning_rate * share
        loss = loss_of(Random(step))
        loss.backward()
        if not nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True).isfinite():
            raise TrainingError(f"Training diverged at step {step}; nothing was saved. Try a lower learning rate.")
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            pace = (time.monotonic() - started) / len(losses)
            log.info("step %d of %d: loss %.3f, %.2f s a step", step, steps, sum(losses) / len(losses), pace)
            if checkpoint:
                partial = checkpoint.with_suffix(".partial")
                torch.save({"module": module.state_dict(), "optimiser": optimiser.state_dict(), "step": step}, partial)
                partial.replace(checkpoint)
            report(step)
            losses, started = [], time.monotonic()
