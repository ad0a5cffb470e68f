"""Routes for entities that come from Wikidata."""

import threading
from functools import cache
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from kpstore.errors import HasUploadedVectors, Rejected
from kpstore.importing import ImportOptions, ImportReport
from kpstore.importing.report import Changed
from kpstore.tables import key
from service.http.entities import EntityId
from service.importer import import_files
from service.jobs import MAX_AT_ONCE, taking_one
from service.memory import Memory
from service.settings import Settings
from service.wikidata.api import WHOLE, WikidataApi
from service.wikidata.fetching import MAX_HELD_IDS, Held, fetched_file, held_of, is_wikidata_id

PATIENCE_SECONDS = 20


class Refreshed(BaseModel):
    id: str = Field(description="Another than the one asked for, if Wikidata has merged the entity.")
    version: int | None = Field(description="Null if Wikidata has deleted the entity, and so has this server.")
    changed: Changed
    notices: list[str]


def wikidata_routes(memory: Memory, settings: Settings) -> APIRouter:
    router = APIRouter(tags=["wikidata"])
    open_api, places = cache(lambda: WikidataApi(settings, PATIENCE_SECONDS)), threading.Semaphore(MAX_AT_ONCE)

    def not_our_own(ids: list[str]) -> list[str]:
        with memory.store.read() as view:
            held = held_of(view, ids)
        return [entity for entity in ids if held.get(entity) != "own"]

    @router.post("/kp/{qid}/refresh")
    def refresh(entity: EntityId, response: Response, identifiers: bool = False) -> Refreshed:
        """Fetches the entity from Wikidata, with its objects' labels. Relations of your own stay."""
        if not is_wikidata_id(entity):
            raise Rejected("Only a Wikidata id, such as Q42, can be refreshed", "qid")
        with memory.store.read() as view:
            was_held = view.header(key(entity))
            if view.was_erased(entity):
                raise Rejected("The entity was erased; only a PUT brings it back", "qid")
        api, report, options = open_api(), ImportReport(), ImportOptions(identifiers=identifiers)
        fetching = fetched_file(api, api.entities([entity], WHOLE), identifiers, not_our_own)
        with taking_one(places), fetching as (file, found):
            import_files(memory, [file], report, options, finish_redrafts=False)
        if not (found.get(entity) or was_held):
            raise HTTPException(404, f"Wikidata has no entity {entity}.")
        with memory.store.read() as view:
            if report.kept_back and view.has_upload(key(entity)):
                raise HasUploadedVectors(entity)
            header = view.header(key(current := found.get(entity) or entity))
        response.headers["X-Position"] = str(memory.position)
        notices = [*report.notices, *(row.message for row in report.bad_rows)]
        return Refreshed(id=current, version=header and header.version, changed=report.changed, notices=notices)

    @router.get("/wikidata/held")
    def held(ids: Annotated[list[str], Query(max_length=MAX_HELD_IDS, examples=[["Q183"]])]) -> dict[str, Held]:
        """For `kpserve sync`: whether the store has each entity's facts, names or only links, or one of its own."""
        with memory.store.read() as view:
            return held_of(view, ids)

    return router
