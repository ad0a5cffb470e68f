"""Every way in which a store can change, and what the writer is asked to draft for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kpstore.records import Edit


class Statement(NamedTuple):
    """A fact as one of its two entities sees it."""

    relation: str
    value: str
    inverse: bool = False


class Sentence(NamedTuple):
    text: str
    spans: tuple[tuple[int, int], ...]


class Syllabus(NamedTuple):
    """All that one entity's KP is trained on."""

    name: str
    statements: tuple[Statement, ...]
    sentences: tuple[Sentence, ...]


Source = Statement | Sentence | Syllabus
Drafts = Mapping[Source, Sequence[bytes]]  # one entry for each span of a sentence, and one for any other source
SpanFinder = Callable[[str, list[tuple[int, int]]], Sequence[tuple[int, int]]]  # (sentence, known names) -> spans


@dataclass(frozen=True)
class Expect:
    """A precondition: the entity exists, at one of these versions if any are given."""

    versions: frozenset[int] | None = None


@dataclass(frozen=True)
class Update:
    id: str
    edit: Edit
    create: bool = False  # if absent; the label then defaults to the id
    expect: Expect | None = None
    imported: bool = False  # leaves out what was erased
    claims: Mapping[str, Sequence[str] | None] | None = None  # the relations that a source gives; None forgets it


@dataclass(frozen=True)
class Delete:
    id: str
    erase: bool = False  # also removes the facts that point at it, and bars it from imports
    expect: Expect | None = None
    imported: bool = False  # it may be gone already, and stays if it has uploaded vectors
    merged_into: str | None = None  # takes over the facts that point at it, now and in later imports


@dataclass(frozen=True)
class Upload:
    """Gives an entity vectors from elsewhere, or with none, takes them away."""

    id: str
    groups: Sequence[Sequence[bytes]]
    expect: Expect | None = None


@dataclass(frozen=True)
class Redraft:
    """Works off up to `rows` of the queue: slots that spell an outdated name, then KPs that await training."""

    rows: int
    everything: bool = False  # first queues the whole store, for a new writer


Change = Update | Delete | Upload | Redraft


def erases(changes: Sequence[Change]) -> bool:
    return any(isinstance(change, Delete) and change.erase for change in changes)


class LogPosition(NamedTuple):
    log: str
    entry: int


class Applied(NamedTuple):
    version: int
    created: bool = False
    position: int = 0  # the store's sequence number after the change


class Undrafted(Exception):
    """Nothing was written. Draft these, and apply the change again."""

    def __init__(self, sources: list[Source]) -> None:
        super().__init__(f"{len(sources)} statements are not drafted")
        self.sources = sources
