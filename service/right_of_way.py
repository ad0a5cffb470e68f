"""Lets questions go before an import, which would otherwise take the cores and the interpreter from them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

RECENT_SECONDS = 2.0
PATIENCE = 4  # under steady questions, bulk work waits this many times as long as it has just worked
LONGEST_WAIT = 0.1


class RightOfWay:
    def __init__(self) -> None:
        self._questions, self._last_question = 0, -RECENT_SECONDS
        self._clear, self._resumed = threading.Event(), threading.local()
        self._clear.set()

    @contextmanager
    def question(self) -> Iterator[None]:
        """From the event loop."""
        self._questions += 1
        self._clear.clear()
        try:
            yield
        finally:
            self._questions, self._last_question = self._questions - 1, time.monotonic()
            if not self._questions:
                self._clear.set()

    @property
    def is_contended(self) -> bool:
        return bool(self._questions) or time.monotonic() - self._last_question < RECENT_SECONDS

    def give_way(self) -> None:
        """Between small steps of bulk work."""
        if self._questions:
            worked = time.monotonic() - getattr(self._resumed, "at", 0.0)
            self._clear.wait(min(LONGEST_WAIT, PATIENCE * worked))
        self._resumed.at = time.monotonic()
