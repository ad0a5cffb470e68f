"""Entities and facts as users send them, with their limits. HTTP bodies and import rows share these checks."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator
from pydantic_core import PydanticCustomError

MAX_ID = 128
MAX_NAME = 512
MAX_TEXT = 10_000
MAX_SENTENCE = 1_000
MAX_ALIASES = 1_000
MAX_FACTS = 10_000  # in one request or line; an entity may gather more
MAX_SENTENCES = 500

QID = re.compile(r"Q[1-9][0-9]*")
PROPERTY = re.compile(r"P[1-9][0-9]*")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _plain(text: str) -> str:
    if CONTROL.search(text):
        raise PydanticCustomError("control_character", "Text should hold no control characters")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise PydanticCustomError("blank", "Text should not be blank")
    return text


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _scalar_as_text(value: Any) -> Any:
    if type(value) is float and value - value == 0:
        return repr(value)
    return str(value).lower() if type(value) is bool else _number_as_text(value)


def _distinct(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(text for text in texts if text))


def _text(longest: int) -> StringConstraints:
    return StringConstraints(strip_whitespace=True, max_length=longest)


Filled, Plain = AfterValidator(_not_blank), AfterValidator(_plain)
Id = Annotated[str, StringConstraints(max_length=MAX_ID), Filled, Plain, BeforeValidator(_number_as_text)]
Label = Annotated[str, _text(MAX_NAME), Filled, BeforeValidator(_number_as_text)]
Relation = Annotated[str, _text(MAX_NAME), Filled, Plain]
Value = Annotated[str, _text(MAX_TEXT), Filled, BeforeValidator(_scalar_as_text)]
Description = Annotated[str, _text(MAX_TEXT)]
Aliases = Annotated[list[Annotated[str, _text(MAX_NAME)]], Field(max_length=MAX_ALIASES), AfterValidator(_distinct)]
Sentences = Annotated[
    list[Annotated[str, _text(MAX_SENTENCE)]], Field(max_length=MAX_SENTENCES), AfterValidator(_distinct)
]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class FactPattern(Record):
    """A fact to remove. With neither `object` nor `object_id`, it matches every value of the relation."""

    relation: Relation = Field(description="Free words, or the id of a record that names the relation.")
    object: Value | None = Field(None, description="The value as text.")
    object_id: Id | None = Field(None, description="The entity that the value is. Its label wins over `object`.")


class Fact(FactPattern):
    """A relation with a text, a link, or both."""

    @model_validator(mode="after")
    def _has_a_value(self) -> Self:
        if self.object is None and self.object_id is None:
            raise PydanticCustomError("no_value", "A fact needs an object, an object_id or both")
        return self


Facts = Annotated[list[Fact], Field(max_length=MAX_FACTS)]


class Entity(Record):
    """An entity without its id."""

    label: Label
    aliases: Aliases = Field(default_factory=list)
    description: Description | None = None
    facts: Facts = Field(default_factory=list)
    sentences: Sentences = Field(default_factory=list, description="Prose about the entity, one sentence each.")

    def as_edit(self) -> "Edit":
        """The edit that makes any entity this one."""
        return Edit().model_copy(update=dict(self))


class Edit(Record):
    """A partial update. What it does not name is kept. `remove` is applied first, then `set`, then `add`."""

    label: Label | None = None
    aliases: Aliases | None = None
    description: Description | None = Field(None, description="An empty text or null removes it.")
    facts: Facts | None = Field(None, description="Replaces all facts.")
    sentences: Sentences | None = Field(None, description="Replaces all sentences.")
    remove: Annotated[list[FactPattern], Field(max_length=MAX_FACTS)] = Field(default_factory=list)
    set: Facts = Field(default_factory=list, description="Replaces the values of each relation that it names.")
    add: Facts = Field(default_factory=list)


def describe(location: tuple[int | str, ...]) -> str:
    """("facts", 2, "object") -> "facts[2].object", safe to print whatever the keys hold."""
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:MAX_ID]}" for part in location)
    return path.lstrip(".").encode(errors="backslashreplace").decode()
