"""What differs between drafted and trained KPs, behind one interface."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from kpstore.tables import Header
from kpstore.view import Group, View
from models.raw import Tensors
from models.reader import Heard, Reader
from service.schemas import Knowledge, KpShape


class Pointed(NamedTuple):
    group: Group
    probability: float
    answerable: float  # the probability that any of the entity's groups answers
    text: str | None = None  # where reading has decoded the answer already


class Search(Protocol):
    """One text, encoded for KP search."""

    @property
    def vector(self) -> np.ndarray: ...

    def scores(self, view: View, found: Sequence[tuple[bytes, float]]) -> list[float]:
        """Takes the nearest entities with their cosines."""


class Kind(Protocol):
    key_width: int

    @property
    def reader(self) -> Reader: ...

    def warm_up(self) -> None: ...

    def read(self, view: View, heard: Heard, headers: Sequence[Header], knowledge: Knowledge) -> list[Pointed | None]:
        """What each entity's KP says to the question."""

    def key_vector(self, view: View, entity: bytes) -> np.ndarray | None: ...

    def search(self, text: str) -> Search: ...

    def shape(self, view: View, entity: bytes) -> KpShape: ...

    def raw(self, view: View, entity: bytes) -> Tensors | None: ...

    def from_raw(self, tensors: Tensors) -> list[list[bytes]]:
        """-> the groups of an `Upload`"""
