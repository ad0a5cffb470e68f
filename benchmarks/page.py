"""The map of the whole graph: what its layout costs the server, how well it groups types, and how quickly it draws."""

import time
from itertools import cycle
from pathlib import Path

import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.browser import chromium
from benchmarks.common import Bench, milliseconds, show, spread
from benchmarks.graph import Graph
from benchmarks.server import Client, Server

_FRAMES = """async (zoom) => {
    const { plot } = await import("./static/map.js");
    const times = [];
    plot.reset();
    plot.zoomBy(zoom);
    for (let frame = 0; frame < 60; frame++) {
        const started = performance.now();
        plot.zoomBy(1.005);
        plot.draw();
        plot.context.getImageData(0, 0, 1, 1); // waits until the frame is painted
        times.push(performance.now() - started);
        await new Promise(requestAnimationFrame);
    }
    return times;
}"""


def _child_megabytes(server: Server) -> float:
    try:
        tasks = Path(f"/proc/{server.process.pid}/task").glob("*/children")
        statuses = [Path(f"/proc/{pid}/status").read_text() for task in tasks for pid in task.read_text().split()]
        return max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024
    except (OSError, ValueError, IndexError):  # there is none, or it has just ended
        return 0


def _layout(server: Server, questions: list[str]) -> None:
    client, asked = Client(server.port), cycle(questions)
    show("questions, idle", spread([milliseconds(client.answer, next(asked)) for _ in range(200)]))
    before, started, times, child = server.megabytes("RssAnon"), time.perf_counter(), [], 0.0
    while client.call("GET", "/map?limit=0")["status"] == "computing":
        times += [milliseconds(client.answer, next(asked)) for _ in range(3)]
        child = max(child, _child_megabytes(server))
        time.sleep(0.5)
    show("layout", f"{time.perf_counter() - started:.0f} s", f"{child:.0f} MB in its own process")
    show("questions meanwhile", spread(times))
    show("GET /map", f"{milliseconds(server.http.get, '/map'):.0f} ms")
    show("the server's private memory, before and after", before, server.megabytes("RssAnon"), "MB")


def _grouping(server: Server) -> None:
    reply = server.http.get("/map").json()
    types = np.array(reply["type"])
    points, types = np.c_[reply["x"], reply["y"]][types >= 0], types[types >= 0]
    nearest = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)
    same, chance = np.mean(types[nearest] == types[:, None]), np.square(np.bincount(types) / len(types)).sum()
    show(f"{len(reply['ids'])} points; ten nearest of the same type", f"{same:.1%}", f"by chance {chance:.1%}")


def _frames(server: Server) -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(f"{server.url}/#map")
        page.wait_for_selector("#legend .chip")
        for zoom in (1, 4, 10, 40):
            show(f"a frame at {zoom}x, without a GPU", spread(page.evaluate(_FRAMES, zoom)))


def main() -> None:
    bench, _ = Bench.from_arguments(__doc__)
    graph = Graph(bench)
    with Server(graph.whole_store()) as server:
        _layout(server, [example.question for example in graph.valid])
        _grouping(server)
        _frames(server)


if __name__ == "__main__":
    main()
