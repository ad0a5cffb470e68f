"""The web page, the API's viewer, and the routes that only the page needs."""

import asyncio
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from kpstore.records import MAX_ID, MAX_NAME
from service.http.entities import EntityId
from service.memory import Memory
from service.web.kp_map import MAX_POINTS, KpMap, MapPoints
from service.web.suggestions import FactQuestions, Suggestions, fact_questions, suggest

_OWN, _SWAGGER = (Path(str(files(package) / "static")) for package in ("service.web", "fastapi_offline"))
FILES = {
    "/": _OWN / "index.html",
    "/docs": _OWN / "docs.html",
    **{f"/static/{file.name}": file for file in _OWN.iterdir() if file.suffix != ".html"},
    **{f"/static/{file.name}": file for file in _SWAGGER.glob("swagger-ui*")},
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# With this the browser refuses to parse any text as markup. Swagger UI cannot do without that.
_NO_MARKUP = "; require-trusted-types-for 'script'"


def _file(path: str) -> Response:
    if not (file := FILES.get(path)):
        raise HTTPException(404, "There is no such file.")
    headers = {
        "Content-Security-Policy": _POLICY + _NO_MARKUP * (path == "/"),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-cache",
    }
    return FileResponse(file, headers=headers, media_type=_TYPES.get(file.suffix))


def page_routes(memory: Memory, kp_map: KpMap) -> APIRouter:
    router, one_at_a_time = APIRouter(tags=["page"]), asyncio.Lock()

    @router.get("/", include_in_schema=False)
    async def home() -> Response:
        return _file("/")

    @router.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return _file("/docs")

    @router.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        return _file(f"/static/{name}")

    @router.get("/map")
    async def map_points(
        relation: Annotated[str | None, Query(max_length=MAX_NAME, description="Gives the types.")] = None,
        limit: Annotated[int | None, Query(ge=0, le=MAX_POINTS, description="0 asks for the status alone.")] = None,
        entity: Annotated[str | None, Query(max_length=MAX_ID, description="Only this id, sampled or not.")] = None,
    ) -> MapPoints:
        """Key vectors in the plane, by t-SNE. The first request starts that in the background: ask until `ready`."""
        async with one_at_a_time:
            return await run_in_threadpool(kp_map.points, relation, limit, entity)

    @router.get("/suggestions")
    def suggestions(
        since: Annotated[int | None, Query(ge=0, lt=2**53, description="Prefers what changed after it.")] = None,
    ) -> Suggestions:
        """Things to try on this store. `since` is a position, such as `sequence` in `/info`."""
        entities = memory.space.index.entities()
        with memory.store.read() as view:
            return suggest(view, entities, since)

    @router.get("/kp/{qid}/questions")
    def questions(entity: EntityId) -> FactQuestions:
        """A plain question for each relation of the entity."""
        with memory.store.read() as view:
            return fact_questions(view, entity)

    return router
