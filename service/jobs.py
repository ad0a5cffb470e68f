"""Runs uploaded imports in the background, one after another."""

import logging
import secrets
import threading
from collections.abc import Sequence
from queue import SimpleQueue
from tempfile import TemporaryDirectory

from kpstore.errors import Rejected, StoreError
from kpstore.importing import ImportFile, ImportReport
from service.batching import Overloaded
from service.importer import import_files
from service.memory import Memory

log = logging.getLogger(__name__)
MAX_WAITING = 32
JOBS_REMEMBERED = 200


class ImportJob(ImportReport):
    id: str
    files: list[str]


class ImportJobs:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._jobs: dict[str, ImportJob] = {}
        self._queue: SimpleQueue[tuple[ImportJob, Sequence[ImportFile], TemporaryDirectory[str]]] = SimpleQueue()
        threading.Thread(target=self._work, name="imports", daemon=True).start()

    def get(self, job_id: str) -> ImportJob | None:
        return self._jobs.get(job_id)

    def check_room(self) -> None:
        if self._queue.qsize() >= MAX_WAITING:
            raise Overloaded

    def start(self, files: Sequence[ImportFile], folder: TemporaryDirectory[str]) -> ImportJob:
        """Removes `folder`, which holds the files, when it is done."""
        job = ImportJob(id=secrets.token_hex(8), files=[file.name for file in files])
        self._jobs[job.id] = job
        if len(self._jobs) > JOBS_REMEMBERED:
            del self._jobs[next(iter(self._jobs))]
        self._queue.put((job, files, folder))
        return job

    def _work(self) -> None:
        while True:
            job, files, folder = self._queue.get()
            try:
                with folder:
                    import_files(self._memory, files, job)
            except Exception as error:
                log.warning(
                    "Import %s failed: %s", job.id, error, exc_info=not isinstance(error, Rejected | StoreError)
                )
