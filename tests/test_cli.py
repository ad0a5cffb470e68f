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


def test_a_dry_run_shows_the_columns_and_saves_a_mapping_to_correct(server, tmp_path):
    table, mapping = tmp_path / "parts.csv", tmp_path / "parts.json"
    table.write_text("Part;Maker;Weight\nHex Bolt;Zembla Works;1,10\n")
    refused = kpserve("import", table, "--dry-run", "--save-mapping", mapping, "--store", tmp_path / "store")
    assert "--mapping" in one_message(refused) and "Zembla Works" in refused.stdout
    assert not (tmp_path / "store").exists()
    saved = json.loads(mapping.read_text())
    mapping.write_text(json.dumps({"columns": saved["columns"] | {"Part": "label", "Maker": "link"}}))
    flags = ["--mapping", mapping, "--url", server.url]
    assert "2 added" in kpserve("import", table, "--dry-run", *flags).stdout
    assert server.http.get("/kp/Hex Bolt").status_code == 404
    assert kpserve("import", table, *flags).returncode == 0
    assert server.answer("What does Zembla Works make?")["answer"] == "Hex Bolt"


def test_pruning_through_a_server_waits_for_a_yes(server, tmp_path):
    server.http.post("/imports?wait=true&source=yard", content="id,name\ny1,Yard One\ny2,Yard Two\n")
    (tmp_path / "yard.csv").write_text("id,name\ny1,Yard One\ny3,Yard Three\n")
    command = ["import", tmp_path / "yard.csv", "--store", server.store, "--source", "yard", "--prune"]
    command += ["--ids", "y1,y2"]
    held = kpserve(*command)
    assert held.returncode == 1 and "--yes" in held.stderr and server.http.get("/kp/y2").is_success
    assert "1 deleted" in kpserve(*command, "--yes").stdout
    assert [server.http.get(f"/kp/y{n}").status_code for n in (1, 2, 3)] == [200, 404, 404]


@pytest.mark.parametrize(
    ("query", "mapping", "cause"),
    [("prune=true", "", "source"), ("encoding=hex", "", "encoding"), ("", '{"columns": {"a": "lnk"}}', "columns.a")],
)
def test_bad_options_of_an_upload_are_named(http, query, mapping, cause):
    reply = http.post(f"/imports?{query}", files={"files": b"id,a\n"}, data={"mapping": mapping})
    assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_a_served_store_exports_a_folder_that_imports(server, tmp_path):
    assert kpserve("export", tmp_path, "--url", server.url).returncode == 0
    assert "exists" in one_message(kpserve("export", tmp_path, "--url", server.url))
    again = json.loads(kpserve("import", tmp_path, "--url", server.url, "--as-json").stdout)
    assert again["entities"] >= 70 and not any(again["changed"].values())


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
