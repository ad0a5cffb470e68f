"""Turns every failure into an RFC 9457 problem document, or on the chat routes into OpenAI's error."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from kpstore.errors import (
    HasUploadedVectors,
    NotFound,
    Rejected,
    StoreError,
    TooLarge,
    Unavailable,
    VersionConflict,
    WriteFailed,
)
from kpstore.records import describe
from models.errors import ModelError
from service.batching import Overloaded

log = logging.getLogger(__name__)
MEDIA_TYPE = "application/problem+json"
MAX_ERRORS = 20
_REJECTIONS: dict[type[Rejected], int] = {NotFound: 404, HasUploadedVectors: 409, VersionConflict: 412, TooLarge: 413}
_OPENAI_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class FieldError(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = Field(default_factory=list)


class _ProblemResponse(Response):
    """Takes its shape only when it is sent, so that whatever refuses a request need not know its route."""

    def __init__(self, document: Problem, headers: Mapping[str, str] | None) -> None:
        super().__init__(document.model_dump_json(), document.status, headers, MEDIA_TYPE)
        self._document, self._given_headers = document, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._for_openai() if scope["path"].startswith("/v1/") else super().__call__
        await respond(scope, receive, send)

    def _for_openai(self) -> Response:
        document = self._document
        status = 400 if document.status in (415, 422) else document.status
        error = {
            "message": document.detail,
            "type": "server_error" if status >= 500 else "invalid_request_error",
            "param": document.errors[0].field if document.errors else None,
            "code": _OPENAI_CODES.get(status),
        }
        return Response(msgspec.json.encode({"error": error}), status, self._given_headers, "application/json")


def problem(
    status: int, detail: str, errors: list[FieldError] | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors or [])
    return _ProblemResponse(body, headers)


def overloaded() -> Response:
    return problem(429, "Too many requests are waiting.", headers={"Retry-After": "1"})


def _invalid(status: int, errors: list[FieldError]) -> Response:
    return problem(status, "; ".join(f"{error.field}: {error.message}" for error in errors), errors)


def _validation(request: Request, error: RequestValidationError) -> Response:
    """Never echoes the input, which may hold what JSON cannot spell."""
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return _invalid(400, [FieldError(field="body", message=f"Not valid JSON: {first['ctx']['error']}")])
    if isinstance(first.get("input"), bytes):
        return _invalid(415, [FieldError(field="Content-Type", message="Send the body as application/json")])
    fields = [(describe(item["loc"][1:] or item["loc"]), item["msg"]) for item in error.errors()[:MAX_ERRORS]]
    return _invalid(422, [FieldError(field=field, message=message) for field, message in fields])


def _respond(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _validation(request, error)
    if isinstance(error, HTTPException):
        return problem(error.status_code, str(error.detail), headers=error.headers)
    if isinstance(error, Rejected):
        status = _REJECTIONS.get(type(error), 422)
        if error.field:
            return _invalid(status, [FieldError(field=error.field, message=str(error))])
        return problem(status, str(error))
    if isinstance(error, Overloaded):
        return overloaded()
    if isinstance(error, Unavailable):
        return problem(503, str(error), headers={"Retry-After": "1"})
    if isinstance(error, ClientDisconnect):
        return problem(400, "The request was cut short.")
    if isinstance(error, StoreError | ModelError):
        log.error("%s", error)
        return problem(507 if isinstance(error, WriteFailed) else 503, str(error))
    return problem(500, "The server failed; its log has the cause.")


def answer_errors(app: FastAPI) -> None:
    expected = [RequestValidationError, HTTPException, Rejected, Overloaded, ClientDisconnect, StoreError, ModelError]

    async def handle(request: Request, error: Exception) -> Response:
        return _respond(request, error)

    for kind in [*expected, Exception]:
        app.add_exception_handler(kind, handle)
