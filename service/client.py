"""Lets commands use a running server."""

from typing import Any

import httpx

from service.errors import CommandError
from service.settings import Settings


def call(settings: Settings, method: str, path: str, **options: Any) -> Any:
    url = settings.url or ""
    headers = {"Authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}
    try:
        with httpx.Client(base_url=url if "://" in url else f"http://{url}", headers=headers, timeout=120) as client:
            response = client.request(method, path, **options)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CommandError(f"Cannot reach {url}: {error}") from error
    if "json" not in response.headers.get("content-type", ""):
        raise CommandError(f"{url} answered {response.status_code}: {response.text[:200]}")
    if response.is_error:
        raise CommandError(f"{url} answered {response.status_code}: {response.json().get('detail')}")
    return response.json()
