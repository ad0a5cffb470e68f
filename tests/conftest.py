import os

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.server import Server
from models.pack import DEFAULT_PACK, Pack
from service.commands.serve import DEMO
from service.memory import Memory
from service.settings import Settings
from tests.helpers import import_text

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("KPSERVE_") and name != "KPSERVE_CACHE"]:
    del os.environ[name]
# No test may reach the real Wikidata, even by mistake.
os.environ["KPSERVE_WIKIDATA_URL"] = os.environ["KPSERVE_WIKIDATA_STREAM"] = "file:///no-wikidata-in-tests"


@pytest.fixture(scope="session")
def pack():
    return Pack.load(DEFAULT_PACK)


@pytest.fixture(scope="session")
def t5(pack):
    from models.weights import load_t5  # torch is slow to import, and most tests need none

    return load_t5(pack.manifest.base)


@pytest.fixture
def memory(tmp_path):
    with Memory(Settings(store=tmp_path / "store")) as opened:
        yield opened


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """For reading only."""
    with Memory(Settings(store=tmp_path_factory.mktemp("demo"))) as opened:
        import_text(opened, DEMO.read_text())
        yield opened


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so each test uses ids of its own."""
    with Server(tmp_path_factory.mktemp("served"), "--demo") as running:
        yield running


@pytest.fixture
def http(server):
    return server.http
