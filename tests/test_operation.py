"""Backups, erasure, logs, and short forms of the fault and load benchmarks."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks import faults, load
from benchmarks.fake_wikidata import FakeWikidata
from benchmarks.server import Server, eventually
from kpstore.changes import Delete
from kpstore.errors import WriteFailed
from service.memory import Memory
from service.settings import Settings
from tests.helpers import ask, facts, files_holding, import_text, kpserve, one_message, put


def test_no_acknowledged_write_is_lost_to_a_kill(tmp_path):
    acknowledged, problems = faults.kills(tmp_path, 3)
    assert acknowledged >= 3 and problems == []


def test_no_answer_comes_from_a_half_applied_write(tmp_path, monkeypatch):
    monkeypatch.setattr(load, "SOAK_ENTITIES", 3)
    with Server(tmp_path) as server:
        result = load.soak(server, seconds=3, pause=0)
    assert result["reads"] > 0 and result["torn"] == 0


def test_overload_gets_only_200_and_429(tmp_path):
    with Server(tmp_path, "--demo", "--max-queue", "8") as server:
        assert load.overload(server, seconds=2, connections=200)["statuses"].keys() == {200, 429}


def test_a_question_past_its_deadline_gets_429(tmp_path):
    with Server(tmp_path, "--deadline", "0.000000001") as server:
        late = server.http.post("/answer", json={"question": "Who?"})
    assert (late.status_code, late.headers["retry-after"]) == (429, "1")


def test_sigterm_lets_a_running_write_finish(tmp_path):
    large = {"label": "Large", "facts": [{"relation": "part", "object": f"part number {n}"} for n in range(3000)]}
    with Server(tmp_path) as server, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(server.http.put, "/kp/large", json=large)
        eventually(lambda: 'stage="commit"' in server.http.get("/metrics").text)
        server.process.send_signal(signal.SIGTERM)
        assert (writing.result().status_code, server.process.wait(60)) == (201, 0)


def test_logs_are_json_with_request_ids_and_no_user_text(server, http):
    reply = http.post("/answer", json={"question": "Who is Xylophonia?"}, headers={"X-Request-Id": "trace-7"})
    assert reply.headers["x-request-id"] == "trace-7"
    assert http.get("/kp/Xylophonia", headers={"X-Request-Id": 'a"b'}).headers["x-request-id"].isalnum()
    [line] = [line for line in map(json.loads, server.output.splitlines()) if line.get("request_id") == "trace-7"]
    assert (line["route"], line["status"]) == ("/answer", 200)
    assert "Xylophonia" not in server.output


def test_a_backup_while_serving_restores(tmp_path):
    with Server(tmp_path / "live", "--demo", "--read-key", "reader") as live:
        assert kpserve("backup", tmp_path / "backup", "--store", live.store).returncode == 0
        assert "not empty" in one_message(kpserve("backup", tmp_path / "backup", "--store", live.store))
        assert kpserve("erase", "Q183", "--store", live.store).returncode == 0
    assert not (tmp_path / "backup/api.key").exists()
    assert kpserve("backup", tmp_path / "second", "--store", tmp_path / "backup").returncode == 0
    assert faults.contents(tmp_path / "second") == faults.contents(tmp_path / "backup")
    with Memory(Settings(store=tmp_path / "second")) as restored:
        assert ask(restored, "What is the capital of Germany?").answer == "Berlin"
        assert restored.neighbours("Q183", 1).entities


@pytest.mark.parametrize("deleted_first", [False, True])
def test_erasing_removes_the_bytes_and_bars_imports(tmp_path, deleted_first):
    others = "".join(f"other{n},note,text {n},\n" for n in range(300))
    rows = "subject,relation,object,object_id\nzebulon,secret,xylophone,\n" + others
    rows += "" if deleted_first else "friend,knows,,zebulon\nfriend,town,Ulm,\n"
    files = ["id,label\nzebulon,Zebulon Quark\n", rows]
    with Memory(Settings(store=tmp_path)) as memory:
        import_text(memory, *files)
        memory.space.save()
        assert files_holding(tmp_path, b"zebulon")
        if deleted_first:
            memory.write(Delete("zebulon")).result()
        with memory.store.read() as earlier:
            memory.write(Delete("zebulon", erase=True)).result()
            assert earlier.header(b"other1\0").facts == 1
        import_text(memory, *files)
        assert not files_holding(tmp_path, b"zebulon", b"Quark", b"quark", b"xylophone")
        assert ask(memory, "What is the note of other7?").answer == "text 7"
        assert memory.info().store.key_vectors == memory.info().store.entities
        put(memory, "zebulon", "Back by request")
        import_text(memory, *files)
        assert ask(memory, "What is the secret of Zebulon Quark?").answer == "xylophone"


def test_an_erase_that_was_cut_short_finishes_at_the_next_start(tmp_path, monkeypatch):
    with Memory(Settings(store=tmp_path)) as memory:
        put(memory, "z", "Zebulon Quark", facts(secret="xylophone"))
        monkeypatch.setattr(memory.upkeep, "compact_if_erased", lambda: None)
        memory.write(Delete("z", erase=True)).result()
    assert files_holding(tmp_path, b"xylophone")
    with Memory(Settings(store=tmp_path)):
        assert not files_holding(tmp_path, b"xylophone")


def test_writes_are_kept_when_clearing_up_after_an_erase_fails(tmp_path):
    with Memory(Settings(store=tmp_path)) as memory:
        put(memory, "z", "Zebulon Quark", facts(secret="xylophone"))
        (tmp_path / "data-!").symlink_to("nowhere")
        with pytest.raises(WriteFailed, match="gone from answers"):
            memory.write(Delete("z", erase=True)).result()
        put(memory, "m", "Kept Mill", facts(owner="Ann Reed"))
    (tmp_path / "data-!").unlink()
    with Memory(Settings(store=tmp_path)) as memory:
        assert ask(memory, "Who owns Kept Mill?").answer == "Ann Reed"
    assert not files_holding(tmp_path, b"xylophone")


def test_erase_never_goes_to_an_earlier_servers_address(tmp_path):
    with Server(tmp_path):
        pass
    with Memory(Settings(store=tmp_path)):
        assert "Another process" in one_message(kpserve("erase", "z", "--store", tmp_path))


def test_schemathesis_finds_no_server_error(tmp_path):
    with FakeWikidata() as site, Server(tmp_path / "store", "--demo", "--wikidata-url", site.api_url) as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed", "0"]
        options = ["--checks", "not_a_server_error", "--max-examples", "15", "--phases", "examples,coverage,fuzzing"]
        result = subprocess.run([*command, *options], capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == 0, result.stdout[-3000:]
        assert '"status": 5' not in server.output and '"status": 201' in server.output
