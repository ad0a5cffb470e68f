"""Fact checking. A wrong verdict is worse than `unknown`, so every part of a claim must be accounted for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kpstore.names import words
from kpstore.tables import Header, Side
from models.tasks.heads import Tag
from models.tasks.parser import Asking, Parser, Text
from models.text import relation_words
from service.answering import CLEAR_WINNER
from service.memory import Memory
from service.tasks.checks import Claimed, Outcome
from service.tasks.schemas import Reason, Verification, VerifyRequest
from service.tasks.statement import HEDGE, NEGATION, Argument, Statement, Task, overlap, shown

MAX_ARGUMENTS = 8
OWN_WORDS = (Side.OWN, Side.DESCRIPTION, Side.SENTENCE)  # a link is checked from the side that holds it
PLAUSIBLE = 0.03  # a relation this sure is compared; if it holds the value, no other refutes the claim
SUPPORTS, REFUTES = 0.4, 0.7  # the least confidence of each
IF_UNSUPPORTED = 0.1  # how much likelier a claim is to be about a namesake of whom it is true
# "I dreamt that ...", unlike "The language that ..."
_REPORTED = re.compile(r"(?!\s*(?:the|an?|one)\b).*?\bthat\b", re.IGNORECASE)
_AFFIRMING = frozenset(["true", "fact", "correct", "case", "known"])
_BY_STRENGTH = ["supported", "refuted", "ambiguous", "not_comparable", "many_values", "no_fact"]


class Finding(NamedTuple):
    outcome: Outcome
    subject: Argument
    value: Argument
    header: Header
    is_clear: bool  # of its namesakes

    @property
    def rank(self) -> tuple[int, float]:
        return _BY_STRENGTH.index(self.outcome.verdict), -self.outcome.confidence


def _check(statement: Statement, asking: Asking, header: Header, claimed: Claimed) -> Outcome:
    nothing = Outcome("no_fact", [], claimed.covers, 0.0)
    meant = [own for own in statement.meant(asking, header, OWN_WORDS)[:4] if own.sureness > PLAUSIBLE]
    outcomes = []
    for own in meant:
        outcomes.append(claimed.against(header, own.group))
        if outcomes[-1].verdict == "supported":
            return outcomes[-1]._replace(confidence=own.sureness) if own.sureness >= SUPPORTS else nothing
    if not meant or meant[0].share < REFUTES:
        return nothing
    return outcomes[0]._replace(confidence=meant[0].share * outcomes[0].confidence)


def _findings(statement: Statement) -> Iterator[Finding]:
    settled: list[set[Argument]] = []
    for subject, value, asking in statement.pairs():
        if asking.bond < SUPPORTS or {subject, value} in settled:
            continue
        claimed, total = Claimed(statement, value), sum(share for _, share in subject.bearers)
        for candidate, share in (bearer for bearer in subject.bearers if bearer[1] > PLAUSIBLE):
            outcome, is_clear = _check(statement, asking, candidate.header, claimed), share >= CLEAR_WINNER * total
            if outcome.verdict == "supported":
                share /= share + IF_UNSUPPORTED * (1 - share)
            outcome = outcome._replace(confidence=share * outcome.confidence)
            if outcome.verdict == "refuted" and not is_clear:
                outcome = outcome._replace(verdict="ambiguous")
            elif outcome.verdict in ("supported", "refuted") and outcome.confidence < SUPPORTS:
                outcome = outcome._replace(verdict="no_fact", evidence=[])
            settled += [{subject, value}] * (outcome.verdict == "supported")
            yield Finding(outcome, subject, value, candidate.header, is_clear)


def _strongest(findings: Iterator[Finding]) -> list[Finding]:
    """One for each two arguments, and none for a piece of a value that another has found whole."""
    kept: list[Finding] = []
    for new in sorted(findings, key=lambda finding: finding.rank):
        spans = [new.subject.span, new.outcome.covers]
        if not any(all(overlap(s, old.subject.span) or overlap(s, old.outcome.covers) for s in spans) for old in kept):
            kept.append(new)
    return kept


def _left_over(statement: Statement, findings: list[Finding]) -> tuple[int, bool]:
    """-> how often the claim says "not", and whether it has other words that none of the findings answers for"""
    covered = [span for finding in findings for span in (finding.subject.span, finding.outcome.covers)]
    facts = [fact for finding in findings for fact in finding.outcome.evidence]
    labels = {word.text for fact in facts for word in words(relation_words(fact.relation_label or ""))}
    stated = labels.union(word.text for fact in facts for word in words(fact.sentence or ""))
    denials = [word for word in statement.found(NEGATION, covered) if word not in labels]
    unread = (max((end for _, end in statement.parsed.offsets), default=0), len(statement.text))
    spans = [*(argument.span for argument in statement.arguments), *statement.parsed.runs(Tag.EXTRA), unread]
    rest = [word for span in spans for word in statement.content(span, covered)] + statement.found(HEDGE, covered)
    if that := _REPORTED.match(statement.text, 0, statement.arguments[0].span[0]):
        rest += [word for word in statement.content(that.span(), []) if word not in _AFFIRMING]
    return len(denials), not stated.union(denials).issuperset(rest)


def _judge(statement: Statement) -> Verification:
    def unknown(reason: Reason, findings: list[Finding]) -> Verification:
        entities = [entity for argument in statement.arguments for entity in argument.used()]
        return Verification(
            reason=reason, entities=entities, evidence=[shown(f) for own in findings for f in own.outcome.evidence]
        )

    if not any(argument.bearers for argument in statement.arguments):
        return unknown("no_entity", [])
    if len(statement.arguments) > MAX_ARGUMENTS:
        return unknown("says_more", [])
    findings = [finding for finding in _strongest(_findings(statement)) if finding.outcome.evidence]
    refuting = [finding for finding in findings if finding.outcome.verdict == "refuted"]
    for finding in findings:
        verdict = finding.outcome.verdict
        # One false part refutes the whole, unless another part may qualify it: "was Bonn in 1980".
        if verdict != "supported" and verdict != "refuted" and not (refuting and verdict == "many_values"):
            return unknown(verdict, [finding])
    if not findings:
        return unknown("no_fact" if statement.arguments[0].bearers else "no_entity", [])
    denials, says_more = _left_over(statement, findings)
    agreeing = {fact for finding in findings if finding not in refuting for fact in finding.outcome.evidence}
    says_more |= any(finding.outcome.evidence[0] in agreeing for finding in refuting)  # "bright", "red"
    if says_more or (denials and len(findings) > 1):  # which of several facts is denied?
        return unknown("says_more", findings)
    if denials and not findings[0].is_clear:
        return unknown("ambiguous", findings)
    deciding = refuting or findings
    entities = {entity.id: entity for own in deciding for entity in own.subject.used(own.header)}
    return Verification(
        verdict="supported" if bool(refuting) == denials % 2 else "refuted",
        confidence=round((max if refuting else min)(own.outcome.confidence for own in deciding), 4),
        entities=list(entities.values()),
        evidence=[shown(fact) for own in deciding for fact in own.outcome.evidence],
    )


def verify(memory: Memory, parser: Parser, request: VerifyRequest) -> Task[Verification]:
    parsed = yield Text(request.claim)
    with memory.store.read() as view:
        return _judge(Statement(view, parser, parsed))
