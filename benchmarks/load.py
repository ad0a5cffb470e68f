"""Overloads a server, and keeps one busy for a long time."""

import argparse
import asyncio
import json
import resource
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import uvloop

from benchmarks.common import milliseconds, show, spread
from benchmarks.server import Client, Server

QUESTION = "Where was Marie Curie born?"
MOST_CONNECTIONS = 3000
SOAK_ENTITIES = 200


async def _offer(port: int, rate: float, seconds: float, connections: int) -> Counter[int]:
    """Sends `rate` questions a second whether or not replies come, as far as the connections allow."""
    body = json.dumps({"question": QUESTION}).encode()
    request = (
        b"POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
    )
    statuses: Counter[int] = Counter()
    started, sent = time.monotonic(), 0

    async def ask() -> None:
        nonlocal sent
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (due := (sent := sent + 1) / rate) < seconds and time.monotonic() - started < seconds:
            await asyncio.sleep(started + due - time.monotonic())
            writer.write(request % (len(body), body))
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            statuses[int(head[9:12])] += 1
        writer.close()

    await asyncio.gather(*(ask() for _ in range(connections)))
    return statuses


def overload(server: Server, seconds: float, connections: int = MOST_CONNECTIONS) -> dict[str, Any]:
    sustainable = uvloop.run(_offer(server.port, 1e9, seconds / 5, 8))[200] / (seconds / 5)
    health, memory, client = [], [], Client(server.port)
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(uvloop.run, _offer(server.port, 10 * sustainable, seconds, connections))
        while not load.done():
            health.append(milliseconds(client.call, "GET", "/healthz"))
            memory.append(server.megabytes("RssAnon"))
            time.sleep(0.1)
    return {
        "sustainable /s": round(sustainable),
        "offered /s": round(load.result().total() / seconds),
        "statuses": dict(load.result()),
        "health": spread(health),
        "private MB, at a third and at the end": (memory[len(memory) // 3], memory[-1]),
    }


def soak(server: Server, seconds: float, pause: float) -> dict[str, Any]:
    """Each write replaces three values with three of one new batch, so an answer that mixes batches is torn."""
    deadline, counts = time.monotonic() + seconds, Counter[str]()
    batches: dict[tuple[int, int], str] = {}

    def write(client: Client, entity: int, rng: Random) -> None:
        batch = str(rng.randrange(10**9))
        facts = [{"relation": "supplier", "object": f"{name} {batch}"} for name in ("Oak", "Elm", "Ash")]
        version = client.call("PUT", f"/kp/m{entity}", {"label": f"Mill M{entity}", "facts": facts})["version"]
        batches[entity, version] = batch
        counts["writes"] += 1

    def read(client: Client, entity: int, rng: Random) -> None:
        knowledge = rng.choice(["grounded", "grounded", "grounded", "memory"])
        reply = client.call(
            "POST", "/answer", {"question": f"Who is the supplier of Mill M{entity}?", "knowledge": knowledge}
        )
        counts["reads"] += 1
        if knowledge == "grounded":
            seen = {answer.split()[1] for answer in reply["answers"]}
            version = reply["entities"][0]["version"] if seen else 0
            counts["torn"] += (
                len(reply["answers"]) != 3 or len(seen) != 1 or batches.get((entity, version), min(seen)) not in seen
            )
        if rng.random() < 0.1:
            client.call("POST", "/search", {"text": f"mill m{entity}"})

    def work(seed: int) -> None:
        client, rng = Client(server.port), Random(seed)
        while time.monotonic() < deadline:
            hot = int(time.monotonic() * 5) % SOAK_ENTITIES  # readers and writers meet on the same entity
            (write if seed == 0 else read)(client, hot, rng)
            time.sleep(pause * rng.random())

    for entity in range(SOAK_ENTITIES):
        write(Client(server.port), entity, Random(-entity))
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(work, seed) for seed in range(4)]
        time.sleep(seconds / 20)
        early = server.megabytes("VmRSS")
    for job in jobs:
        job.result()
    return {**counts, "resident MB, after a twentieth and at the end": (early, server.megabytes("VmRSS"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--overload", type=float, default=30, help="seconds")
    parser.add_argument("--soak", type=float, default=1200, help="seconds")
    parser.add_argument("--pause", type=float, default=0.2, help="most seconds between one client's requests")
    given = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with TemporaryDirectory() as folder, Server(Path(folder), "--demo") as server:
        if given.soak:
            show("mixed reads and writes", soak(server, given.soak, given.pause))
        if given.overload:
            show("ten times the sustainable load", overload(server, given.overload))


if __name__ == "__main__":
    main()
