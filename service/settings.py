"""Every flag of every command. Each can also be set as KPSERVE_<NAME> in the environment."""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

Key = Annotated[str, Field(pattern=r"^[!-~]+$")]


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kpserve"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KPSERVE_", env_ignore_empty=True)

    store: Path = Field(Path("store"), description="the store's folder")
    pack: str | None = Field(None, description="a shipped pack's name, or a pack's folder (default: drafted-small)")
    device: Literal["auto", "cpu", "cpu-fp32", "cuda"] = Field("auto", description="where the model runs")
    threads: int = Field(min(4, os.cpu_count() or 1), ge=1, le=256, description="CPU threads for one model pass")
    cache: Path = Field(
        default_factory=_cache, description="where exported models are kept (default: ~/.cache/kpserve)"
    )

    host: str = Field("127.0.0.1", description="the address to listen on; any but loopback needs a key")
    port: int = Field(8000, ge=0, le=65535, description="0 takes a free one")
    demo: bool = Field(False, description="fill an empty store with the demo")
    api_key: Key | None = Field(None, description="the bearer key")
    read_key: Key | None = Field(None, description="a second key, which cannot write")
    max_queue: int = Field(512, ge=1, description="waiting requests beyond this get 429")
    deadline: float = Field(
        10, gt=0, allow_inf_nan=False, description="a question that waits longer (seconds) gets 429"
    )
    log_format: Literal["auto", "json", "text"] = Field("auto", description="auto is text on a terminal, else json")
    nats_url: str | None = Field(None, description="join the cluster on these NATS servers, comma-separated")
    nats_replicas: int = Field(3, ge=1, le=5, description="copies that NATS keeps of a new log")
    max_upload: int = Field(2 * 1024**3, ge=1, description="bytes in one request to /imports")

    url: str | None = Field(None, description="use this running server, not a store's folder")
    knowledge: Literal["grounded", "memory", "none"] | None = Field(None, description="what the model may use")
    min_confidence: float | None = Field(None, ge=0, le=1, description="abstain below this (default: the pack's)")
    entity: str | None = Field(None, description="the id of the entity to ask about, in place of linking")
    as_json: bool = Field(False, description="print JSON")

    dry_run: bool = Field(False, description="show what would change, and change nothing")
    mapping: Path | None = Field(None, description="a JSON file that corrects how columns are understood")
    save_mapping: Path | None = Field(None, description="write how they were understood to this new file, to edit")
    dates: Literal["day-first", "month-first", "as-typed"] | None = Field(
        None, description="how to read 01/02/2024, if the file does not show it"
    )
    encoding: str | None = Field(None, description="of text files, such as cp1252 or utf-16 (default: UTF-8)")
    append: bool = Field(False, description="only add: replace and remove nothing")
    source: str | None = Field(None, description="a name under which to remember what these files hold")
    prune: bool = Field(False, description="remove what --source had, and has no longer")
    yes: bool = Field(False, description="prune without asking, even after bad rows or above a tenth")
    ids: str | None = Field(None, description="only these entities: comma-separated, or @FILE with one a line")
    type: str | None = Field(None, description="only entities of these types: ids or labels, comma-separated")
    min_facts: int | None = Field(None, ge=0, description="only entities with at least this many facts")
    identifiers: bool = Field(False, description="also import external identifiers and media")
    ray: str | None = Field(None, description="write the KPs of imports on Ray: `local`, or a cluster's address")
    overwrite: bool = Field(False, description="also fuse entities that have facts or uploaded vectors")

    wikidata_url: str = Field("https://www.wikidata.org/w/api.php", description="Wikidata's API")
    wikidata_stream: str = Field("https://stream.wikimedia.org/v2/stream/recentchange", description="its changes")
    contact: str | None = Field(
        None, pattern=r"^[ -~]+$", description="your address or site, which Wikidata asks of programs that call it"
    )
    since: datetime | None = Field(
        None, description="follow the changes from this time, UTC (default: where it stopped)"
    )
    position: Path | None = Field(
        None, description="the file that keeps the place in the stream (default: in the store)"
    )

    out: Path | None = Field(None, description="the new pack's folder")
    model: str | None = Field(None, description="build a whole pack for this T5: a Hub name or a folder")
    kind: Literal["drafted", "trained"] = Field(
        "drafted", description="drafted builds a pack for --model; trained builds one on the model of --pack"
    )
    revision: str | None = Field(None, description="the model's commit (default: its latest, which is then pinned)")
    data: Path | None = Field(None, description="the folder of training data, for --model")
    steps: int | None = Field(None, ge=1, description="training steps")
    learning_rate: float | None = Field(None, gt=0, allow_inf_nan=False, description="the peak learning rate")
