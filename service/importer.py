"""Runs an import into a memory: while one chunk is written, the next ones are drafted and planned."""

import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from typing import NamedTuple

from kpstore.changes import Applied, Change, Drafts, Source
from kpstore.errors import Rejected, WriteFailed
from kpstore.importing import ImportFile, ImportOptions, ImportReport
from kpstore.importing.forecast import Forecast
from kpstore.importing.planner import Planner
from kpstore.importing.resolving import Resolver
from kpstore.importing.staging import Groups, Staging
from kpstore.importing.steps import chunked
from kpstore.view import View
from kpstore.write_queue import Drafter, Priority
from models import raw
from models.errors import BadVectors
from service.drafting import SlotDrafter
from service.memory import Memory

WRITING_SHARE_IF_TRAINED = 0.05  # of the progress; training takes the rest


class Workers(NamedTuple):
    draft: Drafter
    lanes: int  # how many calls it can work on at once


class _Pipeline:
    def __init__(self, memory: Memory, workers: Workers) -> None:
        self._memory, self._workers, self._forecast = memory, workers, Forecast()
        self._drafting: deque[tuple[Sequence[Change], Future[Drafts]]] = deque()
        self._writing: Future[list[Applied]] | None = None

    def run(self, chunks: Iterator[list[Change]]) -> Iterator[None]:
        """Yields after each chunk, and ends once all are committed."""
        pool = ThreadPoolExecutor(self._workers.lanes, "drafting")
        try:
            for chunk in chunks:
                with self._memory.store.read() as view:
                    sources = [] if self._memory.store.trains else self._forecast(view, chunk)
                self._drafting.append((chunk, pool.submit(self._draft, sources)))
                if len(self._drafting) > self._workers.lanes:
                    self._write_next()
                yield
            while self._drafting:
                self._write_next()
            if self._writing:
                self._writing.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _draft(self, sources: list[Source]) -> Drafts:
        return self._workers.draft(sources) if sources else {}

    def _write_next(self) -> None:
        chunk, drafts = self._drafting.popleft()
        drafts.result()
        if self._writing:  # one at a time, so that nothing is written after a chunk that failed
            self._writing.result()
        self._memory.right_of_way.give_way()
        self._writing = self._memory.writes.submit(chunk, Priority.BULK, drafts.result(), self._workers.draft)


def _here(memory: Memory) -> Workers:
    """A drafter of its own, so that an interactive write does not wait for the import's."""
    own = SlotDrafter(memory.reader.engine, memory.reader.vocabulary, behind=memory.right_of_way)
    return Workers(memory.drafter if memory.store.trains else own, 1)


def _groups_of(memory: Memory, data: bytes) -> Groups:
    try:
        return memory.kind.from_raw(raw.load(data, memory.store.writer))
    except BadVectors as error:
        raise Rejected(str(error)) from error


def _write(
    memory: Memory, files: Sequence[ImportFile], report: ImportReport, options: ImportOptions, workers: Workers
) -> None:
    traffic = memory.right_of_way

    def read() -> AbstractContextManager[View]:
        traffic.give_way()
        return memory.store.read()

    with closing(sqlite3.connect("")) as database:
        staging = Staging(database, report, lambda data: _groups_of(memory, data), traffic.give_way)
        report.status = "reading"
        staging.read(files, options)
        Resolver(staging, read, options).run()
        planner, pipeline = Planner(staging, read, options), _Pipeline(memory, workers)
        report.status = "writing"
        share = WRITING_SHARE_IF_TRAINED if memory.store.trains and not options.dry_run else 0.999
        for steps in planner.phases():
            chunks = chunked(steps, lambda: traffic.is_contended)
            for _ in chunks if options.dry_run else pipeline.run(chunks):
                report.progress = round(share * min(1, planner.fraction), 3)


def _finish_redrafts(memory: Memory, report: ImportReport, workers: Workers) -> None:
    start, most = report.progress, 0

    def show(left: int) -> None:
        nonlocal most
        most = max(most, left)
        report.progress = max(report.progress, round(start + (0.999 - start) * (1 - left / most), 3))

    memory.writes.finish_redrafts(workers.draft, workers.lanes, show)


def import_files(
    memory: Memory,
    files: Sequence[ImportFile],
    report: ImportReport,
    options: ImportOptions | None = None,
    workers: Workers | None = None,
    finish_redrafts: bool = True,
) -> None:
    """Without `finish_redrafts`, slots that spell an old name are left to the store's own queue. KPs are trained."""
    options, workers = options or ImportOptions(), workers or _here(memory)
    report.dry_run = options.dry_run
    try:
        memory.wait_until_ready()
        with memory.writes.holding_redrafts():  # to the end, or this process would take a share of the workers' job
            try:
                _write(memory, files, report, options, workers)
            except sqlite3.OperationalError as error:
                raise WriteFailed(f"Cannot sort the import in the temporary folder (TMPDIR): {error}.") from error
            if (finish_redrafts or memory.store.trains) and not options.dry_run:
                _finish_redrafts(memory, report, workers)
    except BaseException as error:
        report.fail(error)
        raise
    report.status, report.progress = "done", 1
