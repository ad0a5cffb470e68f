"""Routes that read."""

from fastapi import APIRouter

from service.batching import Batcher
from service.memory import Memory
from service.schemas import Answer, AnswerRequest, LinkRequest, Links, Ranking, SearchRequest

MAX_BODY = 64 * 1024


def question_routes(memory: Memory, questions: Batcher[AnswerRequest, Answer]) -> APIRouter:
    router = APIRouter(tags=["questions"], max_body_size=MAX_BODY)

    @router.post("/answer")
    async def answer(request: AnswerRequest) -> Answer:
        """Answers from the KPs of the entities in the question, or says why it cannot."""
        reply = await questions.submit(request)
        memory.metrics.answers.labels(request.knowledge, reply.reason or "answered").inc()
        return reply

    @router.post("/link")
    def link(request: LinkRequest) -> Links:
        """Finds the stored entities that a text names, best first."""
        return memory.link(request.text)

    @router.post("/search")
    def search(request: SearchRequest) -> Ranking:
        """Finds entities whose KPs fit a text, whether it names or describes them."""
        return memory.search(request.text, request.k)

    return router
