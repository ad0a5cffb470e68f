"""Lets commands use a running server."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import IO, Any

import httpx

from kpstore.folder import ADDRESS_FILE, KEY_FILE, is_in_use
from kpstore.importing import ImportFile, ImportOptions
from service.errors import CommandError, Unreachable
from service.settings import Settings


def with_running_server(settings: Settings) -> Settings:
    """If a server owns the store, the settings that reach it."""
    address, key = settings.store / ADDRESS_FILE, settings.store / KEY_FILE
    if settings.url or not address.exists() or not is_in_use(settings.store):
        return settings
    api_key = settings.api_key or (key.read_text().strip() if key.exists() else None)
    return settings.model_copy(update={"url": address.read_text(), "api_key": api_key})


@cache
def _client() -> httpx.Client:
    """Erasing and backing up take as long as the store is large, so only connecting has a time limit."""
    return httpx.Client(timeout=httpx.Timeout(None, connect=10), limits=httpx.Limits(keepalive_expiry=1))


@contextmanager
def _response(settings: Settings, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
    url = settings.url or ""
    headers = {"Authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}
    address = (url if "://" in url else f"http://{url}").rstrip("/") + path
    try:
        with _client().stream(method, address, headers=headers, **options) as reply:
            if not reply.is_success:
                reply.read()
                detail = reply.json().get("detail") if "json" in reply.headers.get("content-type", "") else reply.text
                failure = Unreachable if reply.is_server_error or reply.status_code == 429 else CommandError
                raise failure(f"{url} answered {reply.status_code}: {str(detail)[:300]}")
            yield reply
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise Unreachable(f"Cannot use the server at {url}: {error}") from error


def call(settings: Settings, method: str, path: str, **options: Any) -> Any:
    with _response(settings, method, path, **options) as reply:
        return reply.json() if reply.read() else None


def upload(settings: Settings, files: Sequence[ImportFile], options: ImportOptions, wait: bool = False) -> Any:
    """Starts an import. -> its job"""
    query = options.model_dump(exclude={"mapping", "ids"}, exclude_defaults=True) | {"wait": wait}
    with ExitStack() as opened:
        parts: list[Any] = [("files", (file.name, opened.enter_context(file.path.open("rb")))) for file in files]
        parts += [("mapping", ("mapping", options.mapping.model_dump_json()))]
        parts += [("ids", ("ids", "".join(f"{entity}\n" for entity in options.ids or ())))]
        return call(settings, "POST", "/imports", params=query, files=parts)


def download(settings: Settings, path: str, file: IO[bytes]) -> None:
    with _response(settings, "GET", path) as reply:
        file.writelines(reply.iter_bytes())
    file.seek(0)
