import shutil
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from benchmarks import faults
from benchmarks.server import NATS, Nats, Server, eventually, free_ports
from models.pack import MANIFEST
from tests.helpers import facts, files_holding, kpserve

pytestmark = pytest.mark.skipif(not NATS, reason="nats-server is not installed")


@pytest.fixture
def nats(tmp_path):
    with Nats(tmp_path / "nats", free_ports(1)[0]) as running:
        yield running


def flags(nats):
    return "--nats-url", nats.url, "--nats-replicas", "1"


def member(store, nats, *more):
    return Server(store, *flags(nats), *more).ready()


def after(response):
    return {"X-Min-Position": response.raise_for_status().headers["x-position"]}


def test_any_server_takes_writes_and_all_hold_the_same_bytes(tmp_path, nats):
    with member(tmp_path / "a", nats, "--demo") as a, member(tmp_path / "b", nats) as b:
        eventually(lambda: b.http.get("/info").json()["store"]["facts"] == 501)
        created = b.http.put("/kp/isle", json={"label": "Tarn Isle", "sentences": ["It was founded in 1412."]})
        etag = a.http.get("/kp/isle", headers=after(created)).headers["etag"]
        assert (created.status_code, created.headers["etag"]) == (201, etag)

        def claim(server):
            return server.http.patch(
                "/kp/isle", json={"set": facts(capital=f"Port {server.port}")}, headers={"If-Match": etag}
            )

        with ThreadPoolExecutor(2) as pool:
            assert sorted(reply.status_code for reply in pool.map(claim, [a, b])) == [200, 412]
        rng = Random(0)  # too many slots for one message
        many = [{"relation": "part", "object": f"part {rng.random()}"} for _ in range(1800)]
        a.http.put("/kp/large", json={"label": "Large", "facts": many}).raise_for_status()
        assert a.http.delete("/kp/absent").status_code == 404
        last = a.http.delete("/kp/Q64")
        eventually(lambda: b.http.get("/info", headers=after(last)).is_success)
        assert b.http.get("/kp/Q64").status_code == 404
        assert a.answer("What is the capital of Tarn Isle?") == b.answer("What is the capital of Tarn Isle?")
    assert faults.contents(tmp_path / "a") == faults.contents(tmp_path / "b")


def test_without_nats_reads_go_on_and_writes_get_503(tmp_path, nats):
    with member(tmp_path / "a", nats) as a:
        a.http.put("/kp/m", json={"label": "Kept Mill", "facts": facts(owner="Ann Reed")}).raise_for_status()
        nats.kill()
        eventually(lambda: "kpserve_log_connected 0" in a.http.get("/metrics").text)
        assert a.http.put("/kp/n", json={"label": "New"}).status_code == 503
        assert a.answer("Who owns Kept Mill?")["answer"] == "Ann Reed" and a.http.get("/readyz").is_success
        with Server(tmp_path / "b", *flags(nats)) as b:
            assert [b.http.get(path).status_code for path in ("/healthz", "/readyz", "/kp/m")] == [200, 503, 503]
            with Nats(tmp_path / "nats", int(nats.url.split(":")[-1])):
                assert b.ready().answer("Who owns Kept Mill?")["answer"] == "Ann Reed"
                eventually(lambda: a.http.put("/kp/n", json={"label": "New"}).is_success)


def test_erasing_reaches_the_log_and_a_server_that_was_away(tmp_path, nats):
    with member(tmp_path / "a", nats) as a:
        with member(tmp_path / "b", nats) as b:
            b.http.put("/kp/z", json={"label": "Zebulon", "facts": facts(secret="xylophone")}).raise_for_status()
        a.http.put("/kp/m", json={"label": "Kept Mill", "facts": facts(owner="Ann Reed")}).raise_for_status()
        assert a.http.delete("/kp/z", params={"erase": True}).status_code == 204
        assert eventually(lambda: "kpserve_log_lag 0" in a.http.get("/metrics").text)
        blocks = list((tmp_path / "nats").glob("**/KPSERVE/msgs/*.blk"))
        assert blocks and all(block.stat().st_size < 200 for block in blocks)  # entries are compressed, so no search
        with member(tmp_path / "b", nats) as b, member(tmp_path / "new", nats) as new:
            assert [s.answer("Who owns Kept Mill?")["answer"] for s in (b, new)] == ["Ann Reed"] * 2
            assert b.http.get("/kp/z").status_code == 404
    assert not files_holding(tmp_path, b"xylophone", b"Zebulon")


def test_a_store_seeds_an_empty_log_and_a_backup_joins_it(tmp_path, nats):
    for name in ("seed", "stranger"):
        with Server(tmp_path / name) as single:
            single.http.put("/kp/m", json={"label": "Kept Mill", "facts": facts(owner=name)})
    with member(tmp_path / "seed", nats) as seed, member(tmp_path / "new", nats) as new:
        assert new.answer("Who owns Kept Mill?")["answer"] == "seed"
        assert kpserve("backup", tmp_path / "backup", "--url", new.url).returncode == 0
        seed.http.patch("/kp/m", json={"set": facts(owner="later")}).raise_for_status()
        with member(tmp_path / "backup", nats) as restored:
            assert restored.answer("Who owns Kept Mill?")["answer"] == "later"
    refused = kpserve("serve", "--store", tmp_path / "stranger", "--port", 0, *flags(nats))
    assert refused.returncode == 1 and "holds data" in refused.stderr


def test_another_writer_is_refused(tmp_path, nats, pack):
    other = shutil.copytree(pack.path, tmp_path / "pack")
    (other / MANIFEST).write_text((other / MANIFEST).read_text().replace('" of:"', '" for:"'))
    with member(tmp_path / "a", nats):
        refused = kpserve(
            "serve", "--store", tmp_path / "b", "--port", 0, "--pack", other, "--device", "cpu-fp32", *flags(nats)
        )
    assert refused.returncode == 1 and "another writer" in refused.stderr


def test_a_failover_loses_nothing(tmp_path):
    _, acknowledged, problems = faults.failover(tmp_path, writes=10)
    assert acknowledged >= 30 and problems == []
