"""What every request passes: its id, the access check, the bounded queue, the metrics and the log."""

import asyncio
import logging
import re
import secrets
import time
from functools import cache
from http import HTTPMethod

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.http.access import OPEN_PATHS, Access, only_reads
from service.http.problems import overloaded, problem
from service.logs import request_id
from service.memory import Memory

log = logging.getLogger("service.requests")
POSITION_SECONDS = 5.0
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_UNLOGGED = frozenset(["/healthz", "/readyz", "/metrics"])


class FrontDoor:
    def __init__(self, app: ASGIApp, access: Access, memory: Memory, max_queue: int) -> None:
        self.app, self.access, self.memory = app, access, memory
        # Reads and writes wait apart, so that slow writes cannot keep questions out.
        self._room = {True: max_queue, False: max_queue}
        self._count, self._time = cache(memory.metrics.requests.labels), cache(memory.metrics.seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        # Routes see the path still percent-encoded, so that an id may hold a slash.
        path = scope["path"] = scope["raw_path"].decode("latin-1")
        headers, started, status = dict(scope["headers"]), time.perf_counter(), 500
        given_id = headers.get(b"x-request-id", b"")
        own_id = given_id if _REQUEST_ID.fullmatch(given_id) else secrets.token_hex(8).encode()
        request_id.set(own_id.decode())

        async def watched(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, timing = message["status"], b"total;dur=%.2f" % (1000 * (time.perf_counter() - started))
                message["headers"] = [*message["headers"], (b"x-request-id", own_id), (b"server-timing", timing)]
            await send(message)

        try:
            refusal = self.access.refusal(scope["method"], path, headers)
            if refusal or path in OPEN_PATHS:
                await (refusal or self.app)(scope, receive, watched)
            else:
                await self._admit(scope, receive, watched, headers.get(b"x-min-position"))
        finally:
            self._record(scope, status, time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive, send: Send, position: bytes | None) -> None:
        """Refuses before the body is parsed, which keeps a refusal cheap."""
        reads = only_reads(scope["method"], scope["path"])
        if not self._room[reads]:
            await overloaded()(scope, receive, send)
            return
        self._room[reads] -= 1
        try:
            await (await self._too_early(position) or self.app)(scope, receive, send)
        finally:
            self._room[reads] += 1

    async def _too_early(self, position: bytes | None) -> Response | None:
        if not self.memory.is_ready:
            return problem(503, "This server has not caught up with its cluster yet.", headers={"Retry-After": "1"})
        if position is None:
            return None
        if not (position.isdigit() and len(position) < 20):
            return problem(422, "X-Min-Position: give the `X-Position` of an earlier write.")
        deadline = time.monotonic() + POSITION_SECONDS
        while self.memory.position < int(position):
            if time.monotonic() > deadline:
                return problem(503, "X-Min-Position: this server has not come that far.", headers={"Retry-After": "1"})
            await asyncio.sleep(0.003)
        return None

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._count(method, route, status).inc()
        self._time(method, route).observe(seconds)
        if route not in _UNLOGGED and log.isEnabledFor(logging.INFO):
            fields = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 2)}
            log.info("request", extra={"fields": fields})
