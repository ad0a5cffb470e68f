"""Questions, claims and beginnings of sentences for a newcomer to try, made from the facts of the store at hand."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from pydantic import BaseModel, Field

from kpstore.errors import NotFound
from kpstore.tables import Header, key
from kpstore.view import View
from models.spans import FUNCTION_WORDS
from models.text import relation_words
from service.linking.linker import fame

DRAWN, OFFERED = 24, 5
FACTS_READ, RECENT_READ = 500, 1_000
LONGEST_PART = 40
_PEOPLE = frozenset(
    [
        *("architect", "author", "child", "composer", "creator", "director", "father", "founder", "inventor", "keeper"),
        *("lead", "manager", "member", "mother", "owner", "performer", "producer", "screenwriter", "spouse"),
    ]
)
# Everyday wording cannot be made from a relation's name, so the demo has some of its own.
_DEMO_ENTITY = "sandbox"
_DEMO = {
    "questions": [
        "Where was Marie Curie born?",
        "What is the capital of Germany?",
        "Where was the author of Emma born?",
        "Where was Curie born?",
        "What did Hitchcock direct?",
    ],
    "claims": ["Marie Curie was born in Warsaw.", "The capital of Germany is Vienna.", "Alan Turing played the piano."],
    "beginnings": ["Marie Curie was born in", "Emma was written by", "The capital of Japan is"],
}


class Suggestions(BaseModel):
    questions: list[str]
    claims: list[str] = Field(description="For `/verify`.")
    beginnings: list[str] = Field(description="For `/complete`.")


class FactQuestions(BaseModel):
    questions: dict[str, str] = Field(description="By relation.")


class _Statement(NamedTuple):
    subject: str
    relation: str  # in words
    value: str

    @property
    def is_a_noun(self) -> bool:
        """Whether "the ... of" can go around the relation, as it cannot around "located in"."""
        parts = self.relation.split() or ["of"]
        return FUNCTION_WORDS.isdisjoint([parts[0], parts[-1]]) and not parts[0].endswith(("ed", "ts", "ws"))

    @property
    def question(self) -> str:
        if not self.is_a_noun:
            return f"{self.subject} {self.relation} what?"
        asking = "Who" if self.relation.split()[-1] in _PEOPLE else "What"
        return f"{asking} is the {self.relation} of {self.subject}?"

    @property
    def beginning(self) -> str:
        return f"The {self.relation} of {self.subject} is"


def _statements(view: View, header: Header) -> dict[str, _Statement]:
    """One for each relation."""
    found = {}
    for fact in islice(view.facts(key(header.id)), FACTS_READ):
        if fact.relation not in found and (value := view.spell(fact)):
            found[fact.relation] = _Statement(header.label, relation_words(view.relation_label(fact.relation)), value)
    return found


def _drawn(view: View, entities: Sequence[bytes]) -> Iterator[_Statement]:
    """One short fact each from the better known of some random entities."""
    headers = filter(None, map(view.header, random.sample(entities, min(DRAWN, len(entities)))))
    for header in sorted(headers, key=lambda header: -fame(view, header)):
        statements = _statements(view, header).values()
        if short := [s for s in statements if s.is_a_noun and max(map(len, s)) <= LONGEST_PART]:
            yield random.choice(short)


def suggest(view: View, entities: Sequence[bytes], since: int | None = None) -> Suggestions:
    """`since` puts the entities first that changed after that position."""
    if since is None and view.header(key(_DEMO_ENTITY)) and view.label(key("Q7186")):
        return Suggestions(**_DEMO)
    recent = list(islice(view.changed_since(since), RECENT_READ)) if since else []
    statements = list(dict.fromkeys(islice(chain(_drawn(view, recent), _drawn(view, entities)), OFFERED)))
    return Suggestions(
        questions=[statement.question for statement in statements],
        claims=[f"{statement.beginning} {statement.value}." for statement in statements[:3]],
        beginnings=[statement.beginning for statement in statements[-3:]],
    )


def fact_questions(view: View, entity_id: str) -> FactQuestions:
    if not (header := view.header(key(entity_id))):
        raise NotFound(entity_id)
    return FactQuestions(questions={relation: s.question for relation, s in _statements(view, header).items()})
