"""A loopback server that follows the documented behaviour of Wikidata's API and of its stream of changes."""

import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

Json = dict[str, Any]
Fault = Literal["maxlag", "429", "503", "drop", "stale"]
HIGHEST_ID = 10**9


def statement(value: str | Json, kind: str = "string", rank: str = "normal", **fields: Any) -> Json:
    """`kind` is the type of a value that is given whole. A QID makes a link."""
    if isinstance(value, str) and value[0] == "Q" and value[1:].isdigit():
        value, kind = {"entity-type": "item", "numeric-id": int(value[1:]), "id": value}, "wikibase-entityid"
    snak = {"snaktype": "value", "datatype": fields.pop("datatype", kind), "datavalue": {"type": kind, "value": value}}
    return {"type": "statement", "rank": rank, "mainsnak": snak, **fields}


def item(entity_id: str, label: str, language: str = "en", **claims: str | list[Json]) -> Json:
    return {
        "type": "item" if entity_id[0] == "Q" else "property",
        "id": entity_id,
        "labels": {language: {"language": language, "value": label}},
        "descriptions": {},
        "aliases": {},
        "claims": {pid: [statement(given)] if isinstance(given, str) else given for pid, given in claims.items()},
    }


class FakeWikidata:
    def __init__(self, *entities: Json) -> None:
        self.entities = {entity["id"]: entity | {"lastrevid": 1} for entity in entities}
        self.redirects: dict[str, str] = {}
        self.faults: list[Fault] = []  # what the next calls of the API meet
        self.retry_after = 1
        self.requests: list[Json] = []
        self.connections: list[Json] = []  # to the stream
        self._earlier: dict[str, Json] = {}
        self._events: list[Json] = []
        self._news, self._cuts = threading.Condition(), 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"site": self}))
        address = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url, self.stream_url = f"{address}/w/api.php", f"{address}/v2/stream/recentchange"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self.cut_streams()
        self._server.server_close()

    def announce(self, entity_id: str, domain: str = "www.wikidata.org", **fields: Any) -> None:
        is_item = entity_id[0] == "Q"
        event = {
            "meta": {"domain": domain, "dt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")},
            "type": "edit",
            "wiki": "wikidatawiki",
            "namespace": 0 if is_item else 120,
            "title": entity_id if is_item else f"Property:{entity_id}",
        }
        with self._news:
            self._events.append(event | fields)
            self._news.notify_all()

    def edit(self, entity: Json) -> None:
        self._earlier[entity["id"]] = earlier = self.entities.get(entity["id"], {"lastrevid": 0})
        self.entities[entity["id"]] = entity | {"lastrevid": earlier["lastrevid"] + 1}
        self.announce(entity["id"], revision={"old": earlier["lastrevid"], "new": earlier["lastrevid"] + 1})

    def delete(self, entity_id: str) -> None:
        del self.entities[entity_id]
        self.announce(entity_id, type="log", log_type="delete", log_action="delete")

    def merge(self, old: str, new: str) -> None:
        self.redirects[old] = new
        del self.entities[old]
        self.announce(old, comment=f"/* wbcreateredirect:0||{old}|{new} */")

    def cut_streams(self) -> None:
        with self._news:
            self._cuts += 1
            self._news.notify_all()

    def reply(self, query: Json, stale: bool) -> Json:
        ids, parts = query["ids"].split("|"), {"id", "type", *query["props"].split("|")}
        if len(ids) > 50:
            return {"error": {"code": "toomanyvalues", "info": "The limit is 50."}}
        if unborn := next((asked for asked in ids if int(asked[1:]) > HIGHEST_ID), None):
            return {"error": {"code": "no-such-entity", "id": unborn, "info": "Could not find an entity."}}
        found: Json = {}
        for asked in ids:
            current = self.redirects.get(asked, asked)
            if entity := (stale and self._earlier.get(current)) or self.entities.get(current):
                found[asked] = {k: v for k, v in entity.items() if k in parts or (k == "lastrevid" and "info" in parts)}
                found[asked] |= {"redirects": {"from": asked, "to": current}} if current != asked else {}
            else:
                found[asked] = {"id": asked, "missing": ""}
        return {"entities": found, "success": 1}

    def stream(self, query: Json, last_id: str | None, out: Any) -> None:
        with self._news:
            cuts, at = self._cuts, len(self._events)
            if last_id:
                at = json.loads(last_id)[0]["offset"] + 1
            elif since := query.get("since"):
                times = [datetime.fromisoformat(event["meta"]["dt"]) for event in self._events]
                at = sum(moment < datetime.fromisoformat(since) for moment in times)
            self.connections.append({"last_id": last_id, **query})
            out.write(b":ok\n\n")
            while cuts == self._cuts:
                for event in self._events[at:]:
                    event_id = json.dumps([{"topic": "eqiad.mediawiki.recentchange", "partition": 0, "offset": at}])
                    out.write(f"event: message\nid: {event_id}\ndata: {json.dumps(event)}\n\n".encode())
                    at += 1
                self._news.wait()
            out.write(b'event: message\nid: [{"offset": 999999}]\ndata: {"wiki": "wiki')  # cut within an event


class _Handler(BaseHTTPRequestHandler):
    site: FakeWikidata

    def log_message(self, *_: Any) -> None:
        pass

    def _begin(self, status: int, content_type: str, wait: bool = False) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if wait:
            self.send_header("Retry-After", str(self.site.retry_after))
        self.end_headers()

    def do_GET(self) -> None:
        address, site = urlsplit(self.path), self.site
        query = dict(parse_qsl(address.query))
        if address.path.endswith("/recentchange"):
            self._begin(200, "text/event-stream; charset=utf-8")
            with suppress(OSError):
                site.stream(query, self.headers["Last-Event-ID"], self.wfile)
            return
        site.requests.append(query | {"agent": self.headers["User-Agent"], "time": time.monotonic()})
        fault = site.faults.pop(0) if site.faults else None
        if fault in ("429", "503"):
            self._begin(int(fault), "text/html", wait=True)
        elif fault != "drop":
            self._begin(200, "application/json", wait=fault == "maxlag")
            lagged = {"error": {"code": "maxlag", "info": "Waiting for a database server: 7 seconds lagged.", "lag": 7}}
            self.wfile.write(json.dumps(lagged if fault == "maxlag" else site.reply(query, fault == "stale")).encode())
