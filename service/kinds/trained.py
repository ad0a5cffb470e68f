"""Trained KPs: the decoder recites an answer from a few vectors."""

import math
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import islice

import numpy as np

from kpstore.changes import Sentence, Statement
from kpstore.syllabus import taught
from kpstore.tables import Header, Side, key
from kpstore.view import Group, View
from models import raw
from models.key_vectors import unit
from models.pack import Calibration
from models.raw import Tensors
from models.reader import Heard
from models.searcher import Query
from models.trained import vectors
from models.trained.queries import MAX_VALUE_TOKENS, fact_query, span_query
from models.trained.reader import TrainedReader
from service.kinds import Pointed
from service.linking.linker import shares
from service.schemas import Knowledge, KpShape

MOST_UPLOADED = 256  # vectors
VALUES_MATCHED = 8  # of a relation, against the decoded text
LEAST_LIKENESS = 0.8
WORTH_RECITING = 0.1  # a less likely relation is not asked of the KP
_BY_CHANCE = 0.08  # the cosine that a word reaches with a KP that lacks it
_NO_GROUP = Group(Side.TRAINED, b"", [], [])


class TrainedSearch:
    def __init__(self, kind: "Trained", query: Query) -> None:
        self._kind, self._query, self.vector = kind, query, query.vector

    def scores(self, view: View, found: Sequence[tuple[bytes, float]]) -> list[float]:
        """Beside the cosine, how much of the text the single vectors carry."""
        scores = []
        for entity, cosine in found:
            kp, traces = self._kind.vectors(view, entity), np.zeros(len(self._query.weights))
            if kp is not None:
                traces = (unit(unit(kp) - self._kind.centre) @ self._query.words.T).max(0)
            scores.append(min(1.0, cosine + 3 * float((traces - _BY_CHANCE).clip(0) @ self._query.weights)))
        return scores


class Trained:
    def __init__(self, reader: TrainedReader) -> None:
        self.reader, self._templates = reader, reader.pack.manifest.templates
        self._decoding = reader.pack.manifest.decoding or Calibration()
        self.centre = reader.centre
        self.key_width = 2 * len(self.centre)

    def warm_up(self) -> None:
        self.reader.recite([self.centre[None]], list(self.reader.refine(self.reader.hear(["Is it ready?"])[0].key)))

    def vectors(self, view: View, entity: bytes) -> np.ndarray | None:
        if uploaded := view.uploaded(entity):
            return np.frombuffer(uploaded[0].drafts[0], "<f4").reshape(-1, len(self.centre))
        trained = view.trained(entity)
        return None if trained is None else vectors.unpack(trained, len(self.centre))

    def read(self, view: View, heard: Heard, headers: Sequence[Header], knowledge: Knowledge) -> list[Pointed | None]:
        refined = self.reader.refine(heard.key)
        if knowledge == "memory":
            return self._recite(view, refined[0], [key(header.id) for header in headers])
        return [self._ground(view, heard, refined, header) for header in headers]

    def _recite(self, view: View, asked: np.ndarray, entities: list[bytes]) -> list[Pointed | None]:
        """A KP that is older than its facts stays silent, since nothing here would check it."""
        current = [entity for entity in entities if view.has_upload(entity) or not view.awaits_training(entity)]
        kps = {entity: kp for entity in current if (kp := self.vectors(view, entity)) is not None}
        found: dict[bytes, Pointed] = {}
        for entity, (text, likelihood) in zip(
            kps, self.reader.recite([*kps.values()], [asked] * len(kps)), strict=True
        ):
            if text:
                [confidence] = shares([math.log(likelihood + 1e-30) * self._decoding.scale + self._decoding.shift])
                found[entity] = Pointed(_NO_GROUP, confidence, confidence, text)
        return [found.get(entity) for entity in entities]

    def _query(self, source: Statement | Sentence) -> str:
        if isinstance(source, Sentence):
            return span_query(self._templates, source.text, source.spans[0])
        return fact_query(self._templates, source.relation, source.inverse)

    def _ground(self, view: View, heard: Heard, refined: np.ndarray, header: Header) -> Pointed | None:
        """Puts the question to the KP in the words of the entity's nearest relation, and matches what it says."""
        kp, known = self.vectors(view, key(header.id)), list(taught(view, header))
        if kp is None or not known:
            return None
        keys = self.reader.query_keys([self._query(source) for _, source in known])
        probabilities = shares(self.reader.odds(heard, refined, keys))
        best = probabilities.index(max(probabilities))
        group = known[best][0]
        if probabilities[best] < WORTH_RECITING:
            return None
        said = self.reader.as_trained(kp, keys[best])
        vocabulary, facts = self.reader.vocabulary, islice(view.evidence(header, group), VALUES_MATCHED)
        stored = (vocabulary.decode(vocabulary.value(fact.answer, MAX_VALUE_TOKENS)) for fact in facts)
        if any(SequenceMatcher(None, said.lower(), text.lower()).ratio() >= LEAST_LIKENESS for text in stored):
            return Pointed(group, probabilities[best], sum(probabilities))
        return None

    def key_vector(self, view: View, entity: bytes) -> np.ndarray | None:
        has_its_own = view.has_upload(entity) or view.kp(entity, sides=[Side.NAME])
        kp = self.vectors(view, entity) if has_its_own else None
        return None if kp is None else vectors.key_vector(kp, self.centre)

    def search(self, text: str) -> TrainedSearch:
        return TrainedSearch(self, self.reader.query(text))

    def shape(self, view: View, entity: bytes) -> KpShape:
        kp, uploaded = self.vectors(view, entity), view.has_upload(entity)
        size = kp.nbytes if uploaded and kp is not None else len(view.trained(entity) or b"")
        drafts = 0 if uploaded else len(view.kp(entity, 1))
        return KpShape(kind="trained", slots=0 if kp is None else len(kp), bytes=size, drafts=drafts, uploaded=uploaded)

    def raw(self, view: View, entity: bytes) -> Tensors | None:
        kp = self.vectors(view, entity)
        return None if kp is None else {"vectors": kp}

    def from_raw(self, tensors: Tensors) -> list[list[bytes]]:
        raw.check_names(tensors, "vectors")
        return [
            [raw.checked(tensors, "vectors", range(1, MOST_UPLOADED + 1), len(self.centre)).astype("<f4").tobytes()]
        ]
