"""A mention's types: from its sentence, the relations in its KP, and the types that the store states."""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from kpstore import changes
from kpstore.names import fold_name
from kpstore.tables import Header, Side, key
from kpstore.view import Evidence, View
from models.tasks.english import COARSE_TYPES, TYPE_RELATION, coarse_types
from models.tasks.heads import PROFILE
from models.tasks.parser import Parser, Text, softmax
from service.memory import Memory
from service.tasks.labels import Label, LabelSet, StoreLabels, is_type_relation, mention_spans
from service.tasks.schemas import Labels, TypeRequest
from service.tasks.statement import MAX_RELATIONS, Statement, Task, relation_of, shown

STATED, IMPLIED = 12.0, 6.0  # the log-odds that a label gains if a fact gives it, or ends in its words
VALUES_READ = 20


def profile(view: View, header: Header) -> list[bytes]:
    """A draft of each relation. Types and the description are left out, as they were in training."""
    kp = view.kp(key(header.id), 1, [Side.OWN, Side.INCOMING], MAX_RELATIONS)
    drafts = [group.drafts[0] for group in kp if not is_type_relation(relation_of(view, header, group))]
    return drafts[:: -(-len(drafts) // PROFILE) or 1]


def _said_to_be(view: View, header: Header) -> list[Evidence]:
    kp = view.kp(key(header.id), 1, [Side.OWN, Side.DESCRIPTION], MAX_RELATIONS)
    names = [relation_of(view, header, group) if group.side is Side.OWN else None for group in kp]
    saying = (
        g for g, name in zip(kp, names, strict=True) if name in (None, "occupation") or is_type_relation(name or "")
    )
    return [fact for group in saying for fact in islice(view.evidence(header, group), VALUES_READ)]


def _gains(labels: Sequence[Label], facts: list[Evidence]) -> tuple[np.ndarray, list[Evidence]]:
    gains, used, names = np.zeros(len(labels)), [], [fold_name(label.text) for label in labels]
    for fact in facts:
        said = fold_name(fact.answer[:200])
        # "Polish chemist in Paris" makes her a chemist, and no Paris.
        head = " " + said.split(" of ")[0].split(" in ")[0].split(" by ")[0].split(" from ")[0]
        wider = coarse_types(head)
        own = [STATED if name == said else IMPLIED * (head.endswith(f" {name}") or name in wider) for name in names]
        gains = np.maximum(gains, own)
        used += [fact] * any(own)
    return gains, used


def _drafted(memory: Memory, texts: Sequence[str]) -> list[Label]:
    sources = {text: changes.Statement(TYPE_RELATION, text) for text in texts}
    drafts = memory.drafter(list(sources.values())) if sources else {}
    return [Label(text, None, drafts[source][0]) for text, source in sources.items()]


def mention_types(
    memory: Memory, parser: Parser, request: TypeRequest, store_labels: Callable[[View], StoreLabels]
) -> Task[Labels]:
    [span] = mention_spans(request)
    parsed = yield Text(request.text)
    with memory.store.read() as view:
        [mention] = Statement(view, parser, parsed, [span]).arguments
        header = mention.header if request.knowledge != "none" else None
        vector = parser.mention_type(parsed, span, profile(view, header) if header else [])
        facts = _said_to_be(view, header) if header else []
        labels = None if request.labels else store_labels(view).types(view)
    if not labels or not labels.labels:
        labels = LabelSet(_drafted(memory, request.labels or list(COARSE_TYPES)), parser)
    if not request.labels:  # its own types may be too rare to be among the store's commonest
        own = {fact.answer for fact in facts if is_type_relation(fact.relation_label or "")}
        if rare := sorted(own - {label.text for label in labels.labels}):
            labels = LabelSet([*labels.labels, *_drafted(memory, rare)], parser)
    gains, evidence = _gains(labels.labels, facts)
    ranked = labels.ranked(softmax(labels.types @ vector + gains), request.k)
    return Labels(labels=ranked, entities=mention.used() if header else [], evidence=list(map(shown, evidence)))
