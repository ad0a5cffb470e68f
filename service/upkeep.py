"""Backs a store up, and replaces its data while it serves."""

import secrets
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from msgspec.structs import replace

from kpstore.errors import StoreError, WriteFailed
from kpstore.folder import Folder, flush, read_manifest
from kpstore.store import Store
from service.kp_space import KpSpace


def unpack(archive: IO[bytes], target: Path) -> None:
    try:
        with tarfile.open(fileobj=archive) as tar:
            tar.extractall(target, filter="data")
    except tarfile.TarError as error:
        raise StoreError(f"The backup arrived damaged: {error}.") from error


class Upkeep:
    def __init__(self, folder: Folder, store: Store, space: KpSpace) -> None:
        self._folder, self._store, self._space = folder, store, space

    def back_up(self, target: Path) -> None:
        """Fills a new folder with a store of its own. Writes go on meanwhile; keys and indexes stay behind."""
        manifest, backup = read_manifest(self._folder.path), Folder(target)
        try:
            self._store.copy(target / "data-0")
            shutil.copytree(self._folder.path / manifest.pack, target / manifest.pack)
            flush(target / manifest.pack)
            backup.switch(replace(manifest, data="data-0"))
        finally:
            backup.release()

    def archive(self, file: IO[bytes]) -> int:
        """Writes a backup as a tar file. -> a position in the log that it has reached"""
        with self._store.read() as view:
            position = view.log_position
        try:
            with TemporaryDirectory() as scratch:
                self.back_up(Path(scratch))
                with tarfile.open(fileobj=file, mode="w") as tar:
                    tar.add(scratch, ".")
            file.seek(0)
        except OSError as error:
            raise WriteFailed(f"Cannot make a backup in the temporary folder: {error.strerror}.") from error
        return position.entry if position else 0

    def compact_if_erased(self) -> None:
        """From the writing thread."""
        with self._store.read() as view:
            if not view.holds_erased:
                return
        try:
            self._replace_data(self._store.copy, self._space.compact)
        except (WriteFailed, OSError) as error:
            raise WriteFailed(
                "The erased entity is gone from answers, but its bytes stay until an erase or a restart can rewrite "
                f"the store. {error}"
            ) from error

    def restore(self, archive: IO[bytes]) -> None:
        """From the writing thread."""

        def fill(data: Path) -> None:
            with TemporaryDirectory(dir=self._folder.path, prefix="data-") as scratch:
                unpack(archive, Path(scratch))
                (Path(scratch) / read_manifest(Path(scratch)).data).rename(data)
            flush(data)

        self._replace_data(fill, self._space.reopen)

    def _replace_data(self, fill: Callable[[Path], None], move_index: Callable[[], None]) -> None:
        data = self._folder.path / f"data-{secrets.token_hex(4)}"
        try:
            fill(data)
            move = self._store.prepare_move(data)
        except BaseException:
            shutil.rmtree(data, ignore_errors=True)
            raise
        try:
            self._folder.switch(replace(read_manifest(self._folder.path), data=data.name), move)
        finally:
            if self._store.data == data:
                move_index()
