import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from kpstore.errors import BadFile
from kpstore.importing import ImportFile, ImportReport
from service.errors import CommandError
from service.settings import Settings
from service.terminal import printable

POLL_SECONDS = 0.1


def _follow(latest: Callable[[], ImportReport]) -> ImportReport:
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(
        total=1, bar_format=layout, leave=False, mininterval=0.1 if sys.stderr.isatty() else 10, miniters=0, delay=0.5
    ) as bar:
        while (report := latest()).status not in ("done", "failed"):
            bar.set_description_str(f"{report.status} {report.rows:,} rows", refresh=False)
            bar.update(report.progress - bar.n)
            time.sleep(POLL_SECONDS)
    return report


def _into_store(settings: Settings, files: list[ImportFile]) -> ImportReport:
    from service.importer import import_files
    from service.memory import Memory

    report = ImportReport()
    with ThreadPoolExecutor(1) as pool, Memory(settings) as memory:
        pool.submit(_follow, lambda: report)
        import_files(memory, files, report)
    return report


def _into_server(settings: Settings, files: list[ImportFile]) -> ImportReport:
    from service.client import call

    with ExitStack() as opened:
        parts = [("files", (file.name, opened.enter_context(file.path.open("rb")))) for file in files]
        job = call(settings, "POST", "/imports", files=parts)["id"]
    return _follow(lambda: ImportReport.model_validate(call(settings, "GET", f"/imports/{job}")))


def run(settings: Settings, paths: list[str]) -> int:
    files = [ImportFile(path, Path(path)) for path in paths]
    for file in files:
        if file.path.is_dir() or not file.path.exists():
            raise BadFile(f"There is no file {file.name}.")
    report = (_into_server if settings.url else _into_store)(settings, files)
    if report.status == "failed":
        raise CommandError(report.error)
    if settings.as_json:
        print(report.model_dump_json())
    else:
        for line in [*report.notices, *(f"{row.file}:{row.line}: {row.message}" for row in report.bad_rows)]:
            print(printable(line), file=sys.stderr)
        print(f"Imported {report.entities:,} entities and {report.facts:,} facts; {report.bad_row_count:,} bad rows.")
    return 1 if report.bad_row_count else 0
