"""The one thread that writes to a store."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from enum import IntEnum
from queue import Empty, PriorityQueue
from typing import NamedTuple

from kpstore.changes import Applied, Change, Drafts, Redraft, Source, Undrafted
from kpstore.errors import StoreError, Unavailable
from kpstore.store import Store

log = logging.getLogger(__name__)
REDRAFT_ROWS = 64
IDLE_SECONDS = 5.0  # after which redrafts that failed, or that another server queued, are taken up
Apply = Callable[[Sequence[Change], Drafts], list[Applied]]
Drafter = Callable[[list[Source]], Drafts]


class Priority(IntEnum):
    STOP = 0
    INTERACTIVE = 1
    BULK = 2


class _Write(NamedTuple):
    priority: Priority
    ticket: int
    future: Future[list[Applied]]
    changes: Sequence[Change]
    drafts: Drafts
    draft: Drafter


def commit(apply: Apply, changes: Sequence[Change], draft: Drafter, drafts: Drafts | None = None) -> list[Applied]:
    drafts = drafts or {}
    while True:
        try:
            return apply(changes, drafts)
        except Undrafted as undrafted:
            drafts = {**drafts, **draft(undrafted.sources)}


def redrafts_pending(store: Store) -> int:
    with store.read() as view:
        return view.count(view.tables.redrafts)


class WriteQueue:
    """Interactive writes go first. Imports and the redraft queue take turns with what is left."""

    def __init__(self, store: Store, apply: Apply, draft: Drafter, redrafts: bool = True) -> None:
        self._store, self._apply, self._draft, self._redrafts = store, apply, draft, redrafts
        self._queue: PriorityQueue[_Write] = PriorityQueue()
        self._tickets = itertools.count()
        self._admitting, self._closed = threading.Lock(), False
        self._redrafting: Future[list[Applied]] | None = None
        self._holders: list[None] = []  # one for each running import
        self._resume_redrafts()
        self._thread = threading.Thread(target=self._work, name="writes", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return self._queue.qsize()

    def submit(
        self,
        changes: Sequence[Change],
        priority: Priority = Priority.INTERACTIVE,
        drafts: Drafts | None = None,
        draft: Drafter | None = None,
    ) -> Future[list[Applied]]:
        """An import brings the `drafts` that it made ahead, and may have its own way to `draft` the rest."""
        future: Future[list[Applied]] = Future()
        with self._admitting:
            if self._closed and priority is not Priority.STOP:
                raise StoreError("The store is closing.")
            self._queue.put(_Write(priority, next(self._tickets), future, changes, drafts or {}, draft or self._draft))
        return future

    @contextmanager
    def holding_redrafts(self) -> Iterator[None]:
        """Around an import, so that no KP is trained before all of its facts have come."""
        self._holders.append(None)
        try:
            yield
        finally:
            self._holders.pop()
            with suppress(StoreError):
                self.submit([], Priority.BULK)  # wakes the thread, which takes up what is queued

    def finish_redrafts(
        self, draft: Drafter | None = None, lanes: int = 1, progress: Callable[[int], None] = lambda left: None
    ) -> None:
        """`lanes` is how many workers `draft` has."""
        while left := redrafts_pending(self._store):
            progress(left)
            self.submit([Redraft(REDRAFT_ROWS * lanes)], Priority.BULK, draft=draft).result()

    def close(self) -> None:
        self._closed = True
        self.submit([], Priority.STOP)
        self._thread.join()
        while not self._queue.empty():
            self._queue.get().future.cancel()

    def _resume_redrafts(self) -> None:
        with suppress(StoreError):  # the queue is durable, and goes on at the next start
            if self._redrafts and not (self._holders or self._redrafting) and redrafts_pending(self._store):
                self._redrafting = self.submit([Redraft(REDRAFT_ROWS)], Priority.BULK)

    def _work(self) -> None:
        while True:
            try:
                write = self._queue.get(timeout=IDLE_SECONDS)
            except Empty:
                self._resume_redrafts()
                continue
            if write.priority is Priority.STOP:
                return
            if write.future.set_running_or_notify_cancel():
                self._carry_out(write)

    def _carry_out(self, write: _Write) -> None:
        future = write.future
        if background := future is self._redrafting:
            self._redrafting = None
        try:
            future.set_result(commit(self._apply, write.changes, write.draft, write.drafts) if write.changes else [])
        except Exception as error:
            future.set_exception(error)
            if background and not isinstance(error, Unavailable):
                log.error("Redrafting failed, and will be tried again: %s", error)
        else:
            self._resume_redrafts()
