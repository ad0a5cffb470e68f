from pathlib import Path

from service.memory import Memory
from service.reasoning.fusing import FusionReport, fuse
from service.settings import Settings
from service.stores import require_store
from service.terminal import printable


def _show(report: FusionReport, dry_run: bool) -> None:
    print(f"{report.matched:,} of {report.vectors:,} vectors belong to entities; {report.teachers:,} taught the layer.")
    for row in report.relations:
        checks = f"answers {row.answered:,} of {row.checked:,} unseen entities, {row.right:,} rightly"
        print(printable(f"  {row.relation}: {checks}"))
    if not report.relations:
        print("The vectors predict no relation well enough.")
    print(f"{'Would fuse' if dry_run else 'Fused'} {report.fused:,} KPs, which `--knowledge memory` reads.")
    if report.kept:
        print(f"{report.kept:,} entities keep their own KP. --overwrite fuses those too.")


def run(settings: Settings, arguments: list[str]) -> int:
    require_store(settings.store)
    with Memory(settings) as memory:
        memory.wait_until_ready()
        report = fuse(memory, Path(arguments[0]), settings.steps, settings.overwrite, settings.dry_run)
    if settings.as_json:
        print(report.model_dump_json())
    else:
        _show(report, settings.dry_run)
    return 0
