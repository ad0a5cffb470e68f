"""Routes that read."""

import asyncio

from fastapi import APIRouter
from pydantic import BaseModel, Field

from kpstore.errors import Rejected
from kpstore.records import Record
from service.batching import Batcher
from service.memory import Memory
from service.schemas import Answer, AnswerRequest, LinkRequest, Links, Ranking, SearchRequest

MAX_BODY, MAX_BATCH_BODY = 64 * 1024, 4 * 1024**2
MAX_QUESTIONS, TURN = 1000, 64


class AnswersRequest(Record):
    requests: list[AnswerRequest] = Field(min_length=1, max_length=MAX_QUESTIONS)


class Answers(BaseModel):
    replies: list[Answer]


def question_routes(memory: Memory, questions: Batcher[AnswerRequest, Answer]) -> APIRouter:
    router = APIRouter(tags=["questions"], max_body_size=MAX_BODY)

    @router.post("/answer")
    async def answer(request: AnswerRequest) -> Answer:
        """Answers from the KPs of the entities in the question, or says why it cannot."""
        reply = await questions.submit(request)
        memory.metrics.answers.labels(request.knowledge, reply.reason or "answered").inc()
        return reply

    @router.post("/answers", max_body_size=MAX_BATCH_BODY)
    async def answers(batch: AnswersRequest) -> Answers:
        """Many questions at once. Each gets what `/answer` would give it, in the same order."""
        replies: list[Answer] = []
        for start in range(0, len(batch.requests), TURN):  # other callers' questions pass between the turns
            turn = map(answer, batch.requests[start : start + TURN])
            for at, reply in enumerate(await asyncio.gather(*turn, return_exceptions=True), start):
                if isinstance(reply, Rejected):
                    reply.field = ".".join(filter(None, [f"requests[{at}]", reply.field]))
                if isinstance(reply, BaseException):
                    raise reply
                replies.append(reply)
        return Answers(replies=replies)

    @router.post("/link")
    def link(request: LinkRequest) -> Links:
        """Finds the stored entities that a text names, best first."""
        return memory.link(request.text)

    @router.post("/search")
    def search(request: SearchRequest) -> Ranking:
        """Finds entities whose KPs fit a text, whether it names or describes them."""
        return memory.search(request.text, request.k)

    return router
