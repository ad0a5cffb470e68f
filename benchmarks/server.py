"""A real server in its own process, and a plain keep-alive client for timing it."""

import http.client
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def call(self, method: str, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, data, {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        text = response.read()
        if response.status >= 400:
            raise SystemExit(f"{method} {path}: {response.status} {text!r}")
        return json.loads(text or "null")

    def answer(self, question: str, knowledge: str = "grounded") -> Any:
        return self.call("POST", "/answer", {"question": question, "knowledge": knowledge})["answer"]


class Server:
    def __init__(self, process: subprocess.Popen[str], port: int, started: float) -> None:
        self.process, self.port = process, port
        Client(port).call("GET", "/readyz")
        self.seconds_to_ready = perf_counter() - started

    def megabytes(self, field: str) -> int:
        """A line of Linux's /proc/PID/status, such as VmRSS or RssAnon."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) // 1024


@contextmanager
def serving(store: Path, pack: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "service", "serve", "--store", str(store), "--pack", pack, "--port", "0"]
    started = perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                if address := re.search(r"http://127.0.0.1:(\d+)", line):
                    yield Server(process, int(address[1]), started)
                    return
                print(line, end="")
            raise SystemExit("The server did not start.")
        finally:
            process.terminate()
