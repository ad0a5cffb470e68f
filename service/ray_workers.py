"""Spreads drafting and training over Ray. Workers only compute; the one process that owns the store writes."""

import itertools
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from kpstore.changes import Drafts, Source, Syllabus
from models.errors import ModelError
from models.pack import Pack
from service.drafting import Drafter, open_drafter
from service.errors import CommandError
from service.importer import Workers
from service.settings import Settings

log = logging.getLogger(__name__)
STATEMENTS_A_CALL = 1024
RETRIES = 5  # of a call whose worker died
LOCAL_OBJECT_STORE = 256 * 1024**2


class _Worker:
    def __init__(self, pack_id: str, options: dict[str, Any]) -> None:
        self._settings = Settings(**options)
        self._folder = self._settings.cache / f"pack-{pack_id}"  # a worker need share no disk with the store
        self._drafter: Drafter | None = None

    def _unpack(self, pack_files: dict[str, bytes]) -> Pack:
        self._folder.mkdir(parents=True, exist_ok=True)
        for name, data in pack_files.items():
            partial = self._folder / f"{name}.{os.getpid()}"  # other workers may be reading
            partial.write_bytes(data)
            partial.replace(self._folder / name)
        return Pack.load(self._folder)

    def draft(self, sources: list[Source], pack_files: list[Any]) -> Drafts:
        """Each call can fetch the pack, since this worker may have just replaced one that died."""
        import ray

        self._drafter = self._drafter or open_drafter(self._unpack(ray.get(pack_files[0])), self._settings)
        return self._drafter(sources)


class _Spread:
    def __init__(self, actors: list[Any], pack_files: Any) -> None:
        self._actors, self._count = itertools.cycle(actors), len(actors)
        self._pack_files = [pack_files]  # in a list, Ray passes the reference and not the bytes

    def __call__(self, sources: list[Source]) -> Drafts:
        import ray

        # Statements come in several calls at once. KPs to train come in one, which all workers share.
        size = -(-len(sources) // self._count) if isinstance(sources[0], Syllabus) else STATEMENTS_A_CALL
        parts = (sources[at : at + size] for at in range(0, len(sources), size))
        calls = [next(self._actors).draft.remote(part, self._pack_files) for part in parts]
        try:
            return {source: slots for drafts in ray.get(calls) for source, slots in drafts.items()}
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ModelError(f"Ray's workers failed: {cause} What was written stays; import again to go on.") from error


def _connect(address: str) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"  # it would take SIGTERM from a server that wants to drain
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # despite its name: listen on loopback alone
    import ray

    if address != "local":
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise CommandError(f"Cannot reach Ray at {address}: {error}") from error
        return
    # Even with no dashboard and reporting off, that process asks the cloud providers' metadata services where it runs.
    with patch("ray._private.node.Node.start_api_server"):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, object_store_memory=LOCAL_OBJECT_STORE)


@contextmanager
def ray_workers(pack: Pack, settings: Settings) -> Iterator[Workers | None]:
    """One worker for each GPU, or else for each CPU core. None without `--ray`."""
    if not settings.ray:
        yield None
        return
    if not find_spec("ray"):
        raise CommandError("--ray needs the extra `ray`: scripts/install ray")
    _connect(settings.ray)
    import ray

    with ExitStack() as connected:
        connected.callback(ray.shutdown)
        resources = ray.cluster_resources()
        on_gpus = settings.device == "cuda" or (settings.device == "auto" and "GPU" in resources)
        if not (count := int(resources.get("GPU" if on_gpus else "CPU", 0))):
            raise CommandError(f"The Ray cluster has no {'GPU' if on_gpus else 'CPU'} to work on.")
        files = ray.put({file.name: file.read_bytes() for file in pack.path.iterdir() if file.is_file()})
        device = "cpu" if settings.device == "auto" and not on_gpus else settings.device
        options: dict[str, object] = {"device": device, "threads": 1}
        options |= {"cache": settings.cache} if settings.ray == "local" else {}
        worker = ray.remote(num_cpus=int(not on_gpus), num_gpus=int(on_gpus), max_restarts=-1, max_task_retries=RETRIES)
        actors = [worker(_Worker).remote(pack.id, options) for _ in range(count)]
        log.info("Writing KPs on %d Ray workers.", count)
        yield Workers(_Spread(actors, files), count)
