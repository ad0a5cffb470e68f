"""Imports: their time, size and memory, what a nightly one costs, and how soon a change on Wikidata is answered.

`--only` names the parts to run. `whole` builds the whole graph's store, `again` needs it, and the rest are small.
"""

import gzip
import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.common import Bench, milliseconds, show, spread
from benchmarks.fake_wikidata import FakeWikidata, item
from benchmarks.graph import FILES, Graph
from benchmarks.server import KPSERVE, Client, Process, Server, eventually
from kpstore.changes import Drafts, Source, Statement
from kpstore.importing import ImportFile, ImportReport
from models.pack import Pack
from models.writer import draft
from service.importer import Workers, import_files
from service.memory import Memory

Triple = tuple[str, str, str]
BARE_BATCH = 2048
QUESTION_GAP = 0.03  # seconds


class Run(NamedTuple):
    seconds: float  # of the whole command, from its start
    peak_megabytes: float  # private
    report: dict[str, Any]


def _import(bench: Bench, store: Path, files: Sequence[Path], *flags: str) -> Run:
    command = [*KPSERVE, "import", *map(str, files), "--store", str(store), "--pack", bench.pack, "--as-json", *flags]
    started, peak = time.perf_counter(), 0
    with TemporaryDirectory() as folder, (Path(folder) / "report").open("w+") as output:
        process = subprocess.Popen(command, stdout=output)
        while process.poll() is None:
            with suppress(OSError, IndexError):  # it has just ended
                peak = max(
                    peak, int(Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2].split()[0])
                )
            time.sleep(0.05)
        if process.returncode:
            raise SystemExit(f"The import ended with {process.returncode}.")
        return Run(time.perf_counter() - started, peak / 1024, json.loads(Path(output.name).read_text()))


def _triples(graph: Graph, subjects: Iterable[str]) -> Iterator[Triple]:
    return ((subject, pid, value) for subject in subjects for pid, value in graph.facts[subject])


def _write_triples(path: Path, triples: Iterable[Triple]) -> Path:
    with gzip.open(path, "wt", encoding="utf-8") as file:
        file.writelines("\t".join(triple) + "\n" for triple in [("subject", "property", "object"), *triples])
    return path


