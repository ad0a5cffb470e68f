"""What a trained KP must hold: the first value of each relation, from either side, and its sentences' spans."""

from itertools import islice

from kpstore.changes import Sentence, Statement, Syllabus
from kpstore.tables import Side
from kpstore.view import View

# These bound the time that one entity takes. A few vectors hold no more in any case.
MOST_RELATIONS = {Side.DESCRIPTION: 1, Side.OWN: 96, Side.INCOMING: 12}
MOST_SENTENCES = 16


def syllabus(view: View, entity: bytes) -> Syllabus | None:
    if not (header := view.header(entity)):
        return None
    statements = tuple(
        Statement(fact.relation_label or "", fact.answer, side is Side.INCOMING)
        for side, most in MOST_RELATIONS.items()
        for group in view.kp(entity, 1, [side], most)
        for fact in islice(view.evidence(header, group), 1)
    )
    rows = islice((row for row in view.sentences(entity) if row.spans), MOST_SENTENCES)
    sentences = tuple(Sentence(row.text, row.spans) for row in rows)
    return Syllabus(header.label, statements, sentences) if statements or sentences else None
