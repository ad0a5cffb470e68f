"""Trains many entities' KPs into a folder, so that an interrupted run resumes."""

import logging
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import safetensors.torch
import torch

from models.trained.fitting import Fitted, Fitter, Task

log = logging.getLogger(__name__)
SHARD_ENTITIES = 100


def train_resumably(
    fitter: Fitter, entities: Sequence[str], task_of: Callable[[str], Task], folder: Path
) -> dict[str, Fitted]:
    """Trains those that the folder lacks. It must hold the KPs of one model and method only."""
    folder.mkdir(parents=True, exist_ok=True)
    shards, done = sorted(folder.glob("*.safetensors")), {}
    for shard in shards:
        tensors = safetensors.torch.load_file(shard, str(fitter.model.embeddings.device))
        for name in (name[2:] for name in tensors if name.startswith("v:")):
            recall, steps = tensors[f"s:{name}"].tolist()
            done[name] = Fitted(tensors[f"v:{name}"], recall, int(steps))
    missing = [entity for entity in dict.fromkeys(entities) if entity not in done]
    results, started = fitter.fit(map(task_of, missing)), time.monotonic()
    while fresh := {missing[at]: fitted for at, fitted in islice(results, SHARD_ENTITIES)}:
        tensors = {f"v:{name}": fitted.vectors for name, fitted in fresh.items()}
        tensors |= {f"s:{name}": torch.tensor(fitted[1:]) for name, fitted in fresh.items()}
        safetensors.torch.save_file(tensors, folder / "partial")
        shards.append((folder / "partial").replace(folder / f"{len(shards):07}.safetensors"))
        done |= fresh
        recall, steps = torch.tensor([fitted[1:] for fitted in fresh.values()]).mean(0).tolist()
        pace, started = (time.monotonic() - started) / len(fresh), time.monotonic()
        log.info("%d KPs: recall %.1f after %.0f steps, %.2f s each", len(done), 100 * recall, steps, pace)
    return {entity: done[entity] for entity in entities}
