"""What the tests of imports share."""

from kpstore.tables import key

HEADER = "subject,relation,object\n"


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
