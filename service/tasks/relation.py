"""The relation between two mentions: what the sentence says, weighed by what their KPs hold."""

from collections.abc import Callable

import numpy as np

from kpstore import changes, tables
from kpstore.errors import Rejected
from kpstore.tables import Side, key
from kpstore.view import Evidence, Group, View
from models import slots
from models.tasks.parser import Parser, Text, softmax
from service.memory import Memory
from service.tasks.labels import Label, LabelSet, StoreLabels, mention_spans, wordings
from service.tasks.schemas import Labels, RelationRequest
from service.tasks.statement import MAX_RELATIONS, Argument, Statement, Task, shown

ANY_VALUE = "something"  # what a caller's label is drafted with, so that its slots serve every request
# Log-odds that a label gains: if a stored fact joins the two by it, and if either has it with something else.
JOINED, HELD = 5.0, 1.5
BACKWARDS = -2.0  # the caller's order is the likelier
UNRELATED, ALIKE = 0.55, 0.9  # cosines between the cue slots of two relations


def _likeness(labels: LabelSet, groups: list[Group]) -> np.ndarray:
    """How nearly each label is one of these relations, from 0 to 1."""
    if not groups:
        return np.zeros(len(labels.labels))
    cosines = (labels.wordings @ wordings(slots.keys_of([group.drafts[0] for group in groups])).T).max(1)
    return np.asarray(((cosines - UNRELATED) / (ALIKE - UNRELATED)).clip(0, 1))


def _groups(view: View, argument: Argument, side: Side) -> list[Group]:
    return view.kp(key(argument.header.id), 1, [side], MAX_RELATIONS) if argument.header else []


def _joining(statement: Statement, subject: Argument, value: Argument) -> list[tuple[Group, Evidence]]:
    view, found = statement.view, []
    items = [tables.value_key(statement.at(value.span), None)]
    items += [tables.link(key(candidate.header.id)) for candidate, _ in value.bearers]
    for header in (candidate.header for candidate, _ in subject.bearers):
        for group in view.kp(key(header.id), 1, [Side.OWN], MAX_RELATIONS):
            held = (item for item in items if view.fact(key(header.id) + group.key + item))
            found += [(group, fact) for item in held if (fact := view.spelled(header, group, item))]
    return found


def relation(
    memory: Memory, parser: Parser, request: RelationRequest, store_labels: Callable[[View], StoreLabels]
) -> Task[Labels]:
    spans = mention_spans(request)
    with memory.store.read() as view:
        sources = {text: changes.Statement(view.relation_label(text), ANY_VALUE) for text in request.labels or ()}
    drafts = memory.drafter(list(sources.values())) if sources else {}
    parsed = yield Text(request.text)
    askings = parser.askings(parsed, [(spans[0], spans[1]), (spans[1], spans[0])])
    with memory.store.read() as view:
        given = [Label(text, None, drafts[source][0]) for text, source in sources.items()]
        labels = LabelSet(given, parser) if given else store_labels(view).relations
        if not labels.labels:
            raise Rejected("The store has no relations to rank, so give some.", "labels")
        odds = np.stack([parser.point(asking, labels.keys) for asking in askings])
        odds[1] += BACKWARDS
        entities, evidence = [], []
        if request.knowledge != "none":
            statement = Statement(view, parser, parsed, spans)
            entities = [entity for argument in statement.arguments for entity in argument.used()]
            for own, (subject, value) in zip(odds, (statement.arguments, statement.arguments[::-1]), strict=True):
                joining = _joining(statement, subject, value)
                own += JOINED * _likeness(labels, [group for group, _ in joining])
                own += HELD * _likeness(labels, _groups(view, subject, Side.OWN))
                own += HELD * _likeness(labels, _groups(view, value, Side.INCOMING))
                evidence += [shown(fact) for _, fact in joining]
    scores = softmax(np.append(odds.max(0), 0))[:-1]  # beside "none of these"
    return Labels(labels=labels.ranked(scores, request.k, odds.argmax(0)), entities=entities, evidence=evidence)
