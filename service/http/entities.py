"""Routes that show and change one entity."""

import asyncio
import re
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, Path, Query, Response
from pydantic import TypeAdapter, ValidationError

from kpstore.changes import Applied, Change, Delete, Expect, Update, Upload
from kpstore.errors import Rejected
from kpstore.records import MAX_NAME, Edit, Entity, Id
from service import catalogue
from service.memory import Memory
from service.schemas import MAX_K, MAX_PAGE, EntityPage, Ranking, StoredEntity, Written

_ID: TypeAdapter[str] = TypeAdapter(Id)
_ETAG = re.compile(r'"?(\d{1,19})"?')


async def entity_id(
    qid: Annotated[str, Path(description="The entity's id, percent-encoded.", examples=["Q183"])],
) -> str:
    try:
        return _ID.validate_python(unquote(qid, errors="strict"))
    except UnicodeDecodeError:
        raise Rejected("The id is not percent-encoded UTF-8", "qid") from None
    except ValidationError as error:
        raise Rejected(error.errors()[0]["msg"], "qid") from None


async def precondition(
    if_match: Annotated[str | None, Header(description="An `ETag` that it must have.")] = None,
) -> Expect | None:
    if if_match is None:
        return None
    if if_match.strip() == "*":
        return Expect()
    tags = (_ETAG.fullmatch(tag.strip()) for tag in if_match.split(","))
    return Expect(frozenset(int(tag[1]) for tag in tags if tag))


EntityId = Annotated[str, Depends(entity_id)]
Precondition = Annotated[Expect | None, Depends(precondition)]


async def write(memory: Memory, change: Change, response: Response) -> Applied:
    [applied] = await asyncio.wrap_future(memory.write(change))
    response.headers["X-Position"] = str(applied.position)
    return applied


async def written(memory: Memory, change: Update | Upload, response: Response) -> Written:
    applied = await write(memory, change, response)
    response.status_code = 201 if applied.created else 200
    response.headers["ETag"] = f'"{applied.version}"'
    return Written(id=change.id, version=applied.version, position=applied.position)


def entity_routes(memory: Memory) -> APIRouter:
    router = APIRouter(tags=["entities"])

    @router.get("/kp")
    def list_entities(
        cursor: Annotated[str | None, Query(max_length=1000, description="The last page's `next_cursor`.")] = None,
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
        q: Annotated[
            str | None, Query(max_length=MAX_NAME, description="How a name, or a word of a label, begins.")
        ] = None,
    ) -> EntityPage:
        with memory.store.read() as view:
            return catalogue.entity_page(view, cursor, limit, q)

    @router.get("/kp/{qid}", response_model_exclude_none=True)
    def get_entity(entity: EntityId, response: Response) -> StoredEntity:
        with memory.store.read() as view:
            stored = catalogue.stored_entity(view, entity, memory.kind)
        response.headers["ETag"] = f'"{stored.version}"'
        return stored

    @router.get("/kp/{qid}/neighbors")
    def neighbours(entity: EntityId, k: Annotated[int, Query(ge=1, le=MAX_K)] = 10) -> Ranking:
        """The nearest entities in KP space, by cosine."""
        return memory.neighbours(entity, k)

    @router.put("/kp/{qid}", responses={201: {"model": Written}})
    async def put_entity(entity: EntityId, body: Entity, expect: Precondition, response: Response) -> Written:
        """Creates or replaces the entity. The reply comes once that is durable and the next answer will use it."""
        return await written(memory, Update(entity, body.as_edit(), create=True, expect=expect), response)

    @router.patch("/kp/{qid}")
    async def patch_entity(entity: EntityId, body: Edit, expect: Precondition, response: Response) -> Written:
        """Changes what the body names, and keeps the rest."""
        return await written(memory, Update(entity, body, expect=expect), response)

    @router.delete("/kp/{qid}", status_code=204)
    async def delete_entity(entity: EntityId, expect: Precondition, response: Response, erase: bool = False) -> None:
        """Other entities' facts that point at it stay, as text.

        `erase` removes those too, rewrites the store without the entity's bytes, and bars it from imports.
        """
        await write(memory, Delete(entity, erase, expect), response)

    return router
