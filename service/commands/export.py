from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from kpstore.exporting import ENTITIES
from kpstore.folder import flush
from service.client import download, with_running_server
from service.errors import CommandError
from service.export import KEY_IDS, KEY_VECTORS, export
from service.memory import Memory
from service.settings import Settings
from service.stores import require_store
from service.upkeep import unpack


def run(settings: Settings, arguments: list[str]) -> int:
    target, settings = Path(arguments[0]), with_running_server(settings)
    names = [KEY_VECTORS, KEY_IDS, ENTITIES]
    if taken := next((target / name for name in names if (target / name).exists()), None):
        raise CommandError(f"{taken} exists. Name a new folder for the export.")
    if not settings.url:
        require_store(settings.store)
    target.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target) as scratch:  # an export that is cut short must not pass for a whole one
        if settings.url:
            with TemporaryFile(dir=scratch) as archive:
                download(settings, "/export", archive)
                unpack(archive, Path(scratch))
        else:
            with Memory(settings.model_copy(update={"nats_url": None})) as memory:
                export(memory, Path(scratch))
        for name in names:
            flush((Path(scratch) / name).rename(target / name))
    print(f"Wrote {', '.join(reversed(names))} to {target}. `kpserve import {target}` reads the records back.")
    return 0
