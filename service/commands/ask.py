import sys

from service.schemas import MAX_PAGE, Answer, AnswerRequest
from service.settings import Settings
from service.terminal import printable

_REASONS = {
    "no_entity": "the question names no known entity",
    "no_fact": "no such fact is known",
    "ambiguous": "several entities fit; choose one with --entity",
    "unsupported": "facts can be looked up and followed, but not counted, ranked, compared or confirmed",
    "no_choice": "the stored answer is none of the choices",
}


def _answer(settings: Settings, request: AnswerRequest) -> Answer:
    if settings.url:
        from service.client import call

        return Answer.model_validate(call(settings, "POST", "/answer", json=request.model_dump()))
    from service.memory import Memory
    from service.stores import require_store

    require_store(settings.store)
    with Memory(settings) as memory:
        return memory.answer(request)


def run(settings: Settings, words: list[str]) -> int:
    request = AnswerRequest(
        question=" ".join(words),
        entities=[settings.entity] if settings.entity else None,
        knowledge=settings.knowledge or "grounded",
        min_confidence=settings.min_confidence,
        limit=MAX_PAGE,
    )
    answer = _answer(settings, request)
    if settings.as_json:
        print(answer.model_dump_json())
    elif answer.reason:
        rivals = [rival for entity in answer.entities for rival in [entity, *entity.alternatives]]
        about = ", ".join(f"{rival.label} [{rival.id}]" for rival in rivals)
        print(printable(f"No answer: {_REASONS[answer.reason]}" + (f" ({about})." if about else ".")))
    else:
        print("\n".join(map(printable, answer.answers)))
        if answer.next_offset:
            print(f"These are the first {MAX_PAGE}; /answer pages through the rest.", file=sys.stderr)
    return 0
