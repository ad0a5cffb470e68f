"""Finds the relation whose value belongs in a statement's blank, for /probe and /complete."""

from collections.abc import Sequence
from typing import NamedTuple

from kpstore.tables import Header, Side, key
from kpstore.view import Group
from models.tasks.parser import Asking
from service import replies
from service.answering import Choice, Subject, choose
from service.kinds import Pointed
from service.schemas import UsedEntity
from service.tasks.schemas import LEAST_CONFIDENCE, Reason
from service.tasks.statement import NEGATION, Argument, Meant, Statement

BONDED = 0.5
OWN_PREFERENCE = 4.0  # a relation and its mirror can fit alike, and the entity's own facts are the fuller list


class Filling(NamedTuple):
    header: Header | None = None
    groups: Sequence[tuple[Group, float]] = ()  # with their confidences, best first
    reason: Reason | None = None
    entities: Sequence[UsedEntity] = ()


def _ranked(statement: Statement, asking: Asking, header: Header, uploads: bool) -> list[Meant]:
    uploaded = statement.view.uploaded(key(header.id)) if uploads else []
    meant = statement.meant_among(asking, uploaded) if uploaded else statement.meant(asking, header)
    if not meant or meant[0].group.side is not Side.INCOMING:
        return meant
    best = meant[0]
    for at, own in enumerate(meant):
        is_symmetric = own.group.key == best.group.key and own.odds > 1 and own.odds * OWN_PREFERENCE**2 > best.odds
        if own.group.side is Side.OWN and (is_symmetric or own.odds * OWN_PREFERENCE > best.odds):
            return [own._replace(sureness=best.sureness), *meant[:at], *meant[at + 1 :]]
    return meant


def _from(
    statement: Statement, argument: Argument, asking: Asking, least: float, uploads: bool
) -> tuple[Choice, list[Meant]]:
    subjects = [Subject(candidate.header, candidate.odds, argument.span) for candidate, _ in argument.bearers]
    meant = [_ranked(statement, asking, subject.header, uploads) for subject in subjects]
    pointed = [Pointed(own[0].group, own[0].sureness, sum(m.share for m in own)) if own else None for own in meant]
    choice = choose(subjects, pointed, least)
    return choice, meant[subjects.index(choice.ranked[0][0])] if choice.ranked else []


def fill(
    statement: Statement, least: float = LEAST_CONFIDENCE, ensemble: bool = False, uploads: bool = False
) -> Filling:
    """`uploads` lets uploaded vectors answer, which stand for no stored fact."""
    parser, blank, arguments = statement.parser, statement.parsed.blank, statement.arguments
    assert blank
    askings = parser.askings(statement.parsed, [(argument.span, blank) for argument in arguments])
    by_bond = sorted(zip(arguments, askings, strict=True), key=lambda both: -both[1].bond)
    bonded = [both for both in by_bond if both[1].bond > BONDED] or by_bond[:1]
    linked = [
        (argument, parser.ensembled(asking) if ensemble else asking) for argument, asking in bonded if argument.bearers
    ]
    if not linked:
        return Filling(reason="no_entity")
    choice, meant = max((_from(statement, *both, least, uploads) for both in linked), key=lambda c: c[0].confidence)
    entities = replies.used(choice)
    if not choice.pointed:
        return Filling(
            reason="ambiguous" if choice.reason == "ambiguous" else "no_fact" if entities else "no_entity",
            entities=entities,
        )
    # A value has to meet all that the text says of it, and one fact answers for one thing only.
    if least and (len(bonded) > 1 or statement.found(NEGATION, [argument.span for argument in arguments])):
        return Filling(reason="says_more", entities=entities)
    subject, share = choice.ranked[0]
    groups = [(own.group, share * own.sureness) for own in meant]
    return Filling(subject.header, [groups[0], *(both for both in groups[1:] if both[1] >= least)], entities=entities)
