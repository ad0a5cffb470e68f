"""Who may call: on loopback this machine's own programs, and elsewhere the holders of a key."""

import ipaddress
import logging
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from fastapi import Response

from kpstore.errors import StoreError
from kpstore.folder import KEY_FILE
from service.http.page import FILES
from service.http.problems import problem
from service.settings import Settings

log = logging.getLogger(__name__)
OPEN_PATHS = frozenset(["/healthz", "/readyz", "/metrics", "/openapi.json", *FILES])
READING_POSTS = frozenset(
    [
        "/answer",
        "/answers",
        "/link",
        "/search",
        "/verify",
        "/complete",
        "/probe",
        "/relation",
        "/type",
        "/v1/chat/completions",
    ]
)
WHOLE_STORE = frozenset(["/backup", "/export"])  # not for the key that only reads


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def only_reads(method: str, path: str) -> bool:
    return path in READING_POSTS or (method in ("GET", "HEAD") and path not in WHOLE_STORE)


def _stored_key(path: Path) -> str:
    """Generated at first start, readable by the owner alone."""
    try:
        if not path.exists() or not path.read_text().strip():
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                file.write(secrets.token_urlsafe(32) + "\n")
        log.info("Requests need the header `Authorization: Bearer KEY`, with the key in %s", path)
        return path.read_text().strip()
    except OSError as error:
        raise StoreError(f"Cannot keep a key in {path}: {error.strerror}. Give one in KPSERVE_API_KEY.") from error


@dataclass(frozen=True)
class Access:
    loopback: bool
    key: str | None
    read_key: str | None

    @classmethod
    def of(cls, settings: Settings) -> "Access":
        loopback, key = is_loopback(settings.host), settings.api_key
        if key is None and (settings.read_key or not loopback):
            key = _stored_key(settings.store / KEY_FILE)
        return cls(loopback, key, settings.read_key)

    def refusal(self, method: str, path: str, headers: dict[bytes, bytes]) -> Response | None:
        if self.loopback and (foreign := _foreign_header(headers)):
            return problem(403, f"{foreign}: a server on loopback takes requests from this machine's own pages only.")
        if self.key is None or path in OPEN_PATHS:
            return None
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        given = given.strip() if scheme.lower() == b"bearer" else b""
        if secrets.compare_digest(given, self.key.encode()):
            return None
        if self.read_key and secrets.compare_digest(given, self.read_key.encode()):
            refused = "Authorization: this key can neither write, export nor back up."
            return None if only_reads(method, path) else problem(403, refused)
        return problem(
            401, "Authorization: send `Bearer` and the server's key.", headers={"WWW-Authenticate": "Bearer"}
        )


def _foreign_header(headers: dict[bytes, bytes]) -> str | None:
    """A web page can reach loopback, by its address or by rebinding its own name to it."""
    host = headers.get(b"host", b"localhost").decode("latin-1")
    name, _, port = host.rpartition(":")
    if not is_loopback(name if name and port.isdigit() else host):
        return "Host"
    origin = headers.get(b"origin")
    return None if origin is None or origin.decode("latin-1").partition("://")[2] == host else "Origin"
