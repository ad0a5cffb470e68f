"""The database of one store: snapshots to read, and one way to write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import lmdb
import lmdb.verify
import msgspec

from kpstore.changes import Applied, Change, Drafts, SpanFinder
from kpstore.errors import WriteFailed
from kpstore.folder import damaged
from kpstore.tables import Tables
from kpstore.transaction import Transaction
from kpstore.view import View

MAP_SIZE = 1 << 40  # address space only; resizing later would break open readers
_DAMAGE = (lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.InvalidError, msgspec.DecodeError)


class Store:
    def __init__(self, data: Path, writer: str, find_spans: SpanFinder, create: bool = False) -> None:
        self.data, self.writer, self._find_spans = data, writer, find_spans
        if not create and not ((data / "data.mdb").is_file() and self.size):  # LMDB would start an empty one
            raise damaged(data.parent, "data.mdb is missing or empty")
        try:
            self._env = lmdb.open(str(data), MAP_SIZE, max_dbs=32, max_readers=512, readahead=False, create=False)
        except lmdb.Error as error:
            raise damaged(data.parent, error) from error
        try:
            self._check_length()
            self._tables = Tables(*(self._env.open_db(name.encode()) for name in Tables._fields))
        except (lmdb.Error, lmdb.verify.VerifyError) as error:
            self._env.close()
            raise damaged(data.parent, error) from error

    def _check_length(self) -> None:
        # Reading past the end of a cut file kills the process. A sound file can lack unused last pages.
        expected = (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]
        if self.size < expected and lmdb.verify.verify(str(self.data)):
            raise lmdb.CorruptedError("data.mdb is cut short")

    @property
    def size(self) -> int:
        return (self.data / "data.mdb").stat().st_size

    def close(self) -> None:
        self._env.close()

    @contextmanager
    def read(self) -> Iterator[View]:
        """Keep it short: an open snapshot stops pages from being reused."""
        try:
            with self._env.begin() as txn:
                yield View(txn, self._tables)
        except _DAMAGE as error:
            raise damaged(self.data.parent, error) from error

    def apply(self, changes: Sequence[Change], drafts: Drafts) -> list[Applied]:
        """Commits all of the changes, durably, or none.

        Raises `Undrafted` if they need slots that `drafts` lacks. Drafting thus happens outside the
        transaction, and versions and names are checked again when the change comes back.
        """
        try:
            with self._env.begin(write=True) as txn:
                transaction = Transaction(View(txn, self._tables), self.writer, self._find_spans)
                applied = [transaction.apply(change) for change in changes]
                transaction.finish(drafts)
                return applied
        except _DAMAGE as error:
            raise damaged(self.data.parent, error) from error
        except lmdb.Error as error:
            raise WriteFailed(f"The store cannot be written, and is unchanged. Is the disk full? ({error})") from error

    def copy(self, target: Path) -> None:
        """A compact, consistent copy, without the bytes of anything deleted."""
        target.mkdir()
        try:
            self._env.copy(str(target), compact=True)
        except lmdb.Error as error:
            raise WriteFailed(f"Cannot copy the store to {target}. Is the disk full? ({error})") from error