def _slice(graph: Graph, facts: int, folder: Path) -> list[Path]:
    """Random subjects with about that many facts, and the names of all that they refer to."""
    subjects, count = [], 0
    for subject in Random(0).sample(sorted(graph.facts), len(graph.facts)):
        if count < facts:
            subjects.append(subject)
            count += len(graph.facts[subject])
    triples, records, own = list(_triples(graph, subjects)), graph.entities | graph.properties, set(subjects)
    named = [records[part] for part in sorted({part for triple in triples for part in triple} & records.keys())]
    rows = (row if row["id"] in own else {**row, "description": None} for row in named)
    (names := folder / f"names-{facts}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [names, _write_triples(folder / f"triples-{facts}.tsv.gz", triples)]


def _whole_store(bench: Bench) -> tuple[Path, Path]:
    """-> the store, and the file that notes how long it took"""
    store = bench.work / f"whole-{Pack.load(bench.pack).writer_id}"
    return store, store.with_name(store.name + ".seconds")


def whole(graph: Graph, folder: Path, facts: int) -> None:
    store, note = _whole_store(graph.bench)
    run = _import(graph.bench, folder / "whole", [graph.bench.data / "wikidata" / name for name in FILES])
    size = sum(file.stat().st_size for file in (folder / "whole").glob("data-*/*"))
    shutil.rmtree(store, ignore_errors=True)
    (folder / "whole").rename(store)
    note.write_text(str(run.seconds))
    show(f"{run.report['entities']:,} entities and {run.report['facts']:,} facts in one import", f"{run.seconds:.0f} s")
    show("the store with its index; peak private memory", f"{size / 1e9:.2f} GB", f"{run.peak_megabytes:.0f} MB")


def again(graph: Graph, folder: Path, facts: int) -> None:
    """One fact in a hundred gets another of the values that its property has."""
    (store, note), rng = _whole_store(graph.bench), Random(0)
    triples = list(_triples(graph, list(graph.facts)))
    values: dict[str, list[str]] = {}
    for _, pid, value in triples:
        values.setdefault(pid, []).append(value)
    for at in rng.sample(range(len(triples)), len(triples) // 100):
        subject, pid, value = triples[at]
        others = (other for other in rng.choices(values[pid], k=200) if (pid, other) not in graph.facts[subject])
        triples[at] = subject, pid, next(others, value)
    files = [*(graph.bench.data / "wikidata" / name for name in FILES[:2]), _write_triples(folder / "new.gz", triples)]
    copy = shutil.copytree(store, folder / "again")
    for title in ("the same import again, with 1% changed", "and once more, unchanged"):
        run = _import(graph.bench, copy, files)
        share = f"{run.seconds / float(note.read_text()):.1%} of the first" if note.exists() else ""
        show(title, f"{run.seconds:.1f} s", share, f"{run.report['changed']['replaced']:,} facts replaced")


def scaling(graph: Graph, folder: Path, facts: int) -> None:
    runs = [_import(graph.bench, folder / str(size), _slice(graph, size, folder)) for size in (facts, 10 * facts)]
    for run in runs:
        show(f"{run.report['facts']:,} facts", f"{run.seconds:.1f} s", f"{run.peak_megabytes:.0f} MB")
    show("ten times the input", f"{runs[1].seconds / runs[0].seconds:.1f} times the time")


def rate(graph: Graph, folder: Path, facts: int) -> None:
    """The bare encoder gets each distinct statement that the import drafted, once, in large batches."""
    files, asked = [ImportFile(path.name, path) for path in _slice(graph, facts, folder)], dict[Source, None]()
    with Memory(graph.bench.settings(folder / "rate")) as memory:
        memory.warm_up()

        def noting(sources: list[Source]) -> Drafts:
            asked.update(dict.fromkeys(sources))
            return memory.drafter(sources)

        importing = milliseconds(import_files, memory, files, report := ImportReport(), None, Workers(noting, 1))
        statements, bare = (source for source in asked if isinstance(source, Statement)), 0.0
        while passages := [memory.reader.vocabulary.fact(*source) for source in islice(statements, BARE_BATCH)]:
            bare += milliseconds(draft, memory.reader.engine, passages)
    rates = [f"{1000 * report.facts / time:.0f} facts/s" for time in (importing, bare)]
    show("an import; the bare encoder on the same facts; their ratio", *rates, f"{bare / importing:.0%}")


def answers(graph: Graph, folder: Path, facts: int) -> None:
    asked = graph.rich[:100]
    (rows := folder / "asked.jsonl").write_text(
        "\n".join(json.dumps(graph.as_text_entity(q.entity or "")) for q in asked)
    )
    _import(graph.bench, folder / "answers", [rows])
    uploads = [("files", (path.name, path.read_bytes())) for path in _slice(graph, facts, folder)]
    with Server(folder / "answers", "--pack", graph.bench.pack) as server:
        client, questions = Client(server.port), cycle(example.question for example in asked)

        def timed(count: int) -> list[float]:
            times = []
            for question in islice(questions, count):
                time.sleep(QUESTION_GAP)
                times.append(milliseconds(client.answer, question))
            return times

        timed(20)
        idle, busy = timed(min(500, facts // 20)), list[float]()
        job = server.http.post("/imports", files=uploads).json()["id"]
        while client.call("GET", f"/imports/{job}")["status"] not in ("done", "failed"):
            busy += timed(20)
    ratio = statistics.quantiles(busy, n=100)[98] / statistics.quantiles(idle, n=100)[98]
    show("/answer when idle", spread(idle))
    show("/answer during an import, and its p99 against idle", spread(busy), f"{ratio:.1f} times")


def stream(graph: Graph, folder: Path, facts: int) -> None:
    """Each change links to an entity that is new to the store, so it takes two fetches."""
    towns = {qid: row["label"] for qid, row in islice(graph.entities.items(), 1000, 1030)}
    known = [
        item("Q900000001", "Tesmira Volk", P19="Q900000002"),
        item("Q900000002", "Astwold"),
        item("P19", "birthplace"),
    ]
    with FakeWikidata(*known, *(item(*town) for town in towns.items())) as site:
        flags = ["--wikidata-url", site.api_url]
        with Server(folder / "stream", "--pack", graph.bench.pack, *flags) as server:
            client, times = Client(server.port), []
            client.call("POST", "/kp/Q900000001/refresh")
            with Process(
                [
                    *KPSERVE,
                    "sync",
                    "--url",
                    server.url,
                    "--position",
                    str(folder / "position"),
                    *flags,
                    "--wikidata-stream",
                    site.stream_url,
                ]
            ):
                eventually(lambda: site.connections)
                for qid, town in towns.items():
                    site.edit(item("Q900000001", "Tesmira Volk", P19=qid))
                    times.append(
                        milliseconds(
                            eventually, lambda town=town: client.answer("Where was Tesmira Volk born?") == town
                        )
                    )
    show("a change on a loopback stream, until the new answer", spread(times))


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, only="scaling,rate,answers,stream", facts=10_000)
    parts = {part.__name__: part for part in (whole, again, scaling, rate, answers, stream)}
    graph = Graph(bench)
    for part in [parts[name] for name in given.only.split(",")]:
        with TemporaryDirectory(dir=bench.work) as folder:
            part(graph, Path(folder), given.facts)


if __name__ == "__main__":
    main()
