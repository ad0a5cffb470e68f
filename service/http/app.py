"""Puts the routes together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from kpstore.errors import Unavailable
from service.batching import Batcher
from service.http.access import Access
from service.http.chat import chat_routes
from service.http.entities import entity_routes
from service.http.export import TAR, export_routes, tar_reply
from service.http.front_door import FrontDoor
from service.http.imports import import_routes
from service.http.page import page_routes
from service.http.problems import MEDIA_TYPE, Problem, answer_errors
from service.http.questions import question_routes
from service.http.route_examples import complete
from service.http.tasks import task_routes
from service.http.vectors import vector_routes
from service.http.wikidata import wikidata_routes
from service.jobs import ImportJobs
from service.memory import Memory
from service.schemas import Info
from service.settings import Settings
from service.tasks.runner import Tasks
from service.web.kp_map import KpMap

MAX_BODY = 8 * 1024**2


def _status_routes(memory: Memory) -> APIRouter:
    router = APIRouter(tags=["status"])

    @router.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
    async def readiness() -> dict[str, str]:
        """The port opens only once the model is loaded, and a cluster's server must also have caught up."""
        memory.store_info()
        if not memory.is_ready:
            raise Unavailable("This server has not caught up with its cluster yet.")
        return {"status": "ready"}

    @router.get("/info")
    async def info() -> Info:
        return memory.info()

    @router.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(memory.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/backup", response_class=StreamingResponse, responses={200: {"content": {TAR: {}}}})
    def backup() -> Response:
        """The store as of now, as a tar file. `kpserve backup` unpacks it."""
        return tar_reply(memory.upkeep.archive)

    return router


def create_app(memory: Memory, settings: Settings) -> FastAPI:
    waited = memory.metrics.stages.labels("queue").observe
    questions: Batcher[Any, Any] = Batcher(Tasks(memory).run_all, settings.deadline, waited, memory.right_of_way)
    memory.metrics.watch("queued_questions", "Questions waiting for the model.", questions.__len__)
    kp_map = KpMap(memory)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        kp_map.close()
        questions.close()

    problems = {"description": "A problem document.", "content": {MEDIA_TYPE: {}}, "model": Problem}
    app = FastAPI(
        title="kpserve",
        version=version("kpserve"),
        description="Each example runs on the demo (`kpserve serve --demo`). The edits go to its entity `sandbox`.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY,
        responses={"4XX": problems},
    )
    app.include_router(question_routes(memory, questions))
    app.include_router(task_routes(questions))
    app.include_router(chat_routes(memory, questions))
    app.include_router(entity_routes(memory))
    app.include_router(vector_routes(memory))
    app.include_router(import_routes(ImportJobs(memory, settings), settings.max_upload))
    app.include_router(export_routes(memory))
    app.include_router(wikidata_routes(memory, settings))
    app.include_router(_status_routes(memory))
    app.include_router(page_routes(memory, kp_map))
    describe = app.openapi
    app.openapi = cache(lambda: complete(describe()))  # type: ignore[method-assign]
    answer_errors(app)
    app.add_middleware(FrontDoor, access=Access.of(settings), memory=memory, max_queue=settings.max_queue)
    return app
