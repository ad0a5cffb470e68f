import json
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.server import KPSERVE
from kpstore.changes import Update
from kpstore.importing import ImportFile, ImportOptions, ImportReport
from kpstore.records import Edit, Entity
from service.importer import import_files
from service.schemas import AnswerRequest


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


def import_text(memory, *contents, workers=None, **options):
    """Each content is a file's text or bytes, or a list of JSON objects."""
    report = ImportReport()
    with tempfile.TemporaryDirectory() as folder:
        files = [ImportFile(f"file{at}", Path(folder) / str(at)) for at in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            content = "\n".join(map(json.dumps, content)) if isinstance(content, list) else content
            file.path.write_bytes(content if isinstance(content, bytes) else content.encode())
        import_files(memory, files, report, ImportOptions(**options), workers)
    return report


def kpserve(*arguments, **environment):
    command = [*KPSERVE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)


def one_message(result):
    """The command failed with one line, and no traceback."""
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    [line] = [line for line in result.stderr.splitlines() if "kpserve: " in line]
    return line


def files_holding(folder, *needles):
    return [file for file in folder.rglob("*") if file.is_file() and any(n in file.read_bytes() for n in needles)]
