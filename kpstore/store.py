"""The database of one store: snapshots to read, and one way to write."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import lmdb
import lmdb.verify
import msgspec

from kpstore import tables
from kpstore.changes import Applied, Change, Drafts, LogPosition, SpanFinder
from kpstore.errors import StoreError, WriteFailed
from kpstore.folder import damaged
from kpstore.tables import Tables
from kpstore.transaction import Transaction
from kpstore.view import View

MAP_SIZE = 1 << 40  # address space only; resizing later would break open readers
COPY_ROWS = 20_000
_DAMAGE = (lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.InvalidError, msgspec.DecodeError)


def _failure(path: Path, creating: bool, error: Exception) -> StoreError:
    return (
        WriteFailed(f"Cannot create {path}. Is the disk full? ({error})") if creating else damaged(path.parent, error)
    )


class _Database:
    def __init__(self, path: Path, create: bool = False, durable: bool = True) -> None:
        self.path, file = path, path / "data.mdb"
        if not create and not (file.is_file() and file.stat().st_size):  # LMDB would start an empty one
            raise damaged(path.parent, "data.mdb is missing or empty")
        try:
            self.env = lmdb.open(str(path), MAP_SIZE, max_dbs=32, max_readers=512, sync=durable, create=False)
        except lmdb.Error as error:
            raise _failure(path, create, error) from error
        try:
            # Reading past the end of a cut file kills the process. A sound file can lack unused last pages.
            expected = (self.env.info()["last_pgno"] + 1) * self.env.stat()["psize"]
            if file.stat().st_size < expected and lmdb.verify.verify(str(path)):
                raise lmdb.CorruptedError("data.mdb is cut short")
            self.tables = Tables(*(self.env.open_db(name.encode()) for name in Tables._fields))
        except (lmdb.Error, lmdb.verify.VerifyError) as error:
            self.env.close()
            raise _failure(path, create, error) from error


class Store:
    def __init__(
        self, data: Path, writer: str, find_spans: SpanFinder, create: bool = False, trains: bool = False
    ) -> None:
        """A writer that `trains` makes one KP of all of an entity's facts, where any other drafts each fact apart."""
        self.writer, self._find_spans, self.trains = writer, find_spans, trains
        self._database = _Database(data, create)

    @property
    def data(self) -> Path:
        return self._database.path

    @property
    def size(self) -> int:
        env = self._database.env
        return int((env.info()["last_pgno"] + 1) * env.stat()["psize"])

    def close(self) -> None:
        self._database.env.close()

    def prepare_move(self, data: Path) -> Callable[[], None]:
        """Opens other data. -> the step that moves to it, which cannot fail

        Snapshots that are open then stay on the old data, which closes after the last of them.
        """
        database = _Database(data)

        def move() -> None:
            self._database = database

        return move

    @contextmanager
    def read(self) -> Iterator[View]:
        """Keep it short: an open snapshot stops pages from being reused."""
        database = self._database
        try:
            with database.env.begin() as txn:
                yield View(txn, database.tables)
        except _DAMAGE as error:
            raise damaged(self.data.parent, error) from error

    @contextmanager
    def _writing(self) -> Iterator[Transaction]:
        database = self._database
        try:
            with database.env.begin(write=True) as txn:
                yield Transaction(View(txn, database.tables), self.writer, self._find_spans, self.trains)
        except _DAMAGE as error:
            raise damaged(self.data.parent, error) from error
        except lmdb.Error as error:
            raise WriteFailed(f"The store cannot be written, and is unchanged. Is the disk full? ({error})") from error

    def apply(self, changes: Sequence[Change], drafts: Drafts, position: LogPosition | None = None) -> list[Applied]:
        """Commits all of the changes, durably, or none. In a cluster, `position` is committed with them.

        Raises `Undrafted` if they need slots that `drafts` lacks. Drafting thus happens outside the
        transaction, and versions and names are checked again when the change comes back.
        """
        with self._writing() as transaction:
            return transaction.run(changes, drafts, position)

    def rehearse(self, changes: Sequence[Change], drafts: Drafts) -> None:
        """Raises what `apply` would, and changes nothing."""
        with self._writing() as transaction:
            transaction.run(changes, drafts, None)
            transaction.txn.abort()

    def copy(self, target: Path) -> None:
        """A compact, consistent copy with no byte of anything deleted, and no record of which entities were.

        It goes row by row: LMDB's own copy keeps deleted keys in its branch pages.
        """
        try:
            target.mkdir()
            copy = _Database(target, create=True, durable=False)
            with closing(copy.env), self.read() as view:
                for name, table in zip(Tables._fields, copy.tables, strict=True):
                    rows = _rows_to_copy(view, name)
                    while chunk := list(islice(rows, COPY_ROWS)):
                        with copy.env.begin(write=True) as txn:
                            txn.cursor(table).putmulti(chunk, append=True)
                copy.env.sync(True)
        except (lmdb.Error, OSError) as error:
            raise WriteFailed(f"Cannot copy the store to {target}. Is the disk full? ({error})") from error


def _rows_to_copy(view: View, name: str) -> Iterator[tuple[bytes, bytes]]:
    rows: Iterator[tuple[bytes, bytes]] = iter(view.txn.cursor(getattr(view.tables, name)))
    if name in ("changes", "touched"):
        entity_at = 8 if name == "changes" else 0
        return (row for row in rows if view.txn.get(row[0][entity_at:], db=view.tables.entities))
    return (row for row in rows if row[0] != tables.HOLDS_ERASED) if name == "meta" else rows
