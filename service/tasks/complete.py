"""Fact-aware generation (KGLM). Each step adds a plain word, the value of a fact, or the rest of a name."""

import re
from collections.abc import Iterable
from itertools import chain, islice, pairwise
from typing import NamedTuple

from kpstore import view as stored
from kpstore.names import fold_name
from kpstore.tables import Header, Side, key
from kpstore.view import View
from models.spans import Span
from models.tasks.english import BRIDGES, plain_statement
from models.tasks.parser import Parsed, Parser, Text
from models.tasks.tokens import BLANK, Mark
from models.text import relation_words
from service import replies
from service.linking.linker import Candidate, Features
from service.memory import Memory
from service.retrieval import CERTAIN
from service.tasks.blanks import fill
from service.tasks.labels import is_type_relation
from service.tasks.schemas import CompleteRequest, Completion, Generated, Reason
from service.tasks.statement import MAX_RELATIONS, Argument, Statement, Task, overlap, shown
from service.web import traits

MAX_PASSES = 5  # of the encoder, in search of the words before one value
LIKELY_STEP = 0.08
ANTECEDENTS = 3
MAX_SAID = 50  # values that are passed over because the text has them already
CONTEXT = 300  # the characters before the open sentence whose entities join the graph
# A full stop after an initial or a short title ends no sentence.
_SENTENCE_END = re.compile(r"(?:(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)\.|[!?])[\"”')]*(?:\s+|$)|\n\s*")
_PRONOUN = re.compile(r"(?:\S+\s+){0,3}?\b(?P<word>he|she|it|they|(?P<owner>his|her|its|their))\b", re.IGNORECASE)
_GENDERS = dict.fromkeys(["he", "his"], ("male", "man", "m")) | dict.fromkeys(["she", "her"], ("female", "woman", "f"))


class _Path(NamedTuple):
    """Plain words to go on with. Once they are parsed, what waits is a value after them."""

    likelihood: float
    lead: str
    parsed: Parsed | None


def _lead(fact: stored.Evidence) -> str:
    """The words between a fact's subject and its value. A label that is no singular noun takes a colon."""
    relation = relation_words(fact.relation_label or "") or "value"
    if is_type_relation(relation):
        return " is a"
    lead = plain_statement(relation).removeprefix("[X]").removesuffix(" [Y]")
    return f"'s {relation}:" if lead.startswith("'s") and re.search(r"(?:ed|born|[^su]s|\))\b", relation) else lead


