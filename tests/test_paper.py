"""The paper's data sets in their usual formats, and its measures."""

import json

import pytest

from benchmarks.paper import datasets
from benchmarks.paper.datasets import Item

TACRED = {"token": ["Ada", "Byron", "joined", "Acme"], "subj_start": 0, "subj_end": 1, "obj_start": 3, "obj_end": 3}
TRIVIA = {"Data": [{"Question": "Who?", "Answer": {"Value": "Ada", "Aliases": ["Lovelace"]}}], "Version": 1.0}


@pytest.mark.parametrize(
    ("read", "name", "content", "expected"),
    [
        (datasets.entity_questions, "P50.test.json", [{"question": "Who?", "answers": ["Ada"]}], Item("Who?", ["Ada"])),
        (datasets.trivia_qa, "unfiltered-web-dev.json", TRIVIA, Item("Who?", ["Ada", "Lovelace"])),
        (datasets.trivia_qa, "test.jsonl", {"question": "Who?", "answer": ["Ada"]}, Item("Who?", ["Ada"])),
        (datasets.fever, "dev.jsonl", {"claim": "A.", "label": "REFUTES"}, Item("Claim: A.", ["refutes"], None, "A.")),
        (
            datasets.tacred,
            "test.json",
            [TACRED | {"relation": "per:employee_of"}],
            Item("Ada Byron joined Acme Relation of Ada Byron to Acme:", ["per employee of"], None, "Ada Byron, Acme"),
        ),
    ],
)
def test_the_usual_formats(tmp_path, read, name, content, expected):
    (tmp_path / name).write_text(json.dumps(content) + "\n")
    assert read(tmp_path / name) == read(tmp_path) == [expected]


def test_the_measures():
    assert datasets.exact_match(["the Beatles.", "Rome"], [Item("", ["x", "Beatles"]), Item("", ["Paris"])]) == 50
    truths = [Item("", [label]) for label in ("per age", "per title", "no relation", "no relation")]
    assert datasets.micro_f1(["per age", "no relation", "no relation", "no relation"], truths) == pytest.approx(200 / 3)
