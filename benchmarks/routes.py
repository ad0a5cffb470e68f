"""Times every route and command on the demo, with a usual input and with one ten times as large."""

import json
import subprocess
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.common import Bench, milliseconds, show
from benchmarks.server import KPSERVE, Server
from models.pack import Pack
from models.training.domains import training_domains

SIZES = (1, 10)
PADDING = "I have been wondering about this for a while now. "
_FRESH = count()


def _facts(size: int) -> list[dict[str, str]]:
    """Values that the server has not seen, so that none is drafted already."""
    relations = [relation for domain in training_domains()[: 2 * size] for relation in domain.relations][: 8 * size]
    return [{"relation": r.names[0], "object": f"{r.values[0]} {next(_FRESH)}"} for r in relations]


def _table(rows: int) -> str:
    return "id,name,town,owner\n" + "".join(
        f"s{n},Shop {n},Town {n % 97},Owner {n}\n" for n in (next(_FRESH) for _ in range(rows))
    )


def _requests(size: int, trains: bool) -> Iterator[tuple[str, str, Callable[[], dict[str, Any]]]]:
    """-> the method, the path, and what makes the arguments. Texts, lists and pages grow with `size`."""
    lead = PADDING * (size - 1)
    question, claim = f"{lead}Where was Marie Curie born?", f"{lead}Berlin is the capital of Germany."
    bodies: dict[str, dict[str, Any]] = {
        "/answer": {"question": question},
        "/answer?memory": {"question": question, "knowledge": "memory"},
        "/answer?none": {"question": question, "knowledge": "none"},
        "/answer?two-hops": {"question": f"{lead}Where was the author of Emma born?"},
        "/answers": {"requests": [{"question": f"Where was Marie Curie born? {n}"} for n in range(32 * size)]},
        "/link": {"text": "Did Marie Curie live in Paris? " * size},
        "/search": {"text": f"{lead}the Polish chemist who discovered radium", "k": 10 * size},
        "/v1/chat/completions": {
            "model": "kpserve",
            "messages": [{"role": "user", "content": "Who wrote Emma?"}] * size,
        },
    }
    if not trains:
        bodies |= {
            "/verify": {"claim": claim},
            "/complete": {"text": f"{lead}The capital of France is"},
            "/probe": {"text": f"{lead}The currency of Germany is [MASK]."},
            "/relation": {"text": claim, "mentions": ["Berlin", "Germany"]},
            "/type": {"text": claim, "mentions": ["Berlin"]},
        }
    for path, body in bodies.items():
        yield "POST", path, {"json": body}.copy
    yield "PUT", "/kp/timed", lambda: {"json": {"label": "Timed Thing", "facts": _facts(size)}}
    yield "PATCH", "/kp/timed", lambda: {"json": {"set": _facts(1)[:1]}}
    for path in ("/kp/timed", "/kp/timed/vectors", f"/kp/timed/neighbors?k={10 * size}", f"/kp?limit={10 * size}"):
        yield "GET", path, dict
    yield "POST", "/imports?wait=true", lambda: {"content": _table((2 if trains else 100) * size)}
    for path in ("/info", "/metrics", "/export", "/backup", "/") if size == 1 else ():
        yield "GET", path, dict


def _routes(server: Server, trains: bool) -> None:
    def call(method: str, path: str, arguments: dict[str, Any]) -> None:
        server.http.request(method, path, **arguments, timeout=600).raise_for_status()

    times: dict[str, list[str]] = {}
    for size in SIZES:
        for method, path, make in _requests(size, trains):
            is_slow = path.startswith(("/imports", "/export", "/backup")) or (trains and method in ("PUT", "PATCH"))
            own = [milliseconds(call, method, path, make()) for _ in range(1 if is_slow else 9)]
            times.setdefault(f"{method} {path.split('=')[0]}", []).append(f"{median(own):9.1f} ms")
    for title, figures in times.items():
        show(title, *figures)


def _commands(store: Path, folder: Path, trains: bool) -> None:
    def run(*arguments: str) -> None:
        subprocess.run([*KPSERVE, *arguments], check=True, capture_output=True)

    show("kpserve --help", f"{milliseconds(run, '--help'):9.0f} ms")
    commands = {"ask": ["Who wrote Emma?"], "export": [str(folder / "export")], "backup": [str(folder / "backup")]}
    for size in SIZES:
        (folder / f"{size}.csv").write_text(_table((2 if trains else 100) * size))
        example = json.dumps({"question": "Who wrote Emma?", "answer": "Jane Austen"})
        (folder / f"{size}.jsonl").write_text(f"{example}\n" * 10 * size)
        commands |= {f"import {size}x": [str(folder / f"{size}.csv")], f"eval {size}x": [str(folder / f"{size}.jsonl")]}
    for name, arguments in (commands | {"erase": ["timed"]}).items():
        show(f"kpserve {name}", f"{milliseconds(run, name.split()[0], *arguments, '--store', str(store)):9.0f} ms")


def main() -> None:
    bench, _ = Bench.from_arguments(__doc__)
    trains = Pack.load(bench.pack).trains
    with TemporaryDirectory(dir=bench.work) as folder:
        with Server(Path(folder) / "store", "--demo", "--pack", bench.pack) as server:
            show("first start, with the demo", f"{server.seconds_to_start:.1f} s")
            _routes(server, trains)
            show("resident memory, every route used", f"{server.megabytes('VmRSS')} MB")
        _commands(server.store, Path(folder), trains)


if __name__ == "__main__":
    main()
