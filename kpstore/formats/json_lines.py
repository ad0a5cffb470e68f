"""Cuts JSON into objects: one on each line, or those of a document, which may be larger than memory."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from kpstore.errors import BadFile
from kpstore.formats.rows import NOT_UTF8, BadRow
from kpstore.formats.streams import MAX_LINE, OPENING, Lines

Objects = Iterator[tuple[int, dict[str, Any] | BadRow]]
_BLANKS = re.compile(r"\s*")


def _not_a_number(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


# Numbers stay as they were typed: the ids 73 and 73.0 differ, and the price 1.50 keeps its zero.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_not_a_number)


def _as_object(name: str, line: int, value: object) -> tuple[int, dict[str, Any] | BadRow]:
    return line, value if isinstance(value, dict) else BadRow(name, line, "not a JSON object")


def json_objects(name: str, lines: Lines) -> Objects:
    for at, (number, line) in enumerate(lines):
        line = line.lstrip("\ufeff").strip()  # files joined with `cat` keep their marks
        if at == 0 and (line == "{" or line.startswith("[")):
            raise BadFile(
                f"{name} is one JSON document. JSON Lines has an object on each line: `jq -c '.[]'` makes it."
            )
        if at == 0 and "\0" in line:
            raise BadFile(f"{name}: {NOT_UTF8}.")
        if line:
            try:
                yield _as_object(name, number, _DECODER.decode(line))
            except (ValueError, RecursionError) as error:
                cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
                yield number, BadRow(name, number, f"not valid JSON: {cause}")


class Document:
    """Decodes one value at a time from a window that moves through the text."""

    def __init__(self, name: str, text: io.TextIOBase) -> None:
        self._name, self._text, self._window, self._at, self._line = name, text, "", 0, 1

    def _widen(self) -> bool:
        more = self._text.read(max(OPENING, len(self._window) - self._at))
        self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)

    def _move(self, to: int) -> None:
        self._line += self._window.count("\n", self._at, to)
        self._at = to

    def _next_mark(self) -> str:
        while True:
            self._move(_BLANKS.match(self._window, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._window) or not self._widen():
                return self._window[self._at : self._at + 1]

    def skip(self, characters: int) -> None:
        self._line += self._text.read(characters).count("\n")

    def _value(self) -> tuple[int, dict[str, Any] | BadRow]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                line = self._line + self._window.count("\n", self._at, error.pos)
                is_full = len(self._window) - self._at > MAX_LINE
                if is_full or not self._widen():
                    cause = f"{error.msg}, or a value is over {MAX_LINE:,} characters" if is_full else error.msg
                    raise BadFile(f"{self._name}:{line}: not valid JSON: {cause}.") from error
            except (ValueError, RecursionError) as error:
                raise BadFile(f"{self._name}:{self._line}: not valid JSON: {error}.") from error
            else:
                found = _as_object(self._name, self._line, value)
                self._move(end)
                return found

    def items(self) -> Objects:
        """Those of the array that has just been opened."""
        while (mark := self._next_mark()) != "]":
            if mark == ",":
                self._move(self._at + 1)
            elif mark:
                yield self._value()
            else:
                raise BadFile(f"{self._name} is cut short: its array does not end.")
        self._move(self._at + 1)

    def objects(self) -> Objects:
        """The values at the top, with each array replaced by its items."""
        while mark := self._next_mark():
            if mark == "[":
                self._move(self._at + 1)
                yield from self.items()
            else:
                yield self._value()
