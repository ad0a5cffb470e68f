"""Creates stores, and moves them to other packs."""

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from kpstore.changes import Redraft
from kpstore.errors import StoreError
from kpstore.folder import FORMAT, Folder, Manifest, damaged, flush, is_store, read_manifest
from kpstore.store import Store
from kpstore.tables import key
from kpstore.view import View
from kpstore.write_queue import commit, redrafts_pending
from models.engines import Engine, open_engine
from models.errors import PackError
from models.pack import DEFAULT_PACK, Pack
from models.reader import Reader
from models.spans import salient_spans
from service.drafting import Drafter, open_drafter
from service.settings import Settings

UPGRADE_ROWS = 512


def engine_for(pack: Pack, settings: Settings) -> Engine:
    return open_engine(pack, settings.device, settings.cache, settings.threads)


def _store_of(data: Path, pack: Pack, create: bool = False) -> Store:
    return Store(data, pack.writer_id, salient_spans, create, pack.trains)


def require_store(path: Path) -> None:
    if not is_store(path):
        raise StoreError(f"There is no store at {path}. `kpserve import` or `kpserve serve` creates one.")


def pack_of(path: Path) -> Pack:
    manifest = read_manifest(path)
    pack = Pack.load(path / manifest.pack)
    if pack.writer_id != manifest.writer:
        raise damaged(path, "its copy of the pack has another writer than its KPs")
    return pack


def pack_for(folder: Folder, name: str | None) -> Pack:
    """The pack to serve with: the store's own, or the one named if it can read the store's KPs."""
    if not is_store(folder.path):
        return Pack.load(name or DEFAULT_PACK)
    if name is None:
        return pack_of(folder.path)
    pack, writer = Pack.load(name), read_manifest(folder.path).writer
    if pack.writer_id != writer:
        raise PackError(
            f"The pack {name} has another writer ({pack.writer_id}) than the KPs in {folder.path} ({writer}), so it "
            "cannot read them. Leave --pack out, or run `kpserve upgrade` to redraft the store."
        )
    return pack


def open_store(folder: Folder, pack: Pack) -> Store:
    """Creates the store if there is none."""
    if not is_store(folder.path):
        first = folder.begin_creation()
        _store_of(first, pack, create=True).close()
        folder.switch(Manifest(FORMAT, pack.writer_id, first.name, folder.adopt_pack(pack.path, pack.id)))
    return _store_of(folder.path / read_manifest(folder.path).data, pack)


def upgrade(settings: Settings, progress: Callable[[int, int], None] = lambda done, total: None) -> Pack:
    """Redrafts a copy of the store and switches to it. Interrupted, it changes nothing, and later resumes."""
    require_store(settings.store)
    pack, folder = Pack.load(settings.pack or DEFAULT_PACK), Folder(settings.store)
    try:
        current, engine = read_manifest(folder.path), engine_for(pack, settings)
        data = current.data
        if pack.writer_id != current.writer:
            data = _copy_for(folder.path, current, pack)
            drafter = open_drafter(pack, settings, Reader(engine, pack))
            try:
                _redraft(folder.path / data, pack, drafter, progress)
            finally:
                drafter.forget()
        folder.switch(Manifest(FORMAT, pack.writer_id, data, folder.adopt_pack(pack.path, pack.id)))
        return pack
    finally:
        folder.release()


def _refuse_uploads(view: View) -> None:
    if uploaded := [header.id for header in view.headers() if view.has_upload(key(header.id))]:
        raise StoreError(
            f"{len(uploaded):,} entities have uploaded vectors, which another writer cannot read "
            f"({', '.join(map(repr, uploaded[:5]))}). Save them with `kpserve export`, and remove them with "
            "DELETE /kp/{qid}/vectors. Nothing was changed."
        )


def _copy_for(path: Path, current: Manifest, pack: Pack) -> str:
    with closing(Store(path / current.data, current.writer, salient_spans)) as store:
        with store.read() as view:
            _refuse_uploads(view)
            name = f"data-{pack.writer_id}-{view.sequence}"  # a write since an interruption starts it afresh
        if not (path / name).exists():
            for stale in set(path.glob("data-*")) - {store.data}:
                shutil.rmtree(stale)
            partial = path / f"{name}-partial"
            store.copy(partial)
            with closing(_store_of(partial, pack)) as copy:
                copy.apply([Redraft(0, everything=True)], {})
            flush(partial)
            partial.rename(path / name)
    return name


def _redraft(data: Path, pack: Pack, drafter: Drafter, progress: Callable[[int, int], None]) -> None:
    with closing(_store_of(data, pack)) as store:
        with store.read() as view:
            total = sum(map(view.count, [view.tables.facts, view.tables.entities, view.tables.sentences]))
        done = 0
        while redrafts_pending(store):
            commit(store.apply, [Redraft(UPGRADE_ROWS)], drafter)
            done = min(total, done + UPGRADE_ROWS)
            progress(done, total)
