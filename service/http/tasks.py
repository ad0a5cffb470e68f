"""The routes of the knowledge tasks. They only read."""

from typing import Any

from fastapi import APIRouter

from service.batching import Batcher
from service.http.questions import MAX_BODY
from service.tasks import schemas
from service.tasks.schemas import Completion, Labels, Predictions, Verification


def task_routes(questions: Batcher[Any, Any]) -> APIRouter:
    router = APIRouter(tags=["tasks"], max_body_size=MAX_BODY)

    @router.post("/verify")
    async def verify(request: schemas.VerifyRequest) -> Verification:
        """Checks a claim against the stored facts. What they do not settle is `unknown`."""
        return await questions.submit(request)

    @router.post("/complete")
    async def complete(request: schemas.CompleteRequest) -> Completion:
        """Continues a text with stored facts, and names the one behind each span."""
        return await questions.submit(request)

    @router.post("/probe")
    async def probe(request: schemas.ProbeRequest) -> Predictions:
        """Fills in the `[MASK]` of a statement."""
        return await questions.submit(request)

    @router.post("/relation")
    async def relation(request: schemas.RelationRequest) -> Labels:
        """Ranks the relations that a sentence may state between two mentions."""
        return await questions.submit(request)

    @router.post("/type")
    async def mention_types(request: schemas.TypeRequest) -> Labels:
        """Ranks the types of a mention."""
        return await questions.submit(request)

    return router
