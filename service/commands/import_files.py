import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from kpstore.errors import BadFile, Rejected
from kpstore.exporting import ENTITIES
from kpstore.folder import is_store
from kpstore.importing import ImportFile, ImportFlags, ImportOptions, ImportReport
from kpstore.importing.options import parse_ids, parse_mapping
from service.client import call, upload, with_running_server
from service.commands.import_output import save_mapping, show
from service.errors import CommandError
from service.settings import Settings
from service.wikidata.api import WHOLE, WikidataApi
from service.wikidata.fetching import fetched_file, is_wikidata_id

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


def _into_store(settings: Settings, files: list[ImportFile], options: ImportOptions) -> ImportReport:
    from service.importer import import_files
    from service.memory import Memory
    from service.ray_workers import ray_workers

    report = ImportReport()
    with ExitStack() as opened:
        if options.dry_run and not is_store(settings.store):
            settings = settings.model_copy(update={"store": Path(opened.enter_context(TemporaryDirectory()))})
        memory = opened.enter_context(Memory(settings))
        workers = None if options.dry_run else opened.enter_context(ray_workers(memory.pack, settings))
        opened.enter_context(ThreadPoolExecutor(1)).submit(_follow, lambda: report)
        with suppress(Rejected):  # the report has the cause, and shows the columns that were found
            import_files(memory, files, report, options, workers)
    return report


def _into_server(settings: Settings, files: list[ImportFile], options: ImportOptions) -> ImportReport:
    if settings.ray:
        raise CommandError("A server writes its own KPs. Give --ray to `kpserve serve`, or stop the server.")
    job = upload(settings, files, options)["id"]
    return _follow(lambda: ImportReport.model_validate(call(settings, "GET", f"/imports/{job}")))


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _options(settings: Settings) -> ImportOptions:
    given = {name: value for name in ImportFlags.model_fields if (value := getattr(settings, name)) is not None}
    if settings.type:
        given["type"] = parse_ids(settings.type)
    if settings.mapping:
        given["mapping"] = parse_mapping(_text_of(settings.mapping), str(settings.mapping))
    if settings.ids:
        given["ids"] = parse_ids(_text_of(Path(settings.ids[1:])) if settings.ids[0] == "@" else settings.ids)
        if not given["ids"]:
            raise CommandError("--ids names no entity.")
    return ImportOptions(**given)


def _file(name: str) -> ImportFile:
    path = Path(name) / ENTITIES if (Path(name) / ENTITIES).is_file() else Path(name)
    if path.is_dir() or not path.exists():
        raise BadFile(f"There is no file {name}.")
    return ImportFile(str(path), path)


def _agrees(question: str) -> bool:
    print(f"{question}. Prune all the same? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def run(settings: Settings, arguments: list[str]) -> int:
    options, settings = _options(settings), with_running_server(settings)
    ids = [text for text in arguments if is_wikidata_id(text) and not Path(text).exists()]
    files, found = [_file(name) for name in arguments if name not in ids], dict[str, str | None]()
    send = _into_server if settings.url else _into_store
    with ExitStack() as opened:
        if ids:
            api = opened.enter_context(closing(WikidataApi(settings)))
            file, found = opened.enter_context(fetched_file(api, api.entities(ids, WHOLE), options.identifiers))
            files.append(file)
        show(report := send(settings, files, options), settings.as_json)
        may_ask = sys.stdin.isatty() and not (options.dry_run or settings.as_json)
        if report.status == "done" and report.prune_held and may_ask and _agrees(report.prune_held):
            show(report := send(settings, files, options.model_copy(update={"yes": True})), as_json=False)
    if settings.save_mapping:
        save_mapping(report, options.mapping, settings.save_mapping)
    if report.status == "failed":
        raise CommandError(report.error)
    return 0 if report.is_complete and all(found.values()) else 1
