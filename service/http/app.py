"""Puts the routes together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from service.batching import Batcher
from service.http.access import Access
from service.http.entities import entity_routes
from service.http.front_door import FrontDoor
from service.http.imports import import_routes
from service.http.metrics import Metrics
from service.http.problems import MEDIA_TYPE, Problem, answer_errors
from service.http.questions import question_routes
from service.jobs import ImportJobs
from service.memory import Memory
from service.schemas import Answer, AnswerRequest, Info
from service.settings import Settings

MAX_BODY = 8 * 1024**2


def _status_routes(memory: Memory, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["status"])

    @router.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
    async def readiness() -> dict[str, str]:
        """The port opens only once the model is loaded, so this checks that the store can be read."""
        memory.info()
        return {"status": "ready"}

    @router.get("/info")
    async def info() -> Info:
        return memory.info()

    @router.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("/docs")

    return router


def create_app(memory: Memory, settings: Settings) -> FastAPI:
    metrics = Metrics()

    def answer_all(requests: list[AnswerRequest]) -> Sequence[Answer | Exception]:
        metrics.batch_size.observe(len(requests))
        return memory.answer_all(requests)

    questions = Batcher(answer_all, settings.max_queue)
    metrics.watch("queued_questions", "Questions waiting for the model.", questions.__len__)
    metrics.watch("queued_writes", "Changes waiting to be written.", memory.writes.__len__)
    metrics.watch("entities", "Entities in the store.", lambda: memory.info().store.entities)
    metrics.watch("facts", "Facts in the store.", lambda: memory.info().store.facts)
    metrics.watch("store_bytes", "The size of the store's data file.", lambda: memory.store.size)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        questions.close()

    problems = {"description": "A problem document.", "content": {MEDIA_TYPE: {}}, "model": Problem}
    app = FastAPI(
        title="kpserve",
        version=version("kpserve"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY,
        responses={"4XX": problems},
    )
    app.include_router(question_routes(memory, questions, metrics))
    app.include_router(entity_routes(memory, settings.max_queue))
    app.include_router(import_routes(ImportJobs(memory), settings.max_upload))
    app.include_router(_status_routes(memory, metrics))
    answer_errors(app)
    app.add_middleware(FrontDoor, access=Access.of(settings), metrics=metrics)
    return app
