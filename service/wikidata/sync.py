"""Keeps the entities that a store holds as Wikidata has them."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Protocol

import msgspec

from kpstore.errors import Unavailable
from kpstore.importing import ImportFile, ImportReport
from service.errors import CommandError, Unreachable
from service.settings import Settings
from service.wikidata.api import DESCRIBED, WHOLE, Entity, WikidataApi
from service.wikidata.fetching import MAX_HELD_IDS, Held, fetched_file, is_wikidata_id
from service.wikidata.stream import DELETED, RESTORED, ChangeStream, Event, Position

log = logging.getLogger(__name__)
HISTORY = timedelta(days=7)  # of the stream
REPLICA_WAITS = (0.2, 1, 5)  # an event can be ahead of the server that the API reads from
LONGEST_LAG = timedelta(minutes=10)  # a revision that has not shown by then was withdrawn
RETRY_SECONDS = 2


class Target(Protocol):
    """A store, open here or behind a server."""

    def held(self, ids: list[str]) -> Mapping[str, Held]: ...

    def pages(self) -> Iterator[list[str]]:
        """The ids of all its entities."""

    def apply(self, file: ImportFile) -> ImportReport: ...


def _now(less: timedelta = timedelta()) -> Position:
    return Position((datetime.now(UTC) - less).strftime("%Y-%m-%dT%H:%M:%SZ"))


def _is_behind(entity: str, got: Entity, revision: int) -> bool:
    if revision in (DELETED, RESTORED):
        return ("missing" in got) != (revision == DELETED)
    return bool(got.get("id") == entity and got.get("lastrevid", revision) < revision)


class Sync:
    def __init__(self, settings: Settings, target: Target, position_file: Path, stop: threading.Event) -> None:
        self._settings, self._target, self._file, self._stop = settings, target, position_file, stop
        self._api = WikidataApi(settings)

    def run(self) -> None:
        """Until `stop` is set. A position is saved only once all changes before it are applied."""
        with closing(self._api):
            start = self._start()
            log.info("Following Wikidata from %s.", start.time)
            for batch in ChangeStream(self._settings, start, self._stop).batches():
                if self._insist(partial(self._follow, batch)):
                    self._save(batch[-1].position)

    def _follow(self, batch: list[Event]) -> None:
        revisions, recently = dict[str, int](), _now(less=LONGEST_LAG).time
        for position, entity, revision in batch:
            if entity:
                awaited = revision if position.time >= recently else 0
                revisions[entity] = awaited if awaited < 0 else max(awaited, revisions.get(entity, 0))
        self._refresh(revisions)

    def _refresh_all(self) -> None:
        for ids in self._target.pages():
            if not self._insist(partial(self._refresh, dict.fromkeys(filter(is_wikidata_id, ids), 0))):
                return

    def _start(self) -> Position:
        try:
            start = msgspec.json.decode(self._file.read_bytes(), type=Position) if self._file.exists() else _now()
            if since := self._settings.since:
                start = Position(since.replace(tzinfo=since.tzinfo or UTC).astimezone(UTC).isoformat())
            age = datetime.now(UTC) - datetime.fromisoformat(start.time)
        except (ValueError, TypeError) as error:
            raise CommandError(f"{self._file} is damaged ({error}). Remove it, and give --since.") from error
        if age > HISTORY:
            log.info("The stream does not reach back to %s, so every entity is fetched again.", start.time)
            start = _now()
            self._insist(self._refresh_all)
        if not self._stop.is_set():
            self._save(start)
        return start

    def _save(self, position: Position) -> None:
        scratch = self._file.with_name(self._file.name + ".partial")
        scratch.write_bytes(msgspec.json.encode(position))
        scratch.replace(self._file)

    def _insist(self, action: Callable[[], None]) -> bool:
        while not self._stop.is_set():
            try:
                action()
                return True
            except (Unavailable, Unreachable) as error:
                log.warning("Trying again: %s", error)
                self._stop.wait(RETRY_SECONDS)
        return False

    def _held(self, ids: list[str]) -> dict[str, Held]:
        pages = (self._target.held(ids[at : at + MAX_HELD_IDS]) for at in range(0, len(ids), MAX_HELD_IDS))
        return {entity: held for page in pages for entity, held in page.items()}

    def _unnamed(self, ids: list[str]) -> list[str]:
        held = self._held(ids)
        return [entity for entity in ids if held.get(entity, "links") == "links"]

    def _current(self, revisions: Mapping[str, int], parts: str) -> Iterator[tuple[str, Entity]]:
        entities = dict(self._api.entities(revisions, parts))

        def behind() -> list[str]:
            return [entity for entity, got in entities.items() if _is_behind(entity, got, revisions.get(entity, 0))]

        for wait in REPLICA_WAITS:
            if late := behind():
                self._stop.wait(wait)
                entities.update(self._api.entities(late, parts))
        # A deletion that does not show by now was undone: `maxlag` allows no longer delay.
        if late := [entity for entity in behind() if revisions[entity] > 0]:
            raise Unavailable(f"Wikidata's API does not have the latest revision of {late[0]} yet.")
        yield from entities.items()

    def _refresh(self, revisions: Mapping[str, int]) -> None:
        """An entity of which the store has only names gets only names, or the store would grow without end."""
        if not (held := {entity: how for entity, how in self._held(list(revisions)).items() if how != "own"}):
            return
        whole = {entity: revisions[entity] for entity in held if held[entity] == "facts"}
        names = {entity: revisions[entity] for entity in held if entity not in whole}
        entities = [*self._current(whole, WHOLE), *self._current(names, DESCRIBED)]
        with fetched_file(self._api, entities, self._settings.identifiers, self._unnamed) as (file, _):
            report = self._target.apply(file)
        for message in [*report.notices, *(row.message for row in report.bad_rows)]:
            log.warning("%s", message)
        if report.changed.any():
            log.info("%s", report.changed.summary())
