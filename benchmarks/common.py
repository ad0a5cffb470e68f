"""What every benchmark needs: its options, stores to measure on, and a table to print."""

import argparse
import json
import shutil
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from kpstore.importing import ImportFile, ImportReport
from models.pack import DEFAULT_PACK, Pack
from service import importer
from service.memory import Memory
from service.settings import Settings


@dataclass
class Bench:
    data: Path
    work: Path
    pack: str

    @classmethod
    def from_arguments(cls, description: str | None, **flags: Any) -> tuple["Bench", argparse.Namespace]:
        """`flags` are further options with their defaults."""
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--data", type=Path, required=True, help="the data folder; see docs/training.md")
        parser.add_argument("--work", type=Path, default=Path("work"), help="keeps stores and converted peers")
        parser.add_argument("--pack", default=DEFAULT_PACK)
        for flag, default in flags.items():
            parser.add_argument(f"--{flag}", type=type(default), default=default, help=f"default: {default}")
        given = parser.parse_args()
        given.work.mkdir(parents=True, exist_ok=True)
        return cls(given.data, given.work, given.pack), given

    def settings(self, store: Path, **overrides: Any) -> Settings:
        return Settings(store=store, pack=self.pack, **overrides)

    def kept_store(self, name: str, fill: Callable[[Memory], object]) -> Path:
        """Built once for each writer."""
        path = self.work / f"{name}-{Pack.load(self.pack).writer_id}"
        if not path.exists():
            partial = path.with_name(path.name + "-partial")
            shutil.rmtree(partial, ignore_errors=True)
            started = perf_counter()
            with Memory(self.settings(partial)) as memory:
                fill(memory)
                print(f"Built {path.name} in {perf_counter() - started:.0f} s: {memory.info().store}")
            partial.rename(path)
        return path

    @contextmanager
    def scratch_store(self, rows: Iterable[Mapping[str, Any]], **overrides: Any) -> Iterator[Memory]:
        with TemporaryDirectory(dir=self.work) as folder, Memory(self.settings(Path(folder), **overrides)) as memory:
            import_rows(memory, rows)
            yield memory


def import_files(memory: Memory, paths: Sequence[Path]) -> None:
    report = ImportReport()
    importer.import_files(memory, [ImportFile(path.name, path) for path in paths], report)
    if report.bad_rows:
        raise SystemExit(f"Bad rows: {report.bad_rows[:3]}")


def import_rows(memory: Memory, rows: Iterable[Mapping[str, Any]]) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "rows.jsonl"
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        import_files(memory, [path])


def milliseconds(action: Callable[..., object], *arguments: object) -> float:
    started = perf_counter()
    action(*arguments)
    return 1000 * (perf_counter() - started)


def spread(times: Sequence[float]) -> str:
    return f"median {statistics.median(times):.2f} ms, p99 {sorted(times)[int(0.99 * len(times))]:.2f} ms"


def show(title: str, *figures: object) -> None:
    print(f"{title:66}", *figures, sep="  ", flush=True)
