"""Runs an import into a memory."""

from collections.abc import Sequence

from kpstore.importing import ImportFile, ImportReport, run_import
from kpstore.write_queue import Priority
from service.memory import Memory


def import_files(memory: Memory, files: Sequence[ImportFile], report: ImportReport) -> None:
    try:
        memory.wait_until_ready()
        run_import(files, lambda changes: memory.writes.submit(changes, Priority.BULK).result(), report)
        memory.writes.finish_redrafts()
    except BaseException as error:
        report.status, report.error = "failed", str(error) or "The import was stopped."
        raise
    report.status, report.progress = "done", 1
