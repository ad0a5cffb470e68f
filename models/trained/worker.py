"""Trains KPs in a process of its own and at low priority, so that a server holds no torch and questions go first."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from models.engines import Device, torch_device
from models.errors import TrainingError
from models.pack import Pack

if TYPE_CHECKING:
    from models.trained.writer import KpTrainer, Syllabus

NICENESS = 10


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _begin() -> None:
    os.nice(NICENESS)
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # idle threads must not spin on the server's cores
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()


@cache
def _trainer(pack_folder: Path, device: Device, threads: int) -> "KpTrainer":
    import torch

    from models.engines.torch_engine import usable_device
    from models.trained.writer import KpTrainer
    from models.weights import load_t5, load_trained_network

    torch.set_num_threads(threads)
    pack = Pack.load(pack_folder)
    t5 = load_t5(pack.manifest.base)
    writer = load_trained_network(pack, t5).writer.requires_grad_(False)
    return KpTrainer(writer, t5, pack.manifest, usable_device(torch_device(device)))


def _train(pack_folder: Path, device: Device, threads: int, syllabi: "Sequence[Syllabus]") -> list[bytes]:
    return _trainer(pack_folder, device, threads).train(syllabi)


class TrainingWorker:
    """Its process starts with the first KP, and again after a failure."""

    def __init__(self, pack: Pack, device: Device, threads: int) -> None:
        self._setup = pack.path.resolve(), device, threads
        self._pool: ProcessPoolExecutor | None = None

    def train(self, syllabi: "Sequence[Syllabus]") -> list[bytes]:
        pool = self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _begin)
        try:
            return pool.submit(_train, *self._setup, syllabi).result()
        except (RuntimeError, MemoryError) as error:  # a process that died is among the first
            self.close()
            cause = str(error).split("\n")[0]
            raise TrainingError(f"Training a KP failed, and nothing was changed. Is memory short? ({cause})") from error

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(wait=False)  # it ends once its work is done
