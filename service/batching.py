"""Lets concurrent questions share the model's passes, without ever making one wait for company."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Generic, TypeVar

from service.right_of_way import RightOfWay

Request = TypeVar("Request")
Reply = TypeVar("Reply")
MAX_BATCH = 64


class Overloaded(Exception):
    """Too many requests are waiting, or this one has waited too long."""


def _deliver(futures: Sequence[asyncio.Future[Reply]], results: Sequence[Reply | Exception]) -> None:
    for future, result in zip(futures, results, strict=True):
        if future.done():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)


class Batcher(Generic[Request, Reply]):
    """One thread takes whatever has arrived while it worked on the last batch."""

    def __init__(
        self,
        run: Callable[[list[Request]], Sequence[Reply | Exception]],
        deadline: float,
        on_wait: Callable[[float], None],
        right_of_way: RightOfWay | None = None,
    ) -> None:
        self._run, self._deadline, self._on_wait = run, deadline, on_wait
        self._right_of_way = right_of_way or RightOfWay()
        self._queue: SimpleQueue[tuple[Request, asyncio.Future[Reply], float] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="questions", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return self._queue.qsize()

    async def submit(self, request: Request) -> Reply:
        future: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        with self._right_of_way.question():
            self._queue.put((request, future, time.monotonic()))
            return await future

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        while True:
            taken = [self._queue.get()]
            while len(taken) < MAX_BATCH and not self._queue.empty():
                taken.append(self._queue.get())
            now, requests, futures = time.monotonic(), [], []
            for request, future, arrived in filter(None, taken):
                self._on_wait(now - arrived)
                if now - arrived > self._deadline:
                    future.get_loop().call_soon_threadsafe(_deliver, [future], [Overloaded()])
                else:
                    requests.append(request)
                    futures.append(future)
            if requests:
                futures[0].get_loop().call_soon_threadsafe(_deliver, futures, self._results(requests))
            if None in taken:
                return

    def _results(self, requests: list[Request]) -> Sequence[Reply | Exception]:
        try:
            return self._run(requests)
        except Exception as error:
            # One request's failure must not be its neighbours'.
            return [error] if len(requests) == 1 else [self._results([request])[0] for request in requests]
