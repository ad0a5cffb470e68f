"""Lets commands use a running server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import httpx

from kpstore.folder import ADDRESS_FILE, KEY_FILE, is_in_use
from service.errors import CommandError
from service.settings import Settings


def with_running_server(settings: Settings) -> Settings:
    """If a server owns the store, the settings that reach it."""
    address, key = settings.store / ADDRESS_FILE, settings.store / KEY_FILE
    if settings.url or not address.exists() or not is_in_use(settings.store):
        return settings
    api_key = settings.api_key or (key.read_text().strip() if key.exists() else None)
    return settings.model_copy(update={"url": address.read_text(), "api_key": api_key})


@contextmanager
def _response(settings: Settings, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
    url = settings.url or ""
    headers = {"Authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}
    address = (url if "://" in url else f"http://{url}").rstrip("/") + path
    try:
        # Erasing and backing up take as long as the store is large.
        with httpx.stream(
            method, address, headers=headers, timeout=httpx.Timeout(None, connect=10), **options
        ) as reply:
            if not reply.is_success:
                reply.read()
                detail = reply.json().get("detail") if "json" in reply.headers.get("content-type", "") else reply.text
                raise CommandError(f"{url} answered {reply.status_code}: {str(detail)[:300]}")
            yield reply
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise CommandError(f"Cannot use the server at {url}: {error}") from error


def call(settings: Settings, method: str, path: str, **options: Any) -> Any:
    with _response(settings, method, path, **options) as reply:
        return reply.json() if reply.read() else None


def download(settings: Settings, path: str, file: IO[bytes]) -> None:
    with _response(settings, "GET", path) as reply:
        file.writelines(reply.iter_bytes())
    file.seek(0)
