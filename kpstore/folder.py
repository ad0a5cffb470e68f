"""A store's folder: who owns it, and which data and pack inside it are current."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from kpstore.errors import StoreError

FORMAT = 1
_MANIFEST, _PARTIAL, _LOCK = "store.json", "store.partial", "owner.lock"
KEY_FILE, ADDRESS_FILE = "api.key", "server.url"
_GENERATIONS = ("data-", "pack-")


class Format(msgspec.Struct):
    format: int


class Manifest(Format):
    writer: str  # what drafted the slots
    data: str  # subfolder
    pack: str  # subfolder


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def flush(path: Path) -> None:
    """Makes a file, or a folder and the files in it, durable."""
    for item in [*filter(Path.is_file, path.iterdir() if path.is_dir() else ()), path]:
        _sync(item)


def is_store(path: Path) -> bool:
    return (path / _MANIFEST).exists()


def is_in_use(path: Path) -> bool:
    try:
        with FileLock(path / _LOCK, blocking=False):
            return False
    except Timeout:
        return True


def read_manifest(path: Path) -> Manifest:
    try:
        text = (path / _MANIFEST).read_bytes()
        if (found := msgspec.json.decode(text, type=Format).format) != FORMAT:
            raise StoreError(f"The store {path} has format {found}, and this kpserve reads format {FORMAT}.")
        return msgspec.json.decode(text, type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise damaged(path, f"{_MANIFEST}: {error}") from error


def damaged(path: Path, cause: object) -> StoreError:
    return StoreError(f"The store {path} is damaged ({cause}). Restore it from a backup, or import into a new one.")


class Folder:
    """Holds the store's lock from construction until `release`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not is_store(path):
                self._refuse_other_files()
            self._lock = FileLock(path / _LOCK, blocking=False, thread_local=False)
            self._lock.acquire()
            (path / ADDRESS_FILE).unlink(missing_ok=True)  # another store's server may be there by now
        except Timeout:
            raise StoreError(
                f"Another process is using the store {path}. Stop it, or talk to that server with --url."
            ) from None
        except OSError as error:
            raise StoreError(f"Cannot use {path} as a store: {error.strerror}.") from error

    def _refuse_other_files(self) -> None:
        for item in self.path.iterdir():
            # A creation that was cut short leaves its marker; without one, the data is someone's.
            if item.name.startswith("data-") and not (self.path / _PARTIAL).exists():
                raise damaged(self.path, f"{_MANIFEST} is missing")
            if item.name not in (_LOCK, "lost+found", _PARTIAL) and not item.name.startswith(_GENERATIONS):
                raise StoreError(f"{self.path} holds other files ({item.name}) and no store. Choose an empty folder.")

    def release(self) -> None:
        self._lock.release()

    def begin_creation(self) -> Path:
        """-> an empty subfolder for the first data"""
        (self.path / _PARTIAL).touch()
        shutil.rmtree(self.path / "data-0", ignore_errors=True)
        (self.path / "data-0").mkdir()
        return self.path / "data-0"

    def adopt_pack(self, pack: Path, pack_id: str) -> str:
        """Copies a pack in, beside the current one. -> its subfolder"""
        name = f"pack-{pack_id}"
        if not (is_store(self.path) and read_manifest(self.path).pack == name):
            shutil.rmtree(self.path / name, ignore_errors=True)
            (self.path / name).mkdir()
            for file in filter(Path.is_file, pack.iterdir()):
                shutil.copyfile(file, self.path / name / file.name)
            flush(self.path / name)
        return name

    def switch(self, manifest: Manifest, follow: Callable[[], None] = lambda: None) -> None:
        """The one atomic step of creating or upgrading a store. `follow` runs before anything else can fail."""
        partial = self.path / _PARTIAL
        partial.write_bytes(msgspec.json.encode(manifest))
        _sync(partial)
        _sync(self.path)
        partial.replace(self.path / _MANIFEST)
        follow()
        _sync(self.path)
        self.sweep()

    def sweep(self, spare: str = "") -> None:
        """Removes data and packs that are not current, but for those whose name ends in `spare`."""
        manifest = read_manifest(self.path)
        for item in self.path.iterdir():
            is_current = item.name in (manifest.data, manifest.pack)
            if item.name.startswith(_GENERATIONS) and not is_current and not (spare and item.name.endswith(spare)):
                shutil.rmtree(item)