class Writing:
    """A growing text, and the local graph of the entities that it has named."""

    def __init__(self, memory: Memory, parser: Parser, text: str) -> None:
        self.store, self.parser = memory.store, parser
        self.reply = Completion(text=text)
        self.graph: list[Header] = []  # the one that the text is about comes first
        self.has_stranger = False  # whether the last subject is one that the store lacks

    def join(self, headers: Iterable[Header | None]) -> None:
        self.graph = list({header.id: header for header in [*filter(None, headers), *self.graph]}.values())

    def say(self, words: str) -> Span:
        if self.reply.text[-1].isspace():
            words = words.lstrip()
        self.reply.text += words
        self.reply.completion += words
        return len(self.reply.text) - len(words.lstrip()), len(self.reply.text)

    def has_said(self, value: str) -> bool:
        return f" {fold_name(value)} " in f" {fold_name(self.reply.text)} "

    def state(self, view: View, header: Header, lead: str, fact: stored.Evidence, confidence: float) -> None:
        """Ends a sentence with a fact's value, whose KP joins the graph."""
        lead = re.sub(r"\ban?$", "an" if fact.answer[0].lower() in "aeiou" else "a", lead)
        if lead:
            self.say(lead)
        start, end = self.say(" " + fact.answer)
        self.say("" if fact.answer.endswith((".", "!", "?")) else ".")
        other = fact.object_id if fact.subject_id == header.id else fact.subject_id
        self.reply.spans.append(
            Generated(
                start=start,
                end=end,
                text=fact.answer,
                kind="related",
                entity_id=other,
                confidence=round(confidence, 4),
                evidence=shown(fact),
            )
        )
        if all(entity.id != header.id for entity in self.reply.entities):
            self.reply.entities.append(replies.passed(header, confidence))
        self.join([view.header(key(other)) if other else None, header])

    def tell(self, view: View, header: Header, is_named: bool) -> bool:
        """Says a fact of the entity that the text lacks, in the relation's own words. -> whether there is one"""
        groups = view.kp(key(header.id), 1, [Side.OWN], MAX_RELATIONS)
        facts = (fact for group in groups if (fact := next(view.evidence(header, group), None)))
        unsaid = [fact for fact in facts if not self.has_said(fact.answer)]
        if not unsaid:
            return False
        # A link lets the graph grow.
        fact = min(unsaid, key=lambda fact: (_lead(fact).endswith(":"), fact.object_id is None))
        lead = _lead(fact)
        if is_named and self.reply.text[-1].isspace() and lead.startswith("'s"):
            lead = "has the" + lead.removeprefix("'s").removesuffix(" is").rstrip(":")
        self.state(view, header, lead if is_named else f" {header.label}{lead}", fact, 1.0)
        return True

    def add_sentence(self) -> Reason | None:
        with self.store.read() as view:
            headers = filter(None, (view.header(key(header.id)) for header in self.graph))
            told = any(self.tell(view, header, is_named=False) for header in headers)
        return None if told else "no_fact" if self.graph else "no_entity"

    def read(self, text: str) -> Task[None]:
        parsed = yield Text(text)
        with self.store.read() as view:
            arguments = Statement(view, self.parser, parsed).arguments
        for start, end in pairwise([0, *(found.end() for found in _SENTENCE_END.finditer(text))]):
            if named := [argument.header for argument in arguments if start <= argument.span[0] < end]:
                # A sentence that begins with a pronoun keeps the subject of the one before.
                keeps = _PRONOUN.fullmatch(text[start:end].split()[0])
                self.join([*self.graph[:1], *named] if keeps else named)
                self.has_stranger = self.has_stranger if keeps else named[0] is None

    def _antecedents(self, pronoun: str) -> list[Header]:
        """The last subject, unless its gender is another. "It" may be any recent entity that has the fact."""
        if self.has_stranger or pronoun not in _GENDERS:
            return [] if self.has_stranger else self.graph[: ANTECEDENTS if pronoun in ("it", "its") else 1]
        with self.store.read() as view:
            relations = traits.relations_in_use(view, traits.GENDER)
            stated = [traits.values_of(view, key(header.id), relations) for header in self.graph[:ANTECEDENTS]]
        fitting = [h for h, own in zip(self.graph, stated, strict=False) if own and own[0].lower() in _GENDERS[pronoun]]
        return fitting[:1] if stated[0] else self.graph[:1]

    def _after_name(self, statement: Statement, name: Argument) -> Reason | None:
        """The text stops at a name or a value: it is a bare subject, or a sentence that lacks its full stop."""
        header, written = name.header, statement.at(name.span)
        self.join(argument.header for argument in statement.arguments)
        if header and name.bearers[0][0].features.completed and header.label.lower().startswith(written.lower()):
            _, end = self.say(header.label[len(written) :])
            new = Generated(
                start=end - len(header.label),
                end=end,
                text=self.reply.text[-len(header.label) :],
                kind="new",
                entity_id=header.id,
                confidence=round(name.bearers[0][1], 4),
                evidence=None,
            )
            self.reply.spans.append(new)
        if len(statement.arguments) > 1 or statement.content((0, name.span[0]), []):
            self.say(".")
            return None
        if header is None:
            return "ambiguous" if name.bearers else "no_entity"
        return None if self.tell(statement.view, header, is_named=True) else "no_fact"

    def _value(self, statement: Statement, lead: str) -> Reason | None:
        filling = fill(statement)
        if filling.header is None:
            return filling.reason
        group, confidence = filling.groups[0]
        facts = statement.view.evidence(filling.header, group)
        if not (first := next(facts, None)):
            return "no_fact"
        fact = next((fact for fact in chain([first], islice(facts, MAX_SAID)) if not self.has_said(fact.answer)), first)
        self.join(argument.header for argument in statement.arguments)
        self.state(statement.view, filling.header, lead, fact, confidence)
        return None

    def _statement(self, view: View, parsed: Parsed, subject: Argument | None) -> Statement:
        statement = Statement(view, self.parser, parsed)
        if subject:
            statement.arguments = [subject, *(a for a in statement.arguments if not overlap(a.span, subject.span))]
        return statement

    def _finish(self, opening: str, subject: Argument | None) -> Task[Reason | None]:
        """Tries the likeliest steps first, and keeps plain words only if a fact follows them."""
        waiting, reasons, passes = [_Path(1.0, "", None)], [], 0
        while waiting:
            waiting.sort(key=lambda path: path.likelihood)
            likelihood, lead, parsed = waiting.pop()
            if parsed is None and (passes := passes + 1) <= MAX_PASSES:
                text = f"{opening}{lead} {BLANK}"
                parsed = yield Text(text, (len(text) - len(BLANK), len(text)), Mark.NEXT)
                steps = {step: likelihood * own for step, own in self.parser.steps(parsed).items() if own > LIKELY_STEP}
                waiting += [_Path(own, f"{lead} {step}", None) for step, own in steps.items() if step in BRIDGES]
                if "[value]" in steps and steps["[value]"] < max(steps.values()):
                    waiting.append(_Path(steps["[value]"], lead, parsed))
                is_due = steps.get("[value]") == max(steps.values(), default=0)
            elif parsed is None:
                continue
            else:
                is_due = True
            with self.store.read() as view:
                statement = self._statement(view, parsed, subject)
                if not any(argument.bearers for argument in statement.arguments):
                    return "no_entity"
                if (last := statement.arguments[-1]).span[1] == len(opening) and last is not subject:
                    return self._after_name(statement, last)
                if is_due:
                    if (reason := self._value(statement, lead)) is None:
                        return None
                    reasons.append(reason)
        return reasons[0] if reasons else "no_fact"

    def finish(self, opening: str) -> Task[Reason | None]:
        if not self.graph or not (pronoun := _PRONOUN.match(opening)):
            return (yield from self._finish(opening, None))
        start, end = pronoun.span("word")
        reason: Reason | None = "no_entity"
        for header in self._antecedents(pronoun["word"].lower()):
            span = (start, start + len(header.label))
            subject = Argument(span, [(Candidate(header, *span, Features(), CERTAIN), 1.0)])
            named = opening[:start] + header.label + ("'s" if pronoun["owner"] else "") + opening[end:]
            if (reason := (yield from self._finish(named, subject))) is None:
                break
        return reason


def complete(memory: Memory, parser: Parser, request: CompleteRequest) -> Task[Completion]:
    writing = Writing(memory, parser, request.text)
    begins = max((found.end() for found in _SENTENCE_END.finditer(request.text)), default=0)
    earlier, opening = request.text[:begins], request.text[begins:].strip()
    if earlier.strip():
        yield from writing.read(earlier[-CONTEXT:])
    reason = (yield from writing.finish(opening)) if opening else None
    while reason is None and sum(span.kind == "related" for span in writing.reply.spans) < request.sentences:
        reason = writing.add_sentence()
    return writing.reply if writing.reply.spans else Completion(text=request.text, reason=reason)
