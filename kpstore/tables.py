"""The LMDB tables: their keys and their rows. A change here needs a new format version."""

from collections.abc import Iterator
from enum import Enum
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

AFTER = b"\xff"  # sorts after any UTF-8

# The rows of `meta`.
SEQUENCE = b"sequence"  # the number of the latest change
HOLDS_ERASED = b"holds erased"  # present while compaction is due
LOG_POSITION, LAST_ERASURE = b"log position", b"last erasure"  # places in a cluster's log

UNTRAINED = b"?"  # begins a row of `redrafts`


class Tables(NamedTuple):
    meta: Any
    entities: Any  # entity -> Header
    facts: Any  # entity, relation, value -> FactRow
    sentences: Any  # entity, sentence -> SentenceRow
    slots: Any  # entity, side, relation, value (or entity, side, sentence) -> SlotRow
    incoming: Any  # object, relation, subject -> nothing; the reverse index
    uses: Any  # relation, entity, value -> nothing
    degrees: Any  # entity -> the number of facts that point at it
    names: Any  # folded name, kind, entity -> nothing
    retired: Any  # the hash of a name that an entity has lost -> nothing
    erased: Any  # the hash of an id that imports must not bring back -> nothing
    changes: Any  # sequence number -> entity; the latest change of each entity only
    touched: Any  # entity -> its row in `changes`
    redrafts: Any  # "!", entity (or none, for all) -> how far its redraft has come; "?", entity to train -> nothing
    sources: Any  # entity -> the relations that each named source of imports gave it
    redirects: Any  # an entity that was merged -> its id, and that of the entity which took its place


class Side(bytes, Enum):
    DESCRIPTION = b"d"
    INCOMING = b"i"
    NAME = b"n"  # for search alone; an entity with nothing else has none
    OWN = b"o"
    SENTENCE = b"s"
    TRAINED = b"t"  # the entity's whole KP, in a store whose writer trains; the rows above then hold no slots
    UPLOADED = b"u"  # vectors that a user gave, which nothing derives from the facts


class Header(msgspec.Struct, array_like=True):
    id: str
    label: str
    aliases: list[str] = []
    description: str | None = None
    version: int = 0
    facts: int = 0


class FactRow(msgspec.Struct, array_like=True, frozen=True):
    relation: str
    object: str | None
    object_id: str | None


class SentenceRow(msgspec.Struct, array_like=True):
    text: str
    spans: tuple[tuple[int, int], ...]


class SlotRow(msgspec.Struct, array_like=True):
    digest: bytes  # of the writer and the text, to tell when the slots are out of date
    drafts: list[bytes]


encode = msgspec.msgpack.encode
decode_header = msgspec.msgpack.Decoder(Header).decode
decode_fact = msgspec.msgpack.Decoder(FactRow).decode
decode_fact_tuple = msgspec.msgpack.Decoder(tuple[str, str | None, str | None]).decode
decode_claims = msgspec.msgpack.Decoder(dict[str, list[str]]).decode
decode_pair = msgspec.msgpack.Decoder(tuple[str, str]).decode
decode_sentence = msgspec.msgpack.Decoder(SentenceRow).decode
decode_slots = msgspec.msgpack.Decoder(SlotRow).decode


def key(text: str, longest: int = 64) -> bytes:
    """One part of a key. Parts end in NUL and sort as their texts do; a long text ends in its hash."""
    raw = text.encode()
    if len(raw) > longest or b"\0" in raw or b"\1" in raw:
        raw = raw[:longest].replace(b"\0", b" ") + b"\1" + hashed(raw).hex().encode()
    return raw + b"\0"


def hashed(part: bytes) -> bytes:
    return blake2b(part, digest_size=12).digest()


def parts(joined: bytes) -> list[bytes]:
    return [part + b"\0" for part in joined.split(b"\0")[:-1]]


def link(entity: bytes) -> bytes:
    """The value part of a fact that points at an entity."""
    return b"L" + entity


def linked(value: bytes) -> bytes | None:
    return value[1:] if value.startswith(b"L") else None


def value_key(text: str | None, object_id: str | None) -> bytes:
    return link(key(object_id)) if object_id is not None else b"T" + key(text or "")


def number(value: int) -> bytes:
    return value.to_bytes(8, "big")


def scan(txn: Any, table: Any, prefix: bytes, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
    """The rows under a prefix, from `prefix + start` on, with the prefix taken off their keys."""
    cursor = txn.cursor(table)
    if cursor.set_range(prefix + start):
        skip = len(prefix)
        for found, value in cursor:
            if not found.startswith(prefix):
                return
            yield found[skip:], value
