"""Runs uploaded imports: in the background, one after another, or at once for a caller who waits."""

import logging
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kpstore.errors import Rejected, StoreError
from kpstore.importing import ImportFile, ImportOptions, ImportReport
from service.batching import Overloaded
from service.errors import CommandError
from service.importer import import_files
from service.memory import Memory
from service.ray_workers import ray_workers
from service.settings import Settings

log = logging.getLogger(__name__)
MAX_WAITING = 32
MAX_AT_ONCE = 4  # each holds one of the threads that routes share
JOBS_REMEMBERED = 200


class ImportJob(ImportReport):
    id: str
    files: list[str]


class Upload(NamedTuple):
    files: Sequence[ImportFile]
    options: ImportOptions
    folder: TemporaryDirectory[str]  # holds the files, and is removed after the import


@contextmanager
def taking_one(places: threading.Semaphore) -> Iterator[None]:
    if not places.acquire(blocking=False):
        raise Overloaded
    try:
        yield
    finally:
        places.release()


class ImportJobs:
    def __init__(self, memory: Memory, settings: Settings) -> None:
        self._memory, self._settings = memory, settings
        self._jobs: dict[str, ImportJob] = {}
        self._queue: SimpleQueue[tuple[ImportJob, Upload]] = SimpleQueue()
        self._at_once = threading.Semaphore(MAX_AT_ONCE)
        threading.Thread(target=self._work, name="imports", daemon=True).start()

    def get(self, job_id: str) -> ImportJob | None:
        return next(reversed(self._jobs.values()), None) if job_id == "latest" else self._jobs.get(job_id)

    def check_room(self) -> None:
        if self._queue.qsize() >= MAX_WAITING:
            raise Overloaded

    def start(self, upload: Upload) -> ImportJob:
        job = self._new_job(upload)
        self._jobs[job.id] = job
        if len(self._jobs) > JOBS_REMEMBERED:
            del self._jobs[next(iter(self._jobs))]
        self._queue.put((job, upload))
        return job

    def run_now(self, upload: Upload) -> ImportJob:
        """Beside any job that is running. The caller gets the whole report, so it is not remembered."""
        with upload.folder, taking_one(self._at_once):
            self._run(job := self._new_job(upload), upload, in_background=False)
        return job

    @staticmethod
    def _new_job(upload: Upload) -> ImportJob:
        names = [file.name for file in upload.files]
        return ImportJob(id=secrets.token_hex(8), files=names, dry_run=upload.options.dry_run)

    def _run(self, job: ImportJob, upload: Upload, in_background: bool) -> None:
        may_spread = in_background and not job.dry_run
        try:
            with ray_workers(self._memory.pack, self._settings) if may_spread else nullcontext() as workers:
                import_files(self._memory, upload.files, job, upload.options, workers, finish_redrafts=in_background)
        except Exception as error:
            job.fail(error)
            is_expected = isinstance(error, Rejected | StoreError | CommandError)
            log.warning("Import %s failed: %s", job.id, type(error).__name__, exc_info=not is_expected)

    def _work(self) -> None:
        while True:
            job, upload = self._queue.get()
            with upload.folder:
                self._run(job, upload, in_background=True)
