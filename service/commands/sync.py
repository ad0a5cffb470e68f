import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from hashlib import blake2b
from pathlib import Path
from typing import Any

from kpstore.folder import is_store
from kpstore.importing import ImportFile, ImportOptions, ImportReport
from service.client import call, upload, with_running_server
from service.errors import Unreachable
from service.schemas import MAX_PAGE
from service.settings import Settings
from service.wikidata.fetching import Held, held_of
from service.wikidata.sync import Sync, Target

POSITION_FILE = "sync.json"


class _Served:
    def __init__(self, settings: Settings) -> None:
        self._given = settings
        call(self._server(), "GET", "/info")

    def _server(self) -> Settings:
        """A server that restarts may take another port."""
        if not (settings := with_running_server(self._given)).url:
            raise Unreachable(f"No server is using {settings.store}.")
        return settings

    def held(self, ids: list[str]) -> Mapping[str, Held]:
        return dict(call(self._server(), "GET", "/wikidata/held", params={"ids": ids}))

    def pages(self) -> Iterator[list[str]]:
        query: dict[str, Any] = {"limit": MAX_PAGE, "cursor": ""}
        while query["cursor"] is not None:
            page = call(self._server(), "GET", "/kp", params=query)
            query["cursor"] = page.get("next_cursor")
            yield [entity["id"] for entity in page["entities"]]

    def apply(self, file: ImportFile) -> ImportReport:
        options = ImportOptions(identifiers=self._given.identifiers)
        report = ImportReport.model_validate(upload(self._server(), [file], options, wait=True))
        if report.status == "failed":
            raise Unreachable(report.error)
        return report


class _Opened:
    def __init__(self, settings: Settings, opened: ExitStack) -> None:
        from service.memory import Memory
        from service.stores import require_store

        require_store(settings.store)
        self._memory, self._identifiers = opened.enter_context(Memory(settings)), settings.identifiers

    def held(self, ids: list[str]) -> Mapping[str, Held]:
        with self._memory.store.read() as view:
            return held_of(view, ids)

    def pages(self) -> Iterator[list[str]]:
        from service.catalogue import entity_page

        cursor: str | None = ""
        while cursor is not None:
            with self._memory.store.read() as view:
                page = entity_page(view, cursor, MAX_PAGE, None)
            cursor = page.next_cursor
            yield [entity.id for entity in page.entities]

    def apply(self, file: ImportFile) -> ImportReport:
        from service.importer import import_files

        report, options = ImportReport(), ImportOptions(identifiers=self._identifiers)
        import_files(self._memory, [file], report, options, finish_redrafts=False)
        return report


def _position_file(settings: Settings) -> Path:
    if settings.position or (not settings.url and is_store(settings.store)):
        return settings.position or settings.store / POSITION_FILE
    settings.cache.mkdir(parents=True, exist_ok=True)
    return settings.cache / f"sync-{blake2b(str(settings.url).encode(), digest_size=6).hexdigest()}.json"


def run(settings: Settings, _: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as opened:
        stop = threading.Event()
        opened.callback(stop.set)
        target: Target = _Served(settings) if with_running_server(settings).url else _Opened(settings, opened)
        Sync(settings, target, _position_file(settings), stop).run()
    return 0
