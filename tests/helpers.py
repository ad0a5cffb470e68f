import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from kpstore.changes import Update
from kpstore.importing import ImportFile, ImportReport
from kpstore.records import Edit, Entity
from service.schemas import AnswerRequest

KPSERVE = [sys.executable, "-m", "service"]


def facts(**values):
    return [{"relation": relation, "object": value} for relation, value in values.items()]


def put_change(entity_id, label, own_facts=(), **fields):
    return Update(entity_id, Entity(label=label, facts=list(own_facts), **fields).as_edit(), create=True)


def put(memory, *arguments, **fields):
    return memory.write(put_change(*arguments, **fields)).result()[0]


def patch(memory, entity_id, **fields):
    return memory.write(Update(entity_id, Edit(**fields))).result()[0]


def ask(memory, question, **fields):
    return memory.answer(AnswerRequest(question=question, **fields))


def linked(memory, text):
    return [entity.id for entity in memory.link(text).entities]


def import_text(memory, *contents):
    report = ImportReport()
    with tempfile.TemporaryDirectory() as folder:
        files = [ImportFile(f"file{at}", Path(folder) / str(at)) for at in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.path.write_bytes(content if isinstance(content, bytes) else content.encode())
        memory.import_files(files, report)
    return report


def kpserve(*arguments, **environment):
    command = [*KPSERVE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)


def one_message(result):
    """The command failed with one line, and no traceback."""
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    [line] = [line for line in result.stderr.splitlines() if line.startswith("kpserve: ")]
    return line


class Server:
    def __init__(self, store, *flags, **options):
        self.store, self.log = store, tempfile.NamedTemporaryFile("w+")  # noqa: SIM115
        command = [*KPSERVE, "serve", "--store", str(store), "--port", "0", *flags]
        self.process = subprocess.Popen(command, stderr=self.log, **options)
        deadline = time.monotonic() + 300
        while not (address := re.search(r"Serving .* on http://\S+:(\d+)", self.output)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise AssertionError(self.output)
            time.sleep(0.02)
        self.url = f"http://127.0.0.1:{address[1]}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    @property
    def output(self):
        return Path(self.log.name).read_text()

    def answer(self, question, **fields):
        return self.http.post("/answer", json={"question": question, **fields}).raise_for_status().json()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.wait(60)
        self.log.close()
