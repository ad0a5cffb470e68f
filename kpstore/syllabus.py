"""What a trained KP must hold: the first value of each relation, from either side, and its sentences' spans."""

from collections.abc import Iterator
from itertools import islice

from kpstore.changes import Sentence, Statement, Syllabus
from kpstore.tables import Header, Side, decode_sentence, key
from kpstore.view import Group, View

# These bound the time that one entity takes. A few vectors hold no more in any case.
MOST_RELATIONS = {Side.DESCRIPTION: 1, Side.OWN: 96, Side.INCOMING: 12}
MOST_SPANS = 48


def taught(view: View, header: Header) -> Iterator[tuple[Group, Statement | Sentence]]:
    """Each sentence comes once for each of its spans."""
    entity = key(header.id)
    for side, most in MOST_RELATIONS.items():
        for group in view.kp(entity, 1, [side], most):
            for fact in islice(view.evidence(header, group), 1):
                yield group, Statement(fact.relation_label or "", fact.answer, side is Side.INCOMING)
    for group in view.kp(entity, sides=[Side.SENTENCE], most=MOST_SPANS)[:MOST_SPANS]:
        row = decode_sentence(view.txn.get(entity + group.key, db=view.tables.sentences))
        yield group, Sentence(row.text, (row.spans[group.items[0][0]],))


def syllabus(view: View, entity: bytes) -> Syllabus | None:
    header = view.header(entity)
    sources = [source for _, source in taught(view, header)] if header else []
    if not (header and sources):
        return None
    statements = tuple(source for source in sources if isinstance(source, Statement))
    return Syllabus(header.label, statements, tuple(source for source in sources if isinstance(source, Sentence)))
