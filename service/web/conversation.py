"""Answers the last question of a chat. Nothing is kept between requests: the earlier turns are read again."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kpstore.errors import NotFound
from kpstore.names import fold_name, words
from kpstore.tables import Header, key
from kpstore.view import View
from models.spans import FUNCTION_WORDS
from models.text import relation_words
from service.linking.linker import known_words
from service.memory import Memory
from service.schemas import MAX_QUESTION, Answer, AnswerRequest, Knowledge, LinkedEntity
from service.web import follow_ups, traits
from service.web.follow_ups import Gap, Kind

TURNS_READ = 20
MAX_REFERENTS = 6
LIKELY_LINK = 0.5
_STEM = 5  # "owner" and "owners" agree this far
_NO_ENTITY = "I find no entity that I know in that. Name one, and ask for a fact about it."
_NO_REFERENT = "I cannot tell whom or what you mean. Please give the name."
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_GENDERS = {
    **dict.fromkeys(["female", "woman", "f", "trans woman"], "she"),
    **dict.fromkeys(["male", "man", "m", "trans man"], "he"),
}
_PERSONS = frozenset(["human", "person"])
_FITTING = {
    "he": {"he", "person", "untyped"},
    "she": {"she", "person", "untyped"},
    "it": {"other", "untyped"},
    "any": {"he", "she", "person", "other", "untyped"},
}


class Turn(NamedTuple):
    question: str
    reply: str = ""


@dataclass
class Reply:
    text: str
    answers: list[Answer] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)  # the ids that it is about, even if they lack the fact
    gap: Gap | None = None  # its question, to be asked of another entity
    offered: list[str] = field(default_factory=list)  # the namesakes that it asks the user to choose from
    is_aside: bool = False  # its pronoun fitted nothing, so the talk is still about the same entities


def _values(answer: Answer) -> str:
    separator = "; " if any("," in value for value in answer.answers) else ", "
    return separator.join(answer.answers) + (", and more" if answer.next_offset or answer.partial else "")


def _nature(view: View, header: Header, genders: list[bytes], types: list[bytes]) -> str:
    """One of the values of `_FITTING`."""
    if stated := traits.values_of(view, key(header.id), genders):
        return _GENDERS.get(stated[0].lower(), "person")
    own = {value.lower() for value in traits.values_of(view, key(header.id), types)}
    return "person" if own & _PERSONS else "other" if own else "untyped"


def _why_not(answers: Sequence[Answer], labels: Sequence[str]) -> str:
    if any(answer.reason == "unsupported" for answer in answers):
        return "I can look facts up and follow them, but not count, rank, compare, or say yes or no."
    return f"I have no such fact about {' or '.join(labels)}." if labels else _NO_ENTITY


class Conversation:
    """Made for one request."""

    def __init__(self, memory: Memory, ask: Callable[[AnswerRequest], Awaitable[Answer]], knowledge: Knowledge) -> None:
        self._memory, self._submit, self._knowledge = memory, ask, knowledge
        self._last = Reply("")
        self._mentioned: list[list[str]] = []  # the ids of each turn, latest first
        self._called: dict[str, str] = {}  # the pronouns that the user has used

    async def reply(self, earlier: Sequence[Turn], question: str) -> Reply:
        may_lean = earlier or follow_ups.pronoun_gap(question, [])
        if self._knowledge == "none" or not may_lean or await self._stands_alone(question):
            return await self._plain(question)
        for turn in earlier[-TURNS_READ:]:
            await self._take_in(turn)
        return await self._answer(question)

    async def _stands_alone(self, question: str) -> bool:
        """A whole question that names an entity, which spares reading the earlier turns."""
        text = follow_ups.without_lead_in(question)
        mentions = await self._mentions(text)
        is_whole = text.casefold().startswith(("wh", "how")) and " about " not in text.casefold()
        return is_whole and bool(mentions) and not follow_ups.pronoun_gap(text, [(m.start, m.end) for m in mentions])

    async def _take_in(self, turn: Turn) -> None:
        if follow_ups.is_pleasantry(turn.question):
            return
        reply = await self._answer(turn.question) if 0 < len(turn.question) <= MAX_QUESTION else Reply("")
        if reply.is_aside:
            return
        self._last = reply
        if turn.reply in (reply.text, "") and self._knowledge == "grounded":
            cited = [fact for answer in reply.answers for fact in answer.evidence]
            told = [entity for fact in cited for entity in (fact.subject_id, fact.object_id) if entity]
        else:  # another speaker's words, or those of before an edit
            told = [mention.id for mention in await self._mentions(turn.reply[:MAX_QUESTION]) if not mention.tie]
        ids = [] if reply.offered else list(dict.fromkeys(reply.subjects + told))
        # After a turn about something unknown, "he" is not the man of the turn before it.
        self._mentioned = [ids, *self._mentioned] if ids else []

    async def _answer(self, question: str) -> Reply:
        text, last = follow_ups.without_lead_in(question), self._last
        if last.gap and (chosen := self._chosen(text, last.offered)):
            return await self._about([chosen], last.gap)
        phrase, mentions = follow_ups.fragment(text), await self._mentions(text)
        if last.gap and last.subjects and (gap := follow_ups.asked_otherwise(last.gap, phrase)):
            return await self._about(self._headers(last.subjects), gap)
        is_bare = follow_ups.asks_what_about(text)
        if gap := follow_ups.pronoun_gap(text, [(mention.start, mention.end) for mention in mentions]):
            if last.gap and is_bare and len(words(phrase)) == 1:  # "What about him?"
                gap = last.gap._replace(kind=gap.kind)
            return await self._by_pronoun(gap)
        names = [fold_name(text[mention.start : mention.end]) for mention in mentions]
        if is_bare and last.gap and any(fold_name(phrase) in (name, f"the {name}") for name in names):
            # In "And the currency?" a store may know an entity of that name, and still the relation is meant.
            reply = await self._by_fragment(text, may_be_a_name=True)
            return reply or await self._plain(last.gap.filled(phrase)[:MAX_QUESTION])
        plain = await self._plain(question)
        if plain.subjects or plain.offered:
            return plain
        return await self._by_fragment(text, follow_ups.may_name_a_subject(text)) or plain

    async def _by_pronoun(self, gap: Gap) -> Reply:
        reply = await self._about(self._referents(gap.kind), gap)
        if gap.kind in ("he", "she") and len(reply.subjects) == 1:
            self._called[reply.subjects[0]] = gap.kind
        return reply if reply.subjects else Reply(_NO_REFERENT, is_aside=True)

    async def _by_fragment(self, text: str, may_be_a_name: bool) -> Reply | None:
        """What may be a name is taken for a relation only if the fact that is found has its last word."""
        if not (gap := follow_ups.fragment_gap(text)):
            return None
        reply = await self._about(self._referents("any"), gap)
        cited = " ".join(fact.relation_label or "" for answer in reply.answers for fact in answer.evidence[:1])
        is_borne_out = words(text)[-1].text[:_STEM] in {word.text[:_STEM] for word in words(relation_words(cited))}
        return reply if reply.subjects and (is_borne_out or not may_be_a_name) else None

    async def _ask(self, question: str, entities: list[str] | None = None) -> Answer:
        request = AnswerRequest(question=question[:MAX_QUESTION], entities=entities, knowledge=self._knowledge)
        return await self._submit(request)

    async def _mentions(self, text: str) -> list[LinkedEntity]:
        found = (await asyncio.to_thread(self._memory.link, text)).entities if text.strip() else []
        return [best for best in found if sum(bearer.score for bearer in [best, *best.alternatives]) > LIKELY_LINK]

    async def _plain(self, question: str) -> Reply:
        answer = await self._ask(question)
        reply = Reply(_values(answer), [answer])
        if not answer.entities:
            reply.text = reply.text or _why_not([answer], [])
            return reply
        used = answer.entities[0]
        if used.start is not None:
            reply.gap = Gap(question[: used.start], question[used.end :])
        if answer.reason == "ambiguous":
            rivals = self._headers([used.id, *(rival.id for rival in used.alternatives)])
            reply.offered = [rival.id for rival in rivals]
            options = (f"{rival.label} ({rival.description or rival.id})" for rival in rivals)
            reply.text = f"Which do you mean: {', or '.join(options)}?"
        else:
            reply.subjects, reply.text = [used.id], reply.text or _why_not([answer], [used.label])
        return reply

    async def _about(self, referents: list[Header], gap: Gap) -> Reply:
        """Answers for each entity that may be meant, and names it, so that a wrong guess shows."""
        asked = [self._ask(gap.filled(header.label), [header.id]) for header in referents]
        try:
            answers = await asyncio.gather(*asked)
        except NotFound:  # deleted just now
            return Reply(_NO_ENTITY)
        found = [(header, answer) for header, answer in zip(referents, answers, strict=True) if answer.answer]
        if not found:
            return Reply(_why_not(answers, [h.label for h in referents]), answers, [h.id for h in referents], gap)
        lines = (f"{header.label}: {_values(answer)}" for header, answer in found)
        return Reply("\n".join(lines), [answer for _, answer in found], [header.id for header, _ in found], gap)

    def _headers(self, ids: Sequence[str]) -> list[Header]:
        with self._memory.store.read() as view:
            return [header for entity in ids[:MAX_REFERENTS] if (header := view.header(key(entity)))]

    def _referents(self, kind: Kind) -> list[Header]:
        """The entities that the pronoun can stand for, of the latest turn that has any."""
        turns = [self._headers(ids) for ids in self._mentioned]
        with self._memory.store.read() as view:
            genders, types = (traits.relations_in_use(view, names) for names in (traits.GENDER, traits.TYPE))
            natures = {h.id: _nature(view, h, genders, types) for headers in turns for h in headers} | self._called
        fitting = _FITTING[kind]
        if kind in ("he", "she") and not {"he", "she", "person"} & set(natures.values()):
            fitting = fitting | {"other"}  # the store may call its people "baker" or "customer"
        found = ([header for header in headers if natures[header.id] in fitting] for headers in turns)
        return next(filter(None, found), [])

    def _chosen(self, text: str, offered: Sequence[str]) -> Header | None:
        """The namesake that "the second" or "the planet" picks."""
        said = {word.text for word in words(text)} - FUNCTION_WORDS - {"one", "mean", "meant"}
        headers = self._headers(offered)
        names = [
            {ordinal, *fold_name(f"{h.id} {h.label}").split()} for h, ordinal in zip(headers, _ORDINALS, strict=False)
        ]
        with self._memory.store.read() as view:
            facts = [own | known_words(view, header) for own, header in zip(names, headers, strict=True)]
        for known in (names, facts):
            fitting = [header for header, own in zip(headers, known, strict=True) if said <= own]
            if said and len(fitting) == 1:
                return fitting[0]
        return None
