"""Questions answered from sentences alone, about `tekgen` subjects that training never read."""

from collections import defaultdict
from random import Random
from typing import Any

from benchmarks.accuracy import MODES
from benchmarks.common import Bench, import_rows, show
from benchmarks.graph import Graph
from models.training.corpus import is_test_subject, json_lines
from models.training.domains import property_phrasings
from service.schemas import AnswerRequest
from service.scoring import ask_all, percent, plain


def main() -> None:
    bench, _ = Bench.from_arguments(__doc__)
    rows = [row for path in sorted((bench.data / "tekgen").glob("*.gz")) for row in json_lines(path)]
    entities: dict[str, Any] = {}
    answers = defaultdict(set)
    for row in (row for row in rows if is_test_subject(row["sub"])):
        entity = entities.setdefault(
            row["sub"], {"id": f"text:{row['sub']}", "label": row["sub_label"], "sentences": []}
        )
        entity["sentences"].append(row["sent"])
        if row["obj_label"].lower() in row["sent"].lower():  # otherwise no reader could find it there
            answers[row["sub"], row["rel"], row["rel_label"].strip()].add(plain(row["obj_label"]))
    rng, phrasings, asked = Random(0), property_phrasings(), []
    for subject, pid, relation in answers:
        template = rng.choice(phrasings[pid][0]) if pid in phrasings else f"What is the {relation} of {{}}?"
        asked.append((entities[subject]["id"], template.replace("{}", entities[subject]["label"])))
    names = [{"id": qid, "label": row["label"]} for qid, row in Graph(bench).entities.items()]
    for title, known in (("with the graph's names", names), ("with no other names", [])):
        with bench.scratch_store(
            [*known, *({"id": e["id"], "label": e["label"]} for e in entities.values())]
        ) as memory:
            import_rows(memory, entities.values())
            for mode in MODES:
                for least in (None, 0):
                    requests = [
                        AnswerRequest(question=q, entities=[e], knowledge=mode, min_confidence=least) for e, q in asked
                    ]
                    got = list(
                        zip((plain(a.answer or "") for a in ask_all(memory, requests)), answers.values(), strict=True)
                    )
                    show(
                        f"{title}, {mode}{', never abstaining' * (least == 0)}",
                        f"exact {percent([text in true for text, true in got])}",
                        f"holds the answer {percent([any(value in text for value in true) for text, true in got])}",
                        f"answered {percent([bool(text) for text, _ in got])} of {len(got)}",
                    )


if __name__ == "__main__":
    main()
