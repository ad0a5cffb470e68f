"""Edits zsRE facts one after another, restarts, and asks for them from the KPs alone."""

import gzip
import json
from collections import defaultdict
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.common import Bench, import_rows, milliseconds, show, spread
from kpstore.changes import Update
from kpstore.records import Edit, Fact
from service.memory import Memory
from service.schemas import AnswerRequest
from service.scoring import ask_all, percent, plain

OTHER_FACTS = 10


def _answers(memory: Memory, asked: list[tuple[str, str]], given: bool = True, least: float | None = None) -> list[str]:
    requests = [
        AnswerRequest(question=q, entities=[entity] if given else None, knowledge="memory", min_confidence=least)
        for entity, q in asked
    ]
    return [plain(answer.answer or "") for answer in ask_all(memory, requests)]


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, facts=3000)
    with gzip.open(bench.data / "zsre/Zero_Shot_RE.json.gz") as file:
        rows: dict[str, Any] = {next(iter(row["topic_entity"])): row for row in json.load(file) if row["topic_entity"]}
    for row in rows.values():
        row["relation"] = row["input"].partition(" [SEP] ")[2]
    rng, values = Random(0), defaultdict(list)
    for row in rows.values():
        values[row["relation"]].append(row["answer"])
    ids = rng.sample(sorted(rows), len(rows))
    edited, untouched = ids[: given.facts], ids[given.facts :]

    def entity(qid: str) -> dict[str, Any]:
        """It starts with a wrong value; the edit makes it right."""
        own = rows[qid]["relation"]
        wrong = rng.choice([value for value in values[own] if value != rows[qid]["answer"]] or ["unknown"])
        others = rng.sample(sorted(values.keys() - {own}), OTHER_FACTS)
        facts = [(own, wrong), *((relation, rng.choice(values[relation])) for relation in others)]
        return {
            "id": qid,
            "label": rows[qid]["topic_entity"][qid],
            "facts": [{"relation": r, "object": o} for r, o in facts],
        }

    controls = [(qid, rows[qid]["template_questions"][0]) for qid in untouched]
    with TemporaryDirectory(dir=bench.work) as folder:
        with Memory(bench.settings(Path(folder))) as memory:
            import_rows(memory, map(entity, ids))
            before, times = _answers(memory, controls), []
            memory.drafter.forget()
            for qid in edited:
                edit = Edit(set=[Fact(relation=rows[qid]["relation"], object=rows[qid]["answer"])])
                times.append(milliseconds(lambda change: memory.write(change).result(), Update(qid, edit)))
        show(f"{len(edited)} edits", spread(times))
        with Memory(bench.settings(Path(folder))) as memory:
            first = [(qid, rows[qid]["template_questions"][0]) for qid in edited]
            rephrased = [(qid, rng.choice(rest)) for qid in edited if (rest := rows[qid]["template_questions"][1:])]
            for title, asked, gold, least in (
                ("new answer, gold entity", first, True, None),
                ("new answer, gold entity, never abstaining", first, True, 0),
                ("under rephrasing, gold entity", rephrased, True, None),
                ("under rephrasing, gold entity, never abstaining", rephrased, True, 0),
                ("new answer, from the question alone", first, False, None),
            ):
                got = zip(asked, _answers(memory, asked, gold, least), strict=True)
                show(
                    f"memory: {title}",
                    percent([text == plain(rows[qid]["answer"]) for (qid, _), text in got]),
                    len(asked),
                )
            same = [old == new for old, new in zip(before, _answers(memory, controls), strict=True)]
            show("memory: other entities' answers unchanged", percent(same), len(same))


if __name__ == "__main__":
    main()
