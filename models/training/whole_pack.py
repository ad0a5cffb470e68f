"""Builds a drafted pack, then the heads for its other tasks on top of it."""

import shutil
from pathlib import Path

import torch

from models.pack import Base, Pack, fingerprint
from models.reasoning import recipe as paths
from models.tasks import recipe as tasks
from models.training import recipe
from models.weights import check_unused, save_pack


def build_whole_pack(out: Path, base: Base, data: Path, steps: int, learning_rate: float, device: torch.device) -> Pack:
    """The heads take steps in proportion. An interrupted run resumes from a folder beside `out`."""
    check_unused(out)
    work, share = out.with_name(f"{out.name}-{fingerprint(base)}.checkpoint"), steps / recipe.STEPS
    core = work / out.name
    pack = Pack.load(core) if core.exists() else recipe.build_pack(core, base, data, steps, learning_rate, device)
    files = tasks.train_tasks(pack, data, max(1, round(share * tasks.STEPS)), device, work / "tasks")
    files |= paths.train_paths(pack, data, max(1, round(share * paths.STEPS)))
    whole = save_pack(out, pack.manifest, files, rest=pack)
    shutil.rmtree(work)
    return whole
