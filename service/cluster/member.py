"""One server's part in a cluster: it appends its writes to the log, and applies everyone's in the log's order.

Whether an entry succeeds is decided when it is applied. That depends only on the entries before it, so every server
decides alike, and a version conflict or a missing draft voids the entry everywhere.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from tempfile import TemporaryFile

from kpstore.changes import Applied, Change, Drafts, LogPosition, Undrafted, erases
from kpstore.errors import Rejected, StoreError, TooLarge, Unavailable, WriteFailed
from kpstore.store import Store
from kpstore.write_queue import Drafter, commit
from service.cluster import entries
from service.cluster.entries import Entry
from service.cluster.jetstream import JetStreamLog
from service.upkeep import Upkeep

log = logging.getLogger(__name__)
POLL_SECONDS = 0.5  # in case news of an append is lost
APPEND_SECONDS = 15  # outlasts the election of a new leader
POLLS_BEFORE_LOSS = 30  # during an election, a node that is behind may answer for the log
ERASURE_SECONDS = 300
LARGEST_LOG = 1 << 30
ApplyHere = Callable[[Sequence[Change], Drafts, LogPosition | None], list[Applied]]


class Member:
    def __init__(
        self, journal: JetStreamLog, store: Store, apply_here: ApplyHere, draft: Drafter, upkeep: Upkeep
    ) -> None:
        self._journal, self._store, self._apply_here, self._draft, self._upkeep = (
            journal,
            store,
            apply_here,
            draft,
            upkeep,
        )
        self._owner = f"writer {store.writer}, format {entries.FORMAT}"
        self._outcomes: dict[str, Future[list[Applied]]] = {}
        self._log_id, self._position, self._last, self._log_bytes = "", 0, 0, 0
        self._seed_id, self._times_ahead = secrets.token_hex(12), 0
        self._trimmed_at = time.monotonic()
        self._closing, self._applying = False, threading.Lock()
        self.ready = threading.Event()
        self.refusal: Future[None] = Future()  # fails if this store cannot be part of the cluster
        self._thread = threading.Thread(target=self._follow, name="log", daemon=True)
        self._thread.start()

    @property
    def lag(self) -> int:
        return max(0, self._last - self._position)

    @property
    def connected(self) -> bool:
        return self._journal.connected

    def close(self) -> None:
        self._closing = True
        self._journal.news.set()
        self._thread.join()
        self._journal.close()

    def apply(self, changes: Sequence[Change], drafts: Drafts) -> list[Applied]:
        """As `Store.apply`, by way of the log."""
        if not self.ready.is_set() or not self.connected or self._times_ahead:
            raise Unavailable("NATS cannot be reached, so this server takes no writes. Nothing was changed.")
        if not drafts:
            with self._applying, suppress(Rejected):  # this server may be behind, so only the log can refuse
                self._store.rehearse(changes, drafts)
        applied = self._append_and_await(Entry(secrets.token_hex(12), changes, drafts))
        if erases(changes):
            self._snapshot(self._log_id)
        elif self._log_bytes > LARGEST_LOG:
            with suppress(StoreError, OSError):  # the write stands, and a later one tries again
                self._snapshot(self._log_id)
        return applied

    def _append_and_await(self, entry: Entry) -> list[Applied]:
        data, largest = entries.encode(entry), self._journal.largest_entry
        if len(data) > largest and not self._store.trains:  # training on each server would give each its own KPs
            data = entries.encode(entry._replace(drafts=None))
        if len(data) > largest:
            raise TooLarge(f"The change takes {len(data):,} bytes, above NATS's max_payload. Split it, or raise that.")
        outcome = self._outcomes[entry.id] = Future()
        deadline = time.monotonic() + APPEND_SECONDS
        try:
            while not outcome.done() and time.monotonic() < deadline:
                with suppress(Unavailable):
                    self._journal.append(entry.id, data)
                    self._journal.news.set()
                    break
                time.sleep(0.1)
            while not outcome.done() and time.monotonic() < deadline:
                with suppress(TimeoutError):
                    outcome.exception(POLL_SECONDS)
                if self._applying.locked():  # busy with the log, and not cut off from it
                    deadline = time.monotonic() + APPEND_SECONDS
            if not outcome.done():
                raise Unavailable("NATS did not confirm the change, which may or may not take effect. Send it again.")
            return outcome.result()
        finally:
            del self._outcomes[entry.id]

    def _snapshot(self, log_id: str) -> None:
        with TemporaryFile() as file:
            self._journal.save_snapshot(log_id, self._upkeep.archive(file), file)
        self._log_bytes = 0

    def _follow(self) -> None:
        troubled = False
        self._journal.news.wait(POLL_SECONDS)  # for the connection
        while not self._closing:
            self._journal.news.clear()
            try:
                self._catch_up()
                troubled = False
            except (Unavailable, WriteFailed, OSError) as error:
                log.log(logging.DEBUG if troubled else logging.WARNING, "Waiting to follow the log: %s", error)
                troubled = True
            except Exception as error:
                self.ready.clear()
                self.refusal.set_exception(error)
                return
            self._journal.news.wait(POLL_SECONDS)

    def _catch_up(self) -> None:
        state = self._journal.state(self._owner)
        if state.owner != self._owner:
            raise StoreError(
                f"The cluster has another writer or version ({state.owner}) than this store ({self._owner})."
            )
        if state.id != self._log_id:
            self._join(state.id)
            state = self._journal.state(self._owner)
        self._times_ahead = self._times_ahead + 1 if state.last < self._position else 0
        if self._times_ahead > POLLS_BEFORE_LOSS:
            raise StoreError("NATS has lost entries that this store has applied. See docs/deployment.md.")
        if self._times_ahead:
            raise Unavailable("NATS is behind this store.")
        self._last, self._log_bytes = state.last, state.bytes
        while self._position < state.last and not self._closing:
            data = self._journal.read(self._position + 1)
            with self._applying:
                if data is None or data == entries.SEED:
                    self._restore()
                else:
                    self._apply(entries.decode(data), LogPosition(self._log_id, self._position + 1))
        self.ready.set()
        self._finish_erasure(state.first)

    def _finish_erasure(self, first_entry: int) -> None:
        """The server that took an erasure trims the log. If it has not, for long, any other does."""
        with self._store.read() as view:
            trimmed = not 0 < first_entry <= view.last_erasure <= self._position
        if trimmed:
            self._trimmed_at = time.monotonic()
        elif time.monotonic() - self._trimmed_at > ERASURE_SECONDS:
            self._trimmed_at = time.monotonic()
            self._snapshot(self._log_id)

    def _join(self, log_id: str) -> None:
        with self._store.read() as view:
            position, has_data = view.log_position, view.sequence > 0
        if self._log_id:
            raise StoreError("The cluster's log was replaced while this server ran. See docs/deployment.md.")
        if has_data and (position is None or position.log != log_id):
            if not self._journal.append(self._seed_id, entries.SEED, as_first=True):
                raise StoreError("This store holds data that the cluster's log does not. Join with an empty store.")
            self._store.apply([], {}, position := LogPosition(log_id, 1))
        self._position = position.entry if position and position.log == log_id else 0
        if self._position and self._journal.read(1) == entries.SEED:
            self._snapshot(log_id)
        self._log_id = log_id

    def _restore(self) -> None:
        with TemporaryFile() as file:
            if not self._journal.load_snapshot(self._log_id, self._position, file):
                raise Unavailable("The log needs a snapshot that is not there yet.")
            file.seek(0)
            self._upkeep.restore(file)
        self._read_position()
        log.info("Restored the cluster's snapshot, at entry %d.", self._position)

    def _read_position(self) -> None:
        with self._store.read() as view:
            self._position = view.log_position.entry if view.log_position else 0

    def _apply(self, entry: Entry, position: LogPosition) -> None:
        outcome = self._outcomes.get(entry.id) or Future()

        def apply(changes: Sequence[Change], drafts: Drafts) -> list[Applied]:
            return self._apply_here(changes, drafts, position)

        try:
            applied = (
                commit(apply, entry.changes, self._draft)
                if entry.drafts is None
                else apply(entry.changes, entry.drafts)
            )
            outcome.set_result(applied)
        except (Rejected, Undrafted) as error:
            self._store.apply([], {}, position)
            outcome.set_exception(error)
        except WriteFailed as error:
            self._read_position()
            if self._position < position.entry:
                raise  # and is tried again
            outcome.set_exception(error)
        finally:
            self._read_position()
