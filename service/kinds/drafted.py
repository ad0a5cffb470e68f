"""Drafted KPs: a pointer chooses among each relation's slots."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from kpstore.tables import Header, Side, key
from kpstore.view import ANSWERING, ITS_OWN, Group, View
from models import key_vectors, raw, writer
from models.key_vectors import VALUES_POOLED
from models.raw import Tensors
from models.reader import Heard, Reader
from models.searcher import Query, coverage, encode_query
from models.slots import slot_count
from service.kinds import Pointed
from service.linking.linker import shares
from service.schemas import Knowledge, KpShape

VALUES_READ = 6  # of each relation, so that a question's cost does not grow with a long list
RELATIONS_POOLED = 200


def point(reader: Reader, heard: Heard, kps: Sequence[list[Group]]) -> list[Pointed | None]:
    """Reads several KPs in one pass. A relation scores the mean of its values, so many values are no advantage."""
    scores = reader.point(heard, [draft for kp in kps for group in kp for draft in group.drafts])
    starts = accumulate((len(group.drafts) for kp in kps for group in kp), initial=0)
    results: list[Pointed | None] = []
    for kp in kps:
        own = [scores[start : start + len(group.drafts)] for group, start in zip(kp, starts, strict=False)]
        probabilities = shares([sum(values) / len(values) for values in own])
        if not kp:
            results.append(None)
            continue
        top = probabilities.index(max(probabilities))
        results.append(Pointed(kp[top], probabilities[top], sum(probabilities)))
    return results


def _pooled(view: View, entity: bytes) -> list[Group]:
    return view.kp(entity, VALUES_POOLED, ITS_OWN, RELATIONS_POOLED)


class DraftedSearch:
    def __init__(self, query: Query) -> None:
        self._query, self.vector = query, query.vector

    def scores(self, view: View, found: Sequence[tuple[bytes, float]]) -> list[float]:
        """Beside the cosine, how much of the text the entity's slots spell."""
        kps = [[draft for group in _pooled(view, entity) for draft in group.drafts] for entity, _ in found]
        covered = iter(coverage(self._query, [kp for kp in kps if kp]).tolist() if any(kps) else [])
        return [(cosine + next(covered)) / 2 if kp else 0.0 for (_, cosine), kp in zip(found, kps, strict=True)]


class Drafted:
    key_width = key_vectors.WIDTH

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def warm_up(self) -> None:
        [drafts] = writer.draft(self.reader.engine, [self.reader.vocabulary.fact("state", "ready")])
        self.reader.point(self.reader.hear(["Is it ready?"])[0], drafts)

    def read(self, view: View, heard: Heard, headers: Sequence[Header], knowledge: Knowledge) -> list[Pointed | None]:
        """Uploaded slots stand for no stored fact, so only `memory` can answer from them."""
        entities = [key(header.id) for header in headers]
        kps = [(view.uploaded(e) if knowledge == "memory" else []) or view.kp(e, VALUES_READ) for e in entities]
        return point(self.reader, heard, kps)

    def key_vector(self, view: View, entity: bytes) -> np.ndarray | None:
        groups = _pooled(view, entity)
        names = [group.drafts[0] for group in groups if group.side is Side.NAME]
        relations = [group.drafts for group in groups if group.side is not Side.NAME]
        return key_vectors.key_vector(names[0], relations) if names and relations else None

    def search(self, text: str) -> DraftedSearch:
        return DraftedSearch(encode_query(self.reader.engine, self.reader.vocabulary, text))

    def shape(self, view: View, entity: bytes) -> KpShape:
        uploaded = view.uploaded(entity)
        drafts = [draft for group in uploaded or view.kp(entity, sides=ANSWERING | ITS_OWN) for draft in group.drafts]
        return KpShape(
            kind="drafted",
            slots=sum(map(slot_count, drafts)),
            bytes=sum(map(len, drafts)),
            drafts=len(drafts),
            uploaded=bool(uploaded),
        )

    def raw(self, view: View, entity: bytes) -> Tensors | None:
        groups = view.uploaded(entity) or view.kp(entity, VALUES_READ)
        return raw.of_drafts([group.drafts for group in groups]) if groups else None

    def from_raw(self, tensors: Tensors) -> list[list[bytes]]:
        return raw.to_drafts(tensors)
