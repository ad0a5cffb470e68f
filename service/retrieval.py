"""Decides which entities a question may be about: those given, linked, or found by KP search."""

from dataclasses import replace
from functools import lru_cache

from kpstore.errors import NotFound
from kpstore.tables import Header, Side, key
from kpstore.view import View
from models.reader import Heard
from models.reasoning.local_graph import PLAIN_NAME
from service.answering import Choice, Subject, choose
from service.kinds import Kind
from service.kp_space import KpSpace
from service.linking.described import narrows_its_clause, references, relative_clause, worth_searching
from service.linking.linker import NEGLIGIBLE, SURE_LINK, Candidate, find_candidates, named_best
from service.linking.tagged import TaggedText
from service.reasoning.anchors import around, around_name, likeliest_name, plainer
from service.reasoning.chains import Reasoner
from service.schemas import AnswerRequest, Knowledge

MAX_SUBJECTS = 8
SURELY_ONE_HOP = 0.99  # the pointer is never so sure of a question that has several
CERTAIN = 30.0  # the log-odds of an entity that the caller gives
BORNE_OUT = 3.0  # and of one whose facts fit the question's description
EVEN_SCORE, ODDS_PER_SCORE = 0.35, 40.0  # turn a search score into log-odds


def given_entities(view: View, request: AnswerRequest) -> list[Header]:
    headers = {}
    for at, entity_id in enumerate(request.entities or ()):
        if not (header := view.header(key(entity_id))):
            raise NotFound(entity_id, f"entities[{at}]")
        headers[entity_id] = header
    return list(headers.values())


def _likeliest(subjects: list[Subject]) -> list[Subject]:
    return [subject for subject in subjects[:MAX_SUBJECTS] if subject.odds > subjects[0].odds - NEGLIGIBLE]


class Retriever:
    def __init__(self, kind: Kind, space: KpSpace) -> None:
        self._kind, self._reader, self._space = kind, kind.reader, space
        self._reasoner = Reasoner.of(kind.reader)
        self._hear_again = lru_cache(maxsize=64)(lambda text: kind.reader.hear([text])[0])

    def _choose(
        self, view: View, tagged: TaggedText, heard: Heard, subjects: list[Subject], knowledge: Knowledge, least: float
    ) -> Choice:
        if not subjects:
            return choose([], [], least)
        headers, question = [subject.header for subject in subjects], around_name(tagged, subjects)
        if reworded := plainer(question):
            question, heard = reworded, self._hear_again(reworded.about(PLAIN_NAME))
        pointed = self._kind.read(view, heard, headers, knowledge)
        is_plain = pointed[0] is not None and pointed[0].probability > SURELY_ONE_HOP
        if is_plain or not self._reasoner or not (readings := self._reasoner.readings(view, question, headers[0])):
            return choose(subjects, pointed, least)._replace(question=question)
        # A candidate that the question names elsewhere has no place in these readings.
        alike = [at for at, subject in enumerate(subjects) if subject.span == subjects[0].span]
        subjects, pointed = [subjects[at] for at in alike], [pointed[at] for at in alike]
        chains = self._reasoner.follow(view, readings, [s.header for s in subjects], pointed, knowledge)
        choice = choose(subjects, [chain.pointed for chain in chains], least)
        steps = chains[subjects.index(choice.ranked[0][0])].steps if choice.pointed else ()
        return choice._replace(question=question, steps=steps)

    def resolve(self, view: View, request: AnswerRequest, heard: Heard, least: float) -> Choice:
        tagged = TaggedText(request.question, heard)
        if request.entities:
            subjects = [Subject(header, CERTAIN) for header in named_best(tagged, given_entities(view, request))]
        elif request.retrieval == "search":
            hits = self._space.search(view, request.question, MAX_SUBJECTS)
            subjects = _likeliest([Subject(header, (score - EVEN_SCORE) * ODDS_PER_SCORE) for header, score in hits])
        else:
            found = find_candidates(view, tagged, as_subject=True)
            if not found or found[0].odds < SURE_LINK:
                found = self._link_first_hop(view, tagged, found) or found
            subjects = _likeliest([Subject(c.header, c.odds, (c.start, c.end)) for c in found[:MAX_SUBJECTS]])
            if found and found[0].odds > 0 and tagged.misses_part_of(found[0].start, found[0].end):
                # In "Pump Ultra price" the reader would look for an ultra price.
                heard = self._hear_with_name(tagged, found[0].start, found[0].end)
        choice = self._choose(view, tagged, heard, subjects, request.knowledge, least)
        if request.retrieval == "auto" and not request.entities and _linking_failed(tagged, choice):
            named = choice.ranked[0][0].header if choice.ranked else None
            if described := self._by_description(view, tagged, named, request.knowledge, least):
                return described
        if choice.steps and len(choice.steps[0].group.items) > 1 and narrows_its_clause(tagged):
            return choice._replace(pointed=None, steps=(), reason="ambiguous")  # a chain cannot tell which one is meant
        return choice

    def _link_first_hop(self, view: View, tagged: TaggedText, found: list[Candidate]) -> list[Candidate]:
        """The tagger takes "the child of the child of X" for one name, but finds X in the first hop alone."""
        if not self._reasoner or not (span := likeliest_name(tagged, found)):
            return []
        if not (hop := self._reasoner.first_hop(around(tagged.text, *span))):
            return []
        text = hop.about(tagged.text[slice(*span)])
        again = find_candidates(view, TaggedText(text, self._reader.hear([text])[0]), as_subject=True)
        name = (len(hop.before), len(text) - len(hop.after))
        if not again or (again[0].start, again[0].end) != name or (found and found[0].odds > again[0].odds):
            return []
        return [replace(c, start=span[0], end=span[1]) for c in again if (c.start, c.end) == name]

    def _hear_with_name(self, tagged: TaggedText, start: int, end: int) -> Heard:
        return self._reader.hear([tagged.text[:start] + PLAIN_NAME + tagged.text[end:]])[0]

    def _by_description(
        self, view: View, tagged: TaggedText, named: Header | None, knowledge: Knowledge, least: float
    ) -> Choice | None:
        """`named` is an entity in the description: "the team that owns X" is never X."""
        hits = [hit.header for hit in self._space.search(view, tagged.text, MAX_SUBJECTS) if hit.header != named]
        fitting = references(view, tagged, hits)
        if not fitting:
            return None
        start, end = tagged.span(fitting[0].first, fitting[0].last)
        subjects = [Subject(reference.header, BORNE_OUT, (start, end)) for reference in fitting]
        # The description names relations of its own, so the reader gets the question with a name in its place.
        choice = self._choose(view, tagged, self._hear_with_name(tagged, start, end), subjects, knowledge, least)
        return None if choice.pointed and choice.pointed.group.side is Side.DESCRIPTION else choice


def _linking_failed(tagged: TaggedText, choice: Choice) -> bool:
    if choice.reason == "no_entity":
        return worth_searching(tagged)
    if choice.steps and len(choice.steps[0].group.items) == 1:
        return False
    clause = relative_clause(tagged)  # in "the chemist who discovered radium", radium is not the subject
    return clause is not None and (choice.ranked[0][0].span or (0, 0))[0] > tagged.words[clause].start
