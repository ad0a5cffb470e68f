"""Routes that take raw KPs in and out."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from kpstore.changes import Upload
from kpstore.errors import NotFound, Rejected
from kpstore.tables import key
from models import raw
from models.errors import BadVectors
from service.http.entities import EntityId, Precondition, write, written
from service.memory import Memory
from service.schemas import Written

MEDIA_TYPE = "application/octet-stream"
MAX_BODY = 32 * 1024**2
_FILE: dict[str, Any] = {"content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}


def vector_routes(memory: Memory) -> APIRouter:
    router = APIRouter(prefix="/kp/{qid}/vectors", tags=["entities"])

    @router.get("", response_class=Response, responses={200: _FILE})
    def get_vectors(entity: EntityId) -> Response:
        """The entity's KP as a safetensors file, whose metadata names its `writer`."""
        with memory.store.read() as view:
            header, tensors = view.header(key(entity)), memory.kind.raw(view, key(entity))
        if header is None:
            raise NotFound(entity)
        if tensors is None:
            raise HTTPException(404, f"{entity!r} has no KP: nothing but its names is stored, or it awaits training.")
        headers = {"ETag": f'"{header.version}"'}
        return Response(raw.save(tensors, memory.store.writer), headers=headers, media_type=MEDIA_TYPE)

    def groups_of(data: bytes) -> list[list[bytes]]:
        try:
            return memory.kind.from_raw(raw.load(data, memory.store.writer))
        except BadVectors as error:
            raise Rejected(str(error), "body") from error

    @router.put("", max_body_size=MAX_BODY, openapi_extra={"requestBody": {"required": True, **_FILE}})
    async def put_vectors(entity: EntityId, expect: Precondition, request: Request, response: Response) -> Written:
        """Serves these vectors as the entity's KP. Its facts cannot change until they are removed."""
        groups = await run_in_threadpool(groups_of, await request.body())
        return await written(memory, Upload(entity, groups, expect), response)

    @router.delete("", status_code=204)
    async def delete_vectors(entity: EntityId, expect: Precondition, response: Response) -> None:
        """Removes uploaded vectors. The KP then follows the facts again."""
        await write(memory, Upload(entity, [], expect), response)

    return router
