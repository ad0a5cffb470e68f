"""Opens a file's bytes and lines, within limits."""

import bz2
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from kpstore.errors import BadFile

MAX_LINE = 16_000_000
MAX_EXPANSION = 200  # real files reach about 30
EXPANSION_ALLOWED = 32 * 1024**2  # at any ratio
OPENING = 1 << 16  # how much of a file decides its format
Lines = Iterator[tuple[int, str]]
_BZIP2 = re.compile(rb"BZh[1-9]")


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > EXPANSION_ALLOWED + MAX_EXPANSION * packed:
        raise BadFile(f"{name} unpacks to over {MAX_EXPANSION} times its size. If it is sound, unpack it first.")


class _Counted(io.RawIOBase):
    """Counts what is read, since a pipe cannot tell. Given the packed stream, it bounds the expansion."""

    def __init__(self, name: str, source: Any, packed: "_Counted | None" = None) -> None:
        self._name, self._source, self._packed, self.count = name, source, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = int(self._source.readinto(buffer))
        self.count += size
        if self._packed:
            check_expansion(self._name, self._packed.count, self.count)
        return size


@contextmanager
def opened_text(name: str, file: io.BufferedReader, encoding: str = "utf-8-sig") -> Iterator[tuple[str, io.TextIOBase]]:
    """-> how the text opens, and all of it. Bad bytes become surrogates, which fail their row."""
    data = packed = _Counted(name, file)
    if file.peek(4).startswith(b"\x1f\x8b"):
        data = _Counted(name, gzip.open(packed), packed)  # noqa: SIM115
    elif _BZIP2.match(file.peek(4)):
        data = _Counted(name, bz2.open(packed), packed)  # noqa: SIM115
    try:
        buffered = io.BufferedReader(data, OPENING)
        opening = buffered.peek(OPENING).decode(encoding, errors="replace")
        yield opening, io.TextIOWrapper(buffered, encoding=encoding, errors="surrogateescape")
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise BadFile(f"{name} is damaged or cut short: {error}.") from error


def numbered(name: str, text: io.TextIOBase) -> Lines:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise BadFile(f"{name}:{number}: the line is longer than {MAX_LINE:,} characters.")
        yield number, line


@contextmanager
def text_lines(name: str, file: io.BufferedReader) -> Iterator[Lines]:
    """The numbered lines of a UTF-8 file, compressed or not."""
    with opened_text(name, file) as (_, text):
        yield numbered(name, text)
