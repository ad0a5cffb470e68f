"""Shapes what the read path found into replies."""

from collections.abc import Sequence
from itertools import islice

from kpstore.tables import Header
from kpstore.view import View
from service import schemas
from service.answering import CLEAR_WINNER, Choice
from service.kinds import Pointed
from service.linking.linker import Candidate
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


def linked(bearers: Sequence[tuple[Candidate, float]]) -> LinkedEntity:
    (best, score), *rest = bearers
    return LinkedEntity(
        **scored(best.header, score).model_dump(),
        start=best.start,
        end=best.end,
        tie=score < CLEAR_WINNER * sum(share for _, share in bearers),
        alternatives=[scored(rival.header, share) for rival, share in rest[:MAX_ALTERNATIVES]],
    )
