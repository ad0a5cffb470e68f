"""Reads entity vectors as other tools save them. Nothing is ever unpickled."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors

from kpstore.errors import BadFile
from kpstore.formats.streams import check_expansion, text_lines

MAX_WIDTH = 16_384
LARGEST = 1e9
_NUMBERS = re.compile(r"[^\s,\[\]\"]+")
_VECTOR_FIELDS = ("vector", "embedding")


class Row(NamedTuple):
    place: str
    name: str
    numbers: Any  # texts, numbers or an array; most rows of a large file are never converted


def _split(line: str) -> tuple[str, list[Any]]:
    if line.startswith("{"):
        fields = json.loads(line)
        vector = next((fields[name] for name in _VECTOR_FIELDS if name in fields), None)
        if not isinstance(vector, list) or not isinstance(fields.get("id"), str | int):
            raise ValueError("it needs an `id`, and a list as `vector` or `embedding`")
        return str(fields["id"]), vector
    # The numbers show what parts the fields, since a name may hold a blank or a comma.
    parted_by_commas = "," in line.rpartition(" ")[2] or ", " in line[-32:]
    delimiter = "\t" if "\t" in line else "," if parted_by_commas else " "
    name, *rest = next(csv.reader([line])) if delimiter == "," else line.split(delimiter, 1)
    return name.strip(), _NUMBERS.findall(" ".join(rest))


def _is_a_header(name: str, numbers: list[Any]) -> bool:
    """word2vec's count and width, or the names of columns, which pandas makes 0, 1, 2."""
    is_a_count = name.isdigit() and len(numbers) == 1 and str(numbers[0]).isdigit()
    has_words = any(str(number)[0].isalpha() and str(number).lower() not in ("nan", "inf") for number in numbers)
    return is_a_count or has_words or (len(numbers) > 1 and numbers == list(map(str, range(len(numbers)))))


def _text_rows(name: str, file: io.BufferedReader) -> Iterator[Row]:
    with text_lines(name, file) as lines:
        for at, (number, line) in enumerate((number, line.rstrip()) for number, line in lines if line.strip()):
            if "\0" in line:
                raise BadFile(f"{name} is not UTF-8 text, npz or safetensors. Save binary word2vec files as text.")
            try:
                row = Row(f"{name}:{number}", *_split(line))
            except (ValueError, RecursionError, csv.Error) as error:
                raise BadFile(f"{name}:{number}: {error}.") from error
            if at or not _is_a_header(row.name, row.numbers):
                yield row


def _array_rows(name: str, arrays: Mapping[str, np.ndarray], ids: Any = None) -> Iterator[Row]:
    """Takes one array for each entity, or a matrix beside its rows' ids."""
    matrices = [array for array in arrays.values() if array.ndim == 2 and array.dtype.kind == "f"]
    if not matrices:
        yield from (Row(f"{name}, {key!r}", key, array) for key, array in arrays.items())
        return
    listed = [array for array in arrays.values() if array.ndim == 1 and array.dtype.kind in "USiu"]
    ids = listed[0].astype(str).tolist() if len(listed) == 1 else ids
    if len(matrices) > 1 or not isinstance(ids, list) or len(ids) != len(matrices[0]):
        raise BadFile(f"{name} must hold one vector for each id, or one matrix and `ids` for its rows.")
    yield from (Row(f"{name}, row {at}", str(ids[at]), vector) for at, vector in enumerate(matrices[0]))


def _rows(path: Path) -> Iterator[Row]:
    name = path.name
    with path.open("rb") as file:
        opening = file.peek(16)
        try:
            if opening.startswith((b"\x80", b"\x93NUMPY")):
                raise BadFile(f"{name} is a pickle or a bare array. Save it with numpy.savez(ids=..., vectors=...).")
            if opening.startswith(b"PK\x03\x04"):
                with np.load(file, allow_pickle=False) as archive:
                    check_expansion(name, path.stat().st_size, sum(part.file_size for part in archive.zip.infolist()))
                    arrays = {key: np.asarray(array) for key, array in archive.items()}
                if any(array.ndim == 0 for array in arrays.values()):
                    raise BadFile(f"{name} holds more than arrays. Save it with numpy.savez(ids=..., vectors=...).")
                yield from _array_rows(name, arrays)
            elif opening[6:9] == b"\0\0{":
                with safetensors.safe_open(path, "numpy") as tensors:
                    ids = json.loads((tensors.metadata() or {}).get("ids", "null"))
                    yield from _array_rows(name, {key: tensors.get_tensor(key) for key in tensors.keys()}, ids)  # noqa: SIM118
            else:
                yield from _text_rows(name, file)
        except (ValueError, TypeError, MemoryError, zipfile.BadZipFile, safetensors.SafetensorError) as error:
            raise BadFile(f"Cannot read {name}: {error}.") from error


def read_embeddings(path: Path) -> Iterator[Row]:
    """Rows of one width."""
    first: Row | None = None
    for row in _rows(path):
        first, width = first or row, len(row.numbers)
        if not 0 < width <= MAX_WIDTH:
            raise BadFile(f"{row.place}: a vector must have 1 to {MAX_WIDTH:,} numbers, and this has {width:,}.")
        if width != len(first.numbers):
            raise BadFile(
                f"{row.place}: the vectors are of mixed width: {width} here, {len(first.numbers)} at {first.place}."
            )
        yield row
    if first is None:
        raise BadFile(f"{path.name} holds no vectors.")


def vector_of(row: Row) -> np.ndarray:
    try:
        vector = np.array(row.numbers, np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadFile(f"{row.place}: the vector holds something that is no number ({str(error)[:80]}).") from error
    if vector.ndim != 1 or not (np.abs(vector) <= LARGEST).all():
        raise BadFile(f"{row.place}: the vector holds NaN, infinity, a list or a value beyond {LARGEST:,.0f}.")
    return vector.astype(np.float32)
