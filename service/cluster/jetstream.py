"""The log and its snapshots in NATS JetStream, behind blocking calls."""

import asyncio
import logging
import secrets
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError, NotFoundError
from nats.js.object_store import ObjectStore

from kpstore.errors import Unavailable

log = logging.getLogger(__name__)
STREAM, SUBJECT, NEWS, BUCKET = "KPSERVE", "kpserve.log", "kpserve.news", "KPSERVE_SNAPSHOTS"
REQUEST_SECONDS = 1.0
_HEADER_ROOM = 1024
_WRONG_LAST_SEQUENCE = 10071
Result = TypeVar("Result")


class LogState(NamedTuple):
    id: str
    owner: str  # the writer and entry format of the servers that use it
    first: int
    last: int
    bytes: int


class JetStreamLog:
    """Entries are fetched by number from the stream's leader, so there is no consumer to lose in a failover."""

    def __init__(self, urls: str, replicas: int) -> None:
        self.news = threading.Event()  # set when any server has appended
        self._urls, self._replicas = [url.strip() for url in urls.split(",")], replicas
        self._client, self._loop = Client(), asyncio.new_event_loop()
        self._stream = self._client.jetstream(timeout=REQUEST_SECONDS)
        self._thread = threading.Thread(target=self._loop.run_forever, name="nats", daemon=True)
        self._thread.start()
        self._connecting = asyncio.run_coroutine_threadsafe(self._connect(), self._loop)

    async def _connect(self) -> None:
        async def on_news(_: object) -> None:
            self.news.set()

        async def on_error(error: Exception) -> None:
            log.debug("NATS: %s", error)

        await self._client.connect(
            self._urls, error_cb=on_error, max_reconnect_attempts=-1, reconnect_time_wait=1, ping_interval=2
        )
        await self._client.subscribe(NEWS, cb=on_news)
        self.news.set()

    @property
    def connected(self) -> bool:
        return self._client.is_connected

    @property
    def largest_entry(self) -> int:
        return self._client.max_payload - _HEADER_ROOM

    def _call(self, work: Coroutine[Any, Any, Result]) -> Result:
        if not self.connected:
            work.close()
            cause = self._connecting.exception() if self._connecting.done() else None
            raise Unavailable(f"NATS cannot be reached ({cause or self._client.last_error or 'no connection'}).")
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except (nats.errors.Error, TimeoutError) as error:
            raise Unavailable(f"NATS JetStream does not answer ({error}).") from error

    def close(self) -> None:
        self._connecting.cancel()
        with suppress(Unavailable):
            self._call(self._client.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def state(self, owner: str) -> LogState:
        """Creates the log, for `owner`, if there is none."""

        async def fetch() -> api.StreamInfo:
            try:
                return await self._stream.stream_info(STREAM)
            except NotFoundError:
                description = f"{secrets.token_hex(8)} {owner}"
                return await self._stream.add_stream(
                    name=STREAM, subjects=[SUBJECT], description=description, num_replicas=self._replicas
                )

        info = self._call(fetch())
        log_id, _, found_owner = (info.config.description or "").partition(" ")
        return LogState(log_id, found_owner, info.state.first_seq, info.state.last_seq, info.state.bytes)

    def append(self, entry_id: str, data: bytes, as_first: bool = False) -> bool:
        """Safe to repeat with the same id. False if `as_first` came too late."""

        async def publish() -> bool:
            headers = {api.Header.MSG_ID.value: entry_id}
            if as_first:
                headers[api.Header.EXPECTED_LAST_SEQUENCE.value] = "0"
            try:
                await self._stream.publish(SUBJECT, data, stream=STREAM, headers=headers)
            except APIError as error:
                if error.err_code == _WRONG_LAST_SEQUENCE:
                    return False
                raise
            await self._client.publish(NEWS)
            return True

        return self._call(publish())

    def read(self, number: int) -> bytes | None:
        """None if the entry is not written yet, or was trimmed."""

        async def fetch() -> bytes | None:
            with suppress(NotFoundError):
                return (await self._stream.get_msg(STREAM, number)).data
            return None

        return self._call(fetch())

    async def _snapshots(self, log_id: str) -> tuple[ObjectStore, dict[str, int]]:
        """-> the bucket, and each snapshot's position; -1 for those of an earlier log"""
        bucket = await self._stream.create_object_store(BUCKET, replicas=self._replicas)
        names = []
        with suppress(NotFoundError):
            names = [item.name for item in await bucket.list(ignore_deletes=True)]
        return bucket, {name: int(name.split("-")[1]) if name.startswith(log_id) else -1 for name in names}

    def save_snapshot(self, log_id: str, position: int, file: Any) -> None:
        """Then trims the entries and the snapshots that it replaces."""

        async def save() -> None:
            bucket, earlier = await self._snapshots(log_id)
            await bucket.put(f"{log_id}-{position}-{secrets.token_hex(4)}", file)
            await self._stream.purge_stream(STREAM, seq=position + 1)
            for name in (name for name, at in earlier.items() if at < position):
                with suppress(NotFoundError):
                    await bucket.delete(name)

        self._call(save())

    def load_snapshot(self, log_id: str, beyond: int, file: Any) -> bool:
        """The latest one, if it has come further than `beyond`."""

        async def load() -> bool:
            bucket, positions = await self._snapshots(log_id)
            if max(positions.values(), default=0) <= beyond:
                return False
            name = max(positions, key=positions.__getitem__)
            # The client would wait for ever for one that is deleted meanwhile.
            await asyncio.wait_for(bucket.get(name, file), 30 + ((await bucket.get_info(name)).size or 0) / 2e6)
            return True

        return self._call(load())
