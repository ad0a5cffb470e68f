"""Fetches entities from Wikidata's API: one request at a time, and waiting when it says so."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import Any

import httpx

from kpstore.errors import Unavailable
from kpstore.formats.wikidata_json import LANGUAGES
from service.settings import Settings

log = logging.getLogger(__name__)
IDS_AT_ONCE = 50
MAX_LAG = 5  # seconds; also the least wait after a refusal for lag
LONGEST_WAIT = 300
WHOLE, DESCRIBED, NAMES = (
    "info|labels|aliases|descriptions|claims",
    "info|labels|aliases|descriptions",
    "labels|aliases",
)
Entity = dict[str, Any]


def user_agent(settings: Settings) -> dict[str, str]:
    contact = f" ({settings.contact})" if settings.contact else ""
    return {"User-Agent": f"kpserve/{version('kpserve')}{contact} httpx/{httpx.__version__}"}


def retry_after(reply: httpx.Response) -> float:
    given = reply.headers.get("retry-after", "")
    return float(given) if given.isascii() and given.isdigit() else MAX_LAG


def is_passing(reply: httpx.Response) -> bool:
    return reply.status_code == httpx.codes.TOO_MANY_REQUESTS or reply.is_server_error


class WikidataApi:
    def __init__(
        self, settings: Settings, patience: float = LONGEST_WAIT, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        """`patience` is how many seconds one request may spend waiting to be tried again."""
        self._url, self._patience, self._sleep = settings.wikidata_url, patience, sleep
        self._http = httpx.Client(headers=user_agent(settings), timeout=httpx.Timeout(60, connect=10))
        self._lock, self._not_before = threading.Lock(), 0.0

    def close(self) -> None:
        self._http.close()

    def _attempt(self, query: dict[str, str]) -> Entity | tuple[float, str]:
        """-> the reply, or the least wait and the cause"""
        try:
            reply = self._http.get(self._url, params=query)
            if is_passing(reply):
                return retry_after(reply), f"status {reply.status_code}"
            body = reply.raise_for_status().json()
            code = body.get("error", {}).get("code")
        except (httpx.TransportError, httpx.DecodingError) as error:
            return 0, str(error) or type(error).__name__
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, AttributeError) as error:
            raise Unavailable(f"{self._url} did not answer as Wikidata's API does: {error}") from error
        if code in ("maxlag", "ratelimited"):  # these come with the status 200
            return max(MAX_LAG, retry_after(reply)), code
        return dict(body)

    def _get(self, query: dict[str, str]) -> Entity:
        with self._lock:
            waited, backoff, failures = 0.0, 0.25, 0
            wait, cause = max(0.0, self._not_before - time.monotonic()), "it asked us to wait"
            while waited + wait <= self._patience and failures < 5:
                self._sleep(wait)
                waited += wait
                outcome = self._attempt(query)
                if isinstance(outcome, dict):
                    self._not_before = 0.0
                    return outcome
                asked, cause = outcome
                wait, backoff, failures = max(asked, backoff), 2 * backoff, failures + (not asked)
                self._not_before = time.monotonic() + asked
                log.info("Wikidata must be asked again in %g s: %s", wait, cause)
            raise Unavailable(f"Wikidata at {self._url} cannot be used just now: {cause}.")

    def _batch(self, ids: Sequence[str], parts: str) -> dict[str, Entity]:
        query = {"action": "wbgetentities", "props": parts, "languages": "|".join(LANGUAGES), "format": "json"}
        body = self._get(query | {"ids": "|".join(ids), "maxlag": str(MAX_LAG)})
        error = body.get("error", {})
        if (
            error.get("code") == "no-such-entity" and (absent := error.get("id")) in ids
        ):  # an id that was never given out
            others = [entity for entity in ids if entity != absent]
            return {absent: {"id": absent, "missing": ""}} | (self._batch(others, parts) if others else {})
        entities = body.get("entities")
        if not (isinstance(entities, dict) and all(isinstance(entity, dict) for entity in entities.values())):
            raise Unavailable(f"Wikidata refused the request: {error.get('info', 'its reply has no entities')}")
        return entities

    def entities(self, ids: Iterable[str], parts: str) -> Iterator[tuple[str, Entity]]:
        """-> each id with its entity, which has another id if it was merged, and `missing` if it was deleted"""
        distinct = list(dict.fromkeys(ids))
        for at in range(0, len(distinct), IDS_AT_ONCE):
            yield from self._batch(distinct[at : at + IDS_AT_ONCE], parts).items()
