"""The pieces of an import, and how they are grouped into commits."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kpstore.changes import Change, Update
from kpstore.importing.staging import Staging, Value
from kpstore.records import Edit
from kpstore.tables import key
from kpstore.view import View

FACTS_AT_ONCE = 200  # bounds how long an interactive write can wait
NAME_COST, SENTENCE_COST = 0.2, 4  # in facts
_NO_EDIT = Edit()


class Step(NamedTuple):
    changes: list[Change]  # committed together
    cost: float


def update(entity: str, claims: Mapping[str, Sequence[str] | None] | None = None, /, **fields: object) -> Update:
    # The rows were checked one by one; the limits of a single request do not apply to their sum.
    return Update(entity, _NO_EDIT.model_copy(update=fields), create=True, imported=True, claims=claims)


def chunked(steps: Iterable[Step], is_contended: Callable[[], bool]) -> Iterator[list[Change]]:
    """Chunks are smaller while questions are being asked, since a commit cannot give way to them."""
    chunk: list[Change] = []
    cost = 0.0
    for step in steps:
        chunk += step.changes
        cost += step.cost
        if cost >= FACTS_AT_ONCE or (cost >= FACTS_AT_ONCE / 4 and is_contended()):
            yield chunk
            chunk, cost = [], 0
    if chunk:
        yield chunk


def shown(view: View, staging: Staging, value: Value) -> str:
    text, link = value
    return (link and (staging.label(link) or view.label(key(link)))) or text or link or ""
