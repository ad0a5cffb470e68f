"""Prints what an import did, or would do."""

import sys
from collections.abc import Iterator
from pathlib import Path

from kpstore.formats.options import ColumnMapping, Role
from kpstore.importing.report import Example, ImportReport
from service.errors import CommandError
from service.terminal import printable

EXAMPLES_SHOWN = 20


def _columns(report: ImportReport) -> Iterator[str]:
    for table in report.tables:
        yield f"{table.file}:{table.line}: " + ("no id or name column" if table.kind == "unknown" else table.kind)
        width = max(len(column.name) for column in table.columns)
        for column in filter(lambda column: column.name, table.columns):
            renamed = f" as {column.relation!r}" if column.relation not in (None, column.name) else ""
            yield f"  {column.name:{width}}  {column.role + renamed:12}  {column.example or ''}".rstrip()


def _change(example: Example) -> str:
    values = " -> ".join(", ".join(texts) for texts in (example.before, example.after) if texts)
    return f"  {example.action:7}  {example.id}  {f'{example.relation}: ' if example.relation else ''}{values}"


def _result(report: ImportReport) -> Iterator[str]:
    if report.dry_run:
        yield from _columns(report)
    if report.status == "failed":
        return
    if report.dry_run or report.changed.created < report.entities:  # a first import changes everything
        yield from map(_change, sorted(report.examples, key=lambda example: example.action == "add")[:EXAMPLES_SHOWN])
    verb = "Would import" if report.dry_run else "Imported"
    yield f"{verb} {report.entities:,} entities and {report.facts:,} facts; {report.bad_row_count:,} bad rows."
    yield report.changed.summary() + " This was a dry run: nothing was written." * report.dry_run


def show(report: ImportReport, as_json: bool) -> None:
    if as_json:
        print(report.model_dump_json())
        return
    problems = [*report.notices, *(f"{row.file}:{row.line}: {row.message}" for row in report.bad_rows)]
    if report.prune_held:
        problems.append(f"Nothing is pruned without --yes: {report.prune_held}.")
    for line in problems:
        print(printable(line), file=sys.stderr)
    for line in _result(report):
        print(printable(line))


def save_mapping(report: ImportReport, given: ColumnMapping, path: Path) -> None:
    """A column that has different roles in different tables is left to be guessed."""
    roles: dict[str, set[Role]] = {}
    for column in (column for table in report.tables for column in table.columns if column.name):
        roles.setdefault(column.name, set()).add(column.role)
    mapping = given.model_copy(update={"columns": {name: min(own) for name, own in roles.items() if len(own) == 1}})
    try:
        with path.open("x", encoding="utf-8") as file:
            print(mapping.model_dump_json(indent=2, exclude_defaults=True), file=file)
    except FileExistsError:
        raise CommandError(f"{path} exists, and was left as it is. Name a new file for the mapping.") from None
