"""Writes a store out as plain files."""

import gzip
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np

from kpstore.errors import WriteFailed
from kpstore.exporting import ENTITIES, export_lines
from kpstore.view import View
from models import raw
from service.memory import Memory

KEY_VECTORS, KEY_IDS = "key_vectors.npy", "key_ids.txt"


def _write_key_vectors(memory: Memory, view: View, folder: Path) -> None:
    """Row n of the array belongs to line n of the ids."""
    index, width = memory.space.index, memory.kind.key_width
    entities = [entity for entity in sorted(index.entities()) if view.header(entity)]
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(entities), width)}
    with (folder / KEY_VECTORS).open("wb") as vectors, (folder / KEY_IDS).open("w", encoding="utf-8") as ids:
        np.lib.format.write_array_header_1_0(vectors, header)
        for entity in entities:
            vector, record = index.vector(entity), view.header(entity)
            if vector is None:  # the index has moved on from this snapshot
                vector = memory.kind.key_vector(view, entity)
            assert record
            vectors.write((np.zeros(width) if vector is None else vector).astype("<f4").tobytes())
            ids.write(record.id + "\n")


def export(memory: Memory, folder: Path) -> None:
    """The records are those of one moment. Writes go on meanwhile."""

    def vectors_of(view: View, entity: bytes) -> bytes:
        return raw.save(memory.kind.raw(view, entity) or {}, memory.store.writer)

    with memory.store.read() as view:
        with gzip.open(folder / ENTITIES, "wb", compresslevel=4) as file:
            file.writelines(export_lines(view, vectors_of))
        _write_key_vectors(memory, view, folder)


def export_archive(memory: Memory, file: IO[bytes]) -> None:
    try:
        with TemporaryDirectory() as scratch, tarfile.open(fileobj=file, mode="w") as tar:
            export(memory, Path(scratch))
            tar.add(scratch, ".")
        file.seek(0)
    except OSError as error:
        raise WriteFailed(f"Cannot make an export in the temporary folder: {error.strerror}.") from error
