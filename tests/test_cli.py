import json
import shutil

import pytest

from service.commands.serve import DEMO
from tests.helpers import kpserve, one_message

QUESTION = "What is the capital of Germany?"


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    path = tmp_path_factory.mktemp("filled")
    assert kpserve("import", DEMO, "--store", path).stdout.startswith("Imported 70 entities")
    return path


@pytest.fixture
def store(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "store")


def test_ask_takes_its_flags_from_the_environment(filled):
    assert kpserve("ask", QUESTION, KPSERVE_STORE=str(filled)).stdout == "Berlin\n"
    reply = kpserve("ask", QUESTION, "--as-json", "--store", filled, KPSERVE_KNOWLEDGE="memory", KPSERVE_STORE="absent")
    assert json.loads(reply.stdout)["knowledge"] == "memory"


def test_import_and_ask_through_a_server(server, tmp_path):
    (tmp_path / "facts.csv").write_text("subject,relation,object\nRook Tower,architect,Una Pell\nbroken\n")
    imported = kpserve("import", tmp_path / "facts.csv", "--url", server.url)
    assert imported.returncode == 1 and "facts.csv:3: " in imported.stderr
    assert kpserve("ask", "Who is the architect of Rook Tower?", "--url", server.url).stdout == "Una Pell\n"
    assert kpserve("ask", "Who owns Zorblax?", "--url", server.url).stdout.startswith("No answer")


def test_eval_scores_each_mode(filled, tmp_path):
    examples = [
        {"question": QUESTION, "subject": "Q183", "property": "capital", "answer": "Q64"},
        {"question": "Where was Marie Curie born?", "entity": "Q7186", "answer": "Not Warsaw"},
        {"question": "What is the shoe size of Alan Turing?", "entity": "Q7251", "answer": None},
    ]
    (tmp_path / "questions.jsonl").write_text("\n".join(map(json.dumps, examples)))
    output = kpserve("eval", tmp_path / "questions.jsonl", "--store", filled, "--as-json").stdout
    rows = [json.loads(line) for line in output.splitlines()]
    assert [row["knowledge"] for row in rows] == ["grounded", "grounded", "memory", "memory", "none"]
    assert {(row["any_true"], row["abstains_when_it_should"]) for row in rows[:4]} == {(50, 100)}


def test_eval_alone_lists_what_does_not_read_back(tmp_path):
    (tmp_path / "facts.csv").write_text(
        f"subject,relation,object\nRook,architect,Una Pell\nRook,history,{'long ' * 99}\n"
    )
    kpserve("import", tmp_path / "facts.csv", "--store", tmp_path / "store")
    failure, total = kpserve("eval", "--store", tmp_path / "store").stdout.splitlines()
    assert failure.startswith("Rook: history: long") and total == "1 of 2 facts read back."


def test_a_second_process_is_refused(server):
    assert "Another process" in one_message(kpserve("serve", "--store", server.store, "--port", 0))


def test_a_port_in_use(server, tmp_path):
    assert "Cannot listen" in one_message(kpserve("serve", "--store", tmp_path, "--port", server.url.split(":")[-1]))


@pytest.mark.parametrize(
    ("pattern", "harm", "cause"),
    [
        ("data-*/data.mdb", lambda data: data[: len(data) // 2], "damaged"),
        ("data-*/data.mdb", lambda data: b"", "damaged"),
        ("data-*/data.mdb", lambda data: b"x" * len(data), "damaged"),
        ("data-*/data.mdb", lambda data: data[:8192] + bytes(len(data) - 8192), "damaged"),
        ("store.json", lambda data: data[:10], "damaged"),
        ("store.json", lambda data: None, "damaged"),
        ("store.json", lambda data: b'{"format": 2}', "format 2"),
        ("pack-*/reader.safetensors", lambda data: data[:-1], "reader.safetensors"),
    ],
    ids=range(8),
)
def test_a_damaged_store_gives_one_message_and_is_left_alone(store, pattern, harm, cause):
    [file] = store.glob(pattern)
    harmed = harm(file.read_bytes())
    file.unlink() if harmed is None else file.write_bytes(harmed)
    [data] = store.glob("data-*/data.mdb")
    before = data.read_bytes()
    assert cause in one_message(kpserve("serve", "--store", store, "--port", 0))
    assert data.read_bytes() == before


def test_a_model_that_cannot_be_downloaded(tmp_path):
    offline = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    result = kpserve("serve", "--store", tmp_path / "store", "--port", 0, **offline)
    assert "google/flan-t5-small" in one_message(result)


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "other files" in one_message(kpserve("import", DEMO, "--store", tmp_path))
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--port", "many"], "port"),
        (["ask", "Who?"], "no store"),
        (["import", "absent.csv"], "absent.csv"),
        (["serve", "--pack", "absent"], "drafted-small"),
    ],
)
def test_mistakes_are_named(tmp_path, arguments, cause):
    assert cause in one_message(kpserve(*arguments, "--store", tmp_path / "store"))
