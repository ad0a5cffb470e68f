"""The labels that /relation and /type rank, the store's or the caller's, and the mentions that they are about."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from kpstore import tables
from kpstore.errors import Rejected
from kpstore.tables import AFTER, Side, scan
from kpstore.view import View
from models import slots
from models.spans import Span
from models.tasks.parser import Parser
from models.text import relation_words
from service.tasks.schemas import MAX_LABELS, LabelRequest, Place, Ranked
from service.tasks.statement import overlap

MAX_RELATIONS, TYPED_FACTS = 2000, 5000  # how much of the store is looked through
_TYPE_RELATION = re.compile(r"p31|instance of|is an?|(?:\w+ )?(?:type|kind|class|category)")


class Label(NamedTuple):
    text: str
    id: str | None
    draft: bytes


def wordings(keys: slots.Keys) -> np.ndarray:
    """Each fact's cue slots, pooled to unit length: what its relation is called."""
    pooled = (keys.cues * keys.cue_mask[..., None]).sum(1)
    return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))


class LabelSet:
    def __init__(self, labels: Sequence[Label], parser: Parser) -> None:
        self.labels, self._parser = labels, parser

    @cached_property
    def keys(self) -> slots.Keys:
        return slots.keys_of([label.draft for label in self.labels])

    @cached_property
    def wordings(self) -> np.ndarray:
        return wordings(self.keys)

    @cached_property
    def types(self) -> np.ndarray:
        return self._parser.label_types([label.draft for label in self.labels])

    def ranked(self, scores: np.ndarray, k: int, inverse: np.ndarray | None = None) -> list[Ranked]:
        best = [(at, self.labels[at]) for at in np.argsort(-scores, kind="stable")[:k]]
        return [
            Ranked(
                label=label.text,
                score=round(float(scores[at]), 4),
                id=None if label.id == label.text else label.id,
                inverse=inverse is not None and bool(inverse[at]),
            )
            for at, label in best
        ]


def is_type_relation(label: str) -> bool:
    return bool(_TYPE_RELATION.fullmatch(relation_words(label)))


def _stored(view: View, relation: bytes, rest: bytes) -> tuple[tables.FactRow, bytes] | None:
    """A row of `uses` -> its fact and draft, unless it still waits for a label."""
    entity, value = tables.parts(rest)
    fact, row = (
        view.fact(entity + relation + value),
        view.txn.get(entity + Side.OWN + relation + value, db=view.tables.slots),
    )
    return (fact, tables.decode_slots(row).drafts[0]) if fact and row else None


def _relations(view: View) -> Iterator[tuple[bytes, Label]]:
    """Each with the slots of one of its facts, so nothing needs drafting."""
    cursor = view.txn.cursor(view.tables.uses)
    more = cursor.first()
    while more:
        relation = tables.parts(cursor.key())[0]
        rows = islice(scan(view.txn, view.tables.uses, relation), 20)
        for fact, draft in islice(filter(None, (_stored(view, relation, rest) for rest, _ in rows)), 1):
            yield relation, Label(view.relation_label(fact.relation), fact.relation, draft)
        more = cursor.set_range(relation + AFTER)


class StoreLabels:
    """As of one moment."""

    def __init__(self, view: View, parser: Parser) -> None:
        self.sequence, self._parser = view.sequence, parser
        self._types: LabelSet | None = None
        found = dict(islice(_relations(view), MAX_RELATIONS))
        self.relations = LabelSet(list(found.values()), parser)
        self.type_relations = [relation for relation, label in found.items() if is_type_relation(label.text)]

    def types(self, view: View) -> LabelSet:
        """The commonest values of the relations that give types."""
        if self._types is None:
            uses = [
                (relation, rest)
                for relation in self.type_relations
                for rest, _ in islice(
                    scan(view.txn, view.tables.uses, relation), TYPED_FACTS // len(self.type_relations)
                )
            ]
            values = [rest.partition(b"\0")[2] for _, rest in uses]
            example = dict(zip(values, uses, strict=True))
            found = filter(
                None, (_stored(view, *example[value]) for value, _ in Counter(values).most_common(MAX_LABELS))
            )
            labels = {text: Label(text, fact.object_id, draft) for fact, draft in found if (text := view.spell(fact))}
            self._types = LabelSet(list(labels.values()), self._parser)
        return self._types


def mention_spans(request: LabelRequest) -> list[Span]:
    """Words stand for their first occurrence that no other mention holds, as whole words if there is one."""
    text = request.text
    spans: dict[int, Span] = {}
    for at, mention in sorted(
        enumerate(request.mentions), key=lambda m: -len(m[1]) if isinstance(m[1], str) else -len(text) - 1
    ):
        if isinstance(mention, Place):
            if not 0 <= mention.start < mention.end <= len(text) or text[mention.start : mention.end].isspace():
                message = f"This span is empty or outside the text, which has {len(text)} code points."
                raise Rejected(message, f"mentions[{at}]")
            places = [(mention.start, mention.end)]
        else:
            words = re.escape(mention.strip())
            patterns = (rf"(?<!\w){words}(?!\w)", rf"(?i)(?<!\w){words}(?!\w)", words)
            if not (places := [found.span() for pattern in patterns for found in re.finditer(pattern, text)]):
                raise Rejected("The text does not hold these words.", f"mentions[{at}]")
        if not (free := [place for place in places if not any(overlap(place, span) for span in spans.values())]):
            raise Rejected("The mentions overlap.", f"mentions[{at}]")
        spans[at] = free[0]
    return [spans[at] for at in sorted(spans)]
