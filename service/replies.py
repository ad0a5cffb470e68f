"""Shapes what the read path found into replies."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from kpstore.tables import Header
from kpstore.view import View
from service import schemas
from service.answering import CLEAR_WINNER, Choice, Step
from service.kinds import Pointed
from service.linking.linker import Candidate
from service.reasoning.choices import Choices
from service.reasoning.walk import Trail, Walk
from service.schemas import Answer, AnswerRequest, LinkedEntity, Scored, UsedEntity

MAX_ALTERNATIVES = 10


def scored(header: Header, score: float) -> Scored:
    return Scored(id=header.id, label=header.label, score=round(score, 4))


def used(choice: Choice) -> list[UsedEntity]:
    if not choice.ranked:
        return []
    (best, score), *rest = choice.ranked
    start, end = best.span or (None, None)
    rivals = [scored(rival.header, share) for rival, share in rest if rival.span == best.span or share > 0.1]
    return [
        UsedEntity(
            id=best.header.id,
            label=best.header.label,
            score=round(score, 4),
            version=best.header.version,
            start=start,
            end=end,
            alternatives=rivals,
        )
    ]


def ground(view: View, header: Header, pointed: Pointed, request: AnswerRequest, answer: Answer) -> None:
    """Fills the answer in with the stored spelling of the facts that the model pointed at."""
    page = list(islice(view.evidence(header, pointed.group, request.offset), request.limit + 1))
    best = next(view.evidence(header, pointed.group), None) if request.offset else next(iter(page), None)
    if best is None:
        answer.reason = "no_fact"
        return
    if len(page) > request.limit:
        page.pop()
        answer.next_offset = request.offset + request.limit
    answer.answer, answer.answers = best.answer, [found.answer for found in page]
    answer.evidence = [schemas.Evidence(**found._asdict()) for found in page]


def _distinct(trails: Iterable[tuple[Trail, str | None]], choices: Choices | None) -> Iterator[tuple[str, Trail]]:
    seen = set()
    for trail, entity in trails:
        text = choices.match(trail[-1].answer, entity) if choices else trail[-1].answer
        if text is not None and (mark := text if choices else (text, entity)) not in seen:
            seen.add(mark)
            yield text, trail


def ground_chain(view: View, header: Header, steps: Sequence[Step], request: AnswerRequest, answer: Answer) -> None:
    """As `ground`, through any number of steps, and keeping to the request's choices."""
    choices = Choices(request.choices, view) if request.choices else None
    walk = Walk(view, steps, list(choices.by_entity) if choices else [])
    found = list(islice(_distinct(walk.trails(header), choices), request.offset + request.limit + 1))
    page, answer.partial = found[request.offset :][: request.limit], walk.partial
    if not found:
        answer.reason = "no_choice" if choices else "no_fact"
        return
    if len(found) > request.offset + request.limit:
        answer.next_offset = request.offset + request.limit
    answer.answer, answer.answers = found[0][0], [text for text, _ in page]
    facts = dict.fromkeys((hop, fact) for _, trail in page for hop, fact in enumerate(trail, 1))
    answer.evidence = [schemas.Evidence(**fact._asdict(), hop=hop) for hop, fact in facts]
    answer.entities += [passed(own, answer.confidence) for own in walk.passed([trail for _, trail in page])]


def passed(header: Header, score: float) -> UsedEntity:
    """An entity in the middle of a chain."""
    return UsedEntity(
        **scored(header, score).model_dump(), version=header.version, start=None, end=None, alternatives=[]
    )


def linked(bearers: Sequence[tuple[Candidate, float]]) -> LinkedEntity:
    (best, score), *rest = bearers
    return LinkedEntity(
        **scored(best.header, score).model_dump(),
        start=best.start,
        end=best.end,
        tie=score < CLEAR_WINNER * sum(share for _, share in bearers),
        alternatives=[scored(rival.header, share) for rival, share in rest[:MAX_ALTERNATIVES]],
    )
