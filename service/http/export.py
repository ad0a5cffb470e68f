"""The route that gives a store away as plain files."""

from collections.abc import Callable
from functools import partial
from tempfile import TemporaryFile
from typing import IO

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from service.export import export_archive
from service.memory import Memory

TAR = "application/x-tar"


def tar_reply(fill: Callable[[IO[bytes]], object]) -> Response:
    file = TemporaryFile()  # noqa: SIM115 (it closes when the response lets go of it)
    fill(file)
    return StreamingResponse(iter(partial(file.read, 1 << 20), b""), media_type=TAR)


def export_routes(memory: Memory) -> APIRouter:
    router = APIRouter(tags=["imports"])

    @router.get("/export", response_class=StreamingResponse, responses={200: {"content": {TAR: {}}}})
    def export() -> Response:
        """The records as JSON Lines and the key vectors with their ids, in a tar file. `kpserve export` unpacks it."""
        return tar_reply(partial(export_archive, memory))

    return router
