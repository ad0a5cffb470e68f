"""A real Ray on loopback."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from benchmarks.server import eventually
from service.importer import Workers
from service.memory import Memory
from service.ray_workers import ray_workers
from service.settings import Settings
from tests.helpers import import_text as load
from tests.importing import HEADER, contents

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="needs the extra `ray`")


@pytest.mark.parametrize(("pack_name", "entities"), [("drafted-small", 400), ("trained-small", 2)])
def test_workers_write_the_same_store_though_one_is_killed(pack_name, entities, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2}')
    table = HEADER + "".join(f"e{n:03},code {r},v{n % 40}\n" for n in range(entities) for r in "ab")
    options = Settings(store=tmp_path / "spread", pack=pack_name, ray="local", device="cpu", threads=1)
    with Memory(options.model_copy(update={"store": tmp_path / "alone"})) as alone:
        # A trained KP's rounding depends on the others in its batch, and each worker gets one.
        one_by_one = Workers(lambda sources: {source: alone.drafter([source])[source] for source in sources}, 1)
        load(alone, table, workers=one_by_one if alone.store.trains else None)
        expected = contents(alone)
    with Memory(options) as spread, ray_workers(spread.pack, options) as workers:
        import ray  # only now: it reads the settings for loopback as it is imported

        actors = ray._private.state.actors
        assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}
        victim = eventually(lambda: max((actor["Pid"] for actor in actors().values()), default=0))
        with ThreadPoolExecutor(1) as pool:
            asked = threading.Event()
            spreading = Workers(lambda sources: asked.set() or workers.draft(sources), workers.lanes)
            importing = pool.submit(load, spread, table, workers=spreading)
            asked.wait(60)
            os.kill(victim, signal.SIGKILL)
            assert importing.result().is_complete
        assert sum(actor["NumRestarts"] for actor in actors().values()) == 1
        assert contents(spread) == expected
