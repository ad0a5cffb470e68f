"""Real kpserve and NATS servers on loopback, each in its own process, for benchmarks and tests."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx

KPSERVE = [sys.executable, "-m", "service"]
NATS = shutil.which("nats-server", path=f"{os.environ.get('PATH')}:/usr/sbin")
Found = TypeVar("Found")


def eventually(check: Callable[[], Found | None], seconds: float = 60) -> Found:
    deadline = time.monotonic() + seconds
    while not (found := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {seconds} s: {check}")
        time.sleep(0.01)
    return found


class Client:
    """Keeps its connection, and costs far less than httpx, so that timings are the server's."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def request(self, method: str, path: str, body: object = None, **headers: str) -> tuple[int, Any]:
        data = None if body is None else json.dumps(body).encode()
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        self.connection.request(method, path, data, {"Content-Type": "application/json", **named})
        response = self.connection.getresponse()
        return response.status, json.loads(response.read() or "null")

    def call(self, method: str, path: str, body: object = None, **headers: str) -> Any:
        status, reply = self.request(method, path, body, **headers)
        if status >= 400:
            raise AssertionError(f"{method} {path}: {status} {reply}")
        return reply

    def answer(self, question: str, knowledge: str = "grounded") -> Any:
        return self.call("POST", "/answer", {"question": question, "knowledge": knowledge})["answer"]


class Process:
    def __init__(self, command: list[str], **options: Any) -> None:
        self._log = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(command, stderr=self._log, **options)

    @property
    def output(self) -> str:
        return Path(self._log.name).read_text()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait(90)
        self._log.close()


class Server(Process):
    def __init__(self, store: Path, *flags: str, **options: Any) -> None:
        started, self.store = time.perf_counter(), store
        super().__init__([*KPSERVE, "serve", "--store", str(store), "--port", "0", *flags], **options)
        self.port = eventually(self._announced_port, 600)
        self.url = f"http://127.0.0.1:{self.port}"
        Client(self.port).call("GET", "/healthz")
        self.seconds_to_start = time.perf_counter() - started
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def _announced_port(self) -> int | None:
        if self.process.poll() is not None:
            raise AssertionError(self.output)
        address = re.search(r"Serving .* on http://\S+:(\d+)", self.output)
        return int(address[1]) if address else None

    def ready(self) -> Self:
        eventually(lambda: self.http.get("/readyz").is_success)
        return self

    def answer(self, question: str, **fields: object) -> Any:
        return self.http.post("/answer", json={"question": question, **fields}).raise_for_status().json()

    def megabytes(self, field: str) -> float:
        """A line of Linux's /proc/PID/status, such as VmRSS or RssAnon."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return round(int(status.partition(f"{field}:")[2].split()[0]) / 1024, 1)

    def __exit__(self, *_: object) -> None:
        self.http.close()
        super().__exit__()


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [item.getsockname()[1] for item in sockets]
    for item in sockets:
        item.close()
    return ports


class Nats(Process):
    """`routes` are the cluster ports of all nodes, this one's first."""

    def __init__(self, folder: Path, port: int, routes: list[int] | None = None) -> None:
        command = [str(NATS), "-js", "-a", "127.0.0.1", "-p", str(port), "-sd", str(folder), "-n", f"node{port}"]
        if routes:
            urls = [f"nats://127.0.0.1:{route}" for route in routes]
            command += ["--cluster_name", "test", "--cluster", urls[0], "--routes", ",".join(urls)]
        super().__init__(command)
        self.url = f"nats://127.0.0.1:{port}"
        eventually(lambda: "Server is ready" in self.output)
