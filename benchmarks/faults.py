"""Kills servers during concurrent writes, alone and in a cluster, and checks that no acknowledged write is lost."""

import argparse
import http.client
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.common import milliseconds, show, spread
from benchmarks.server import Client, Nats, Server, eventually, free_ports
from kpstore.folder import read_manifest
from kpstore.store import Store
from kpstore.tables import scan
from models.spans import salient_spans

WRITERS, ENTITIES_EACH = 3, 4


class Ledger:
    """What each entity's owner may be: the last acknowledged one, or any sent since. None is a deleted entity."""

    def __init__(self) -> None:
        self.possible: dict[str, set[str | None]] = {f"e{n}": {None} for n in range(WRITERS * ENTITIES_EACH)}
        self.acknowledged: list[int] = []

    def write(self, port_of: Callable[[], int], writer: int, rng: Random, stop: threading.Event) -> None:
        while not stop.is_set():
            entity, method = (
                f"e{writer + WRITERS * rng.randrange(ENTITIES_EACH)}",
                rng.choice(["PUT", "PUT", "PATCH", "DELETE"]),
            )
            owner = None if method == "DELETE" else f"Owner {rng.randrange(10**6)}"
            facts = [{"relation": "owner", "object": owner}]
            body = {"PUT": {"label": f"Mill {entity}", "facts": facts}, "PATCH": {"set": facts}}.get(method)
            self.possible[entity].add(owner)
            try:
                status, _ = Client(port_of()).request(method, f"/kp/{entity}", body)
            except (OSError, http.client.HTTPException, ValueError):
                stop.wait(0.01)
                continue
            if status < 300 or status == 404:
                self.possible[entity] = {owner if status < 300 else None}
                self.acknowledged.append(status)

    @contextmanager
    def writing(self, port_of: Callable[[], int], rng: Random) -> Iterator[None]:
        stop = threading.Event()
        with ThreadPoolExecutor(WRITERS) as pool:
            jobs = [pool.submit(self.write, port_of, n, Random(rng.random()), stop) for n in range(WRITERS)]
            try:
                yield
            finally:
                stop.set()
        for job in jobs:
            job.result()

    def wait_for_more(self, count: int) -> None:
        wanted = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= wanted, 120)

    def problems(self, server: Server) -> Iterator[str]:
        """Also checks that the records, the names, the KPs and the index agree."""
        client = Client(server.port)
        indexed = {hit["id"] for hit in client.call("POST", "/search", {"text": "mill", "k": 100})["entities"]}
        for entity, possible in self.possible.items():
            status, stored = client.request("GET", f"/kp/{entity}")
            owner = stored["facts"][0]["object"] if status == 200 else None
            links = [found["id"] for found in client.call("POST", "/link", {"text": f"Mill {entity}"})["entities"]]
            if owner not in possible:
                yield f"{entity} has {owner}, not one of {possible}"
            if {entity in links, entity in indexed} != {status == 200}:
                yield f"{entity}: the names or the index disagree with the store"
            if client.answer(f"Who is the owner of Mill {entity}?") != owner:
                yield f"{entity}: the answer disagrees with the store"
            self.possible[entity] = {owner}


def kills(folder: Path, count: int) -> tuple[int, list[str]]:
    """-> the acknowledged writes, and what went wrong"""
    rng, ledger, problems = Random(0), Ledger(), list[str]()
    for round_number in range(count + 1):
        with Server(folder) as server:
            problems += ledger.problems(server)
            if round_number < count:
                with ledger.writing(partial(int, server.port), rng):
                    ledger.wait_for_more(1)
                    time.sleep(0.3 * rng.random())
                    server.kill()
    return len(ledger.acknowledged), problems


def contents(folder: Path) -> list[tuple[bytes, bytes]]:
    """A stopped store's records, names and slots, byte for byte."""
    manifest = read_manifest(folder)
    store = Store(folder / manifest.data, manifest.writer, salient_spans)
    with store.read() as view:
        compared = [table for table in view.tables if table not in (view.tables.changes, view.tables.touched)]
        rows = [row for table in compared for row in scan(view.txn, table, b"")]
    store.close()
    return rows


def _visibility(servers: list[Server], rounds: int) -> list[float]:
    """From sending a write to one server until all show it."""
    clients = [Client(server.port) for server in servers]

    def everywhere(number: int) -> None:
        position = clients[number % 3].call("PUT", "/kp/probe", {"label": "Probe", "description": f"n{number}"})[
            "position"
        ]
        for client in clients:
            assert client.call("GET", "/kp/probe", x_min_position=str(position))["description"] == f"n{number}"

    return [milliseconds(everywhere, number) for number in range(rounds)]


def failover(folder: Path, writes: int) -> tuple[list[float], int, list[str]]:
    """Three servers on three NATS nodes. Kills one server, and the node that leads the log; both then come back."""
    rng, ledger, ports = Random(0), Ledger(), free_ports(6)
    with ExitStack() as running:

        def node(n: int) -> Nats:
            return running.enter_context(
                Nats(folder / f"nats{n}", ports[n], [ports[3 + (n + k) % 3] for k in range(3)])
            )

        def server(n: int) -> Server:
            return running.enter_context(
                Server(folder / f"store{n}", "--nats-url", ",".join(item.url for item in nodes))
            )

        nodes = [node(n) for n in range(3)]
        servers = [server(n).ready() for n in range(3)]
        times = _visibility(servers, writes)
        with ledger.writing(lambda: rng.choice(servers).port, rng):
            ledger.wait_for_more(writes)
            led_since = [
                re.findall(r"(\d\d:\S+) .*new stream leader for '.* > KPSERVE'", item.output) for item in nodes
            ]
            leader = max(range(3), key=lambda n: led_since[n][-1:])
            nodes[leader].kill()
            servers[0].kill()
            ledger.wait_for_more(writes)
            nodes[leader], servers[0] = node(leader), server(0).ready()
            ledger.wait_for_more(writes)
        position = str(Client(servers[1].port).call("PUT", "/kp/probe", {"label": "Last"})["position"])
        for item in servers:
            Client(item.port).call("GET", "/info", x_min_position=position)
        problems = [problem for item in servers for problem in ledger.problems(item)]
    if not contents(folder / "store0") == contents(folder / "store1") == contents(folder / "store2"):
        problems.append("the stores differ")
    return times, len(ledger.acknowledged), problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--writes", type=int, default=300, help="in each phase of the failover")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        if given.kills:
            show(f"{given.kills} kills: acknowledged writes; problems", *kills(Path(folder) / "single", given.kills))
        if given.writes:
            times, acknowledged, problems = failover(Path(folder), given.writes)
            show("cluster: a write is visible on all three", spread(times))
            show("cluster, through a failover: acknowledged writes; problems", acknowledged, problems)


if __name__ == "__main__":
    main()
