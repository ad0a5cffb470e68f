from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from kpstore.folder import flush, read_manifest
from service.client import download, with_running_server
from service.errors import CommandError
from service.memory import Memory
from service.settings import Settings
from service.stores import require_store
from service.upkeep import unpack


def run(settings: Settings, arguments: list[str]) -> int:
    target, settings = Path(arguments[0]), with_running_server(settings)
    if target.exists() and any(target.iterdir()):
        raise CommandError(f"{target} is not empty. Name a new folder for the backup.")
    target.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target) as scratch:
        backup = Path(scratch)
        if settings.url:
            with TemporaryFile(dir=scratch) as archive:
                download(settings, "/backup", archive)
                unpack(archive, backup)
        else:
            require_store(settings.store)
            with Memory(settings.model_copy(update={"nats_url": None})) as memory:
                memory.upkeep.back_up(backup)
        manifest = read_manifest(backup)
        for name in (manifest.data, manifest.pack, "store.json"):  # it is no store until the last
            flush((backup / name).rename(target / name))
    flush(target)
    print(f"{target} is now a store of its own. To restore, serve it or a copy of it.")
    return 0
