"""Reads Wikimedia's stream of recent changes, and connects again wherever it breaks off."""

import logging
import threading
from collections.abc import Iterator
from queue import Empty, Full, Queue
from typing import NamedTuple

import httpx
import msgspec
from httpx_sse import connect_sse

from kpstore.errors import Unavailable
from service.settings import Settings
from service.wikidata.api import is_passing, retry_after, user_agent
from service.wikidata.fetching import MAX_HELD_IDS, is_wikidata_id

log = logging.getLogger(__name__)
SILENCE_SECONDS = 60  # Wikimedia's wikis change many times a second, so a silent connection is a dead one
LONGEST_BACKOFF = 60
DELETED, RESTORED = -1, -2  # in place of a revision, which these changes lack
_LOGGED = {"delete": DELETED, "restore": RESTORED}
_NAMESPACES = (0, 120)  # items and properties


class Position(msgspec.Struct):
    time: str  # ISO 8601
    event: str | None = None


class Event(NamedTuple):
    position: Position
    entity: str | None = None  # None where the change is none of Wikidata's entities
    revision: int = 0


class _Meta(msgspec.Struct):
    domain: str = ""
    dt: str = ""


class _Change(msgspec.Struct):
    meta: _Meta = msgspec.field(default_factory=_Meta)
    wiki: str = ""
    namespace: int | None = None
    title: str = ""
    log_action: str | None = None
    revision: dict[str, int | None] = {}


def _event(data: str, event_id: str, before: Position) -> Event:
    try:
        change = msgspec.json.decode(data, type=_Change)
    except msgspec.DecodeError:
        change = _Change()
    position, entity = (
        Position(change.meta.dt or before.time, event_id or before.event),
        change.title.removeprefix("Property:"),
    )
    is_real = change.wiki == "wikidatawiki" and change.meta.domain != "canary" and change.namespace in _NAMESPACES
    return (
        Event(position, entity, change.revision.get("new") or _LOGGED.get(change.log_action or "", 0))
        if is_real and is_wikidata_id(entity)
        else Event(position)
    )


class ChangeStream:
    """A thread reads ahead, so that the changes which come during one fetch share the next."""

    def __init__(self, settings: Settings, start: Position, stop: threading.Event) -> None:
        self._settings, self._position, self._stop = settings, start, stop
        self._events: Queue[Event] = Queue(10 * MAX_HELD_IDS)
        self._failure: Exception | None = None
        threading.Thread(target=self._follow, name="stream", daemon=True).start()

    def batches(self) -> Iterator[list[Event]]:
        while not self._stop.is_set():
            try:
                batch = [self._events.get(timeout=0.2)]
            except Empty:
                if self._failure:
                    raise Unavailable(f"Cannot follow {self._settings.wikidata_stream}: {self._failure}") from None
                continue
            yield batch + [self._events.get() for _ in range(self._events.qsize())]

    def _follow(self) -> None:
        backoff = 0.1
        with httpx.Client(headers=user_agent(self._settings), timeout=SILENCE_SECONDS) as http:
            while not self._stop.is_set():
                before, wait = self._position, 0.0
                try:
                    wait = self._listen(http)
                except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError) as error:
                    log.info("The stream broke off, and will be resumed: %s", error)
                except Exception as error:
                    self._failure = error
                    return
                backoff = 0.1 if self._position != before else min(2 * backoff, LONGEST_BACKOFF)
                self._stop.wait(max(wait, backoff))

    def _listen(self, http: httpx.Client) -> float:
        """-> how long the server wants us to wait"""
        event = self._position.event
        start = {"headers": {"Last-Event-ID": event}} if event else {"params": {"since": self._position.time}}
        with connect_sse(http, "GET", self._settings.wikidata_stream, **start) as source:
            if is_passing(source.response):
                return retry_after(source.response)
            source.response.raise_for_status()
            for message in source.iter_sse():
                found = _event(message.data, message.id, self._position)
                if not self._offer(found):
                    break
                self._position = found.position
        return 0

    def _offer(self, event: Event) -> bool:
        while not self._stop.is_set():
            try:
                self._events.put(event, timeout=0.2)
                return True
            except Full:
                continue
        return False
