"""A real Ray on loopback."""

import os
import signal

import pytest

from service.importer import Workers
from service.memory import Memory
from service.ray_workers import ray_workers
from service.settings import Settings
from tests.importing import HEADER, contents, load

ray = pytest.importorskip("ray")
TABLE = HEADER + "".join(f"e{n:03},code {r},v{n % 40}\n" for n in range(400) for r in "ab")


def test_workers_write_the_same_store_though_one_is_killed(memory, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2}')
    load(memory, TABLE)
    options = Settings(store=tmp_path / "spread", ray="local", device="cpu")
    with Memory(options) as spread, ray_workers(spread.pack, options) as workers:
        assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}
        killed = []

        def draft(sources):
            drafts = workers.draft(sources)
            if not killed:
                killed.append(max(actor["Pid"] for actor in ray._private.state.actors().values()))
                os.kill(killed[0], signal.SIGKILL)
            return drafts

        load(spread, TABLE, workers=Workers(draft, workers.lanes))
        assert killed[0] and sum(actor["NumRestarts"] for actor in ray._private.state.actors().values()) == 1
        assert contents(spread) == contents(memory)
