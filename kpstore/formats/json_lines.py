"""One JSON object a line: an entity with its `id`, or a fact with its `subject`."""

import json
from collections.abc import Iterator
from typing import Any

from kpstore.errors import BadFile
from kpstore.formats.rows import NOT_UTF8, SYNONYMS, BadRow, EntityRow, Row, checked, fact_row


def _not_a_number(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


# Numbers stay as they were typed: the ids 73 and 73.0 differ, and the price 1.50 keeps its zero.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_not_a_number).decode


def json_objects(name: str, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, dict[str, Any] | BadRow]]:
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
                fields = _decode(line)
            except (ValueError, RecursionError) as error:
                cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
                yield number, BadRow(name, number, f"not valid JSON: {cause}")
            else:
                yield number, fields if isinstance(fields, dict) else BadRow(name, number, "not a JSON object")


def read_json_lines(name: str, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
    for number, fields in json_objects(name, lines):
        if isinstance(fields, BadRow):
            yield fields
        elif "subject" in fields:
            renamed = {
                field if SYNONYMS.get(field, field) in fields else SYNONYMS[field]: fields[field] for field in fields
            }
            yield checked(fact_row, renamed, name, number)
        else:
            yield checked(EntityRow.model_validate, fields, name, number)
