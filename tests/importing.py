"""What the tests of imports share."""

import json
import tempfile
from pathlib import Path

from kpstore.importing import ImportFile, ImportOptions, ImportReport
from kpstore.tables import key
from service.importer import import_files

HEADER = "subject,relation,object\n"


def load(memory, *contents, workers=None, **options):
    """Each content is a file's text or bytes, or a list of JSON objects."""
    report = ImportReport()
    with tempfile.TemporaryDirectory() as folder:
        files = [ImportFile(f"file{at}", Path(folder) / str(at)) for at in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            content = "\n".join(map(json.dumps, content)) if isinstance(content, list) else content
            file.path.write_bytes(content if isinstance(content, bytes) else content.encode())
        import_files(memory, files, report, ImportOptions(**options), workers)
    return report


def stored(memory, entity):
    with memory.store.read() as view:
        return [(fact.relation, view.spell(fact)) for fact in view.facts(key(entity))]


def header(memory, entity):
    with memory.store.read() as view:
        return view.header(key(entity))


def ids(memory):
    with memory.store.read() as view:
        return [found.id for found in view.headers()]


def contents(memory):
    """Every row that does not depend on the order of the changes."""
    with memory.store.read() as view:
        names = ("facts", "sentences", "slots", "incoming", "uses", "degrees", "names", "sources", "redirects")
        rows = {name: dict(view.txn.cursor(getattr(view.tables, name))) for name in names}
        return rows | {"entities": [(h.id, h.label, h.aliases, h.description, h.facts) for h in view.headers()]}
