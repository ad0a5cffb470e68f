"""The bodies of requests and replies. Entities and edits are in `kpstore.records`."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from kpstore.records import Fact, Filled, Id, Record

MAX_QUESTION = 1_000
MAX_GIVEN_ENTITIES = 32
MAX_CHOICES = 32
MAX_PAGE = 1_000
MAX_K = 100
MAX_OFFSET = 10_000_000

Text = Annotated[str, StringConstraints(max_length=MAX_QUESTION), Filled]
Knowledge = Literal["grounded", "memory", "none"]
Retrieval = Literal["auto", "link", "search"]
Reason = Literal["no_entity", "no_fact", "ambiguous", "unsupported", "no_choice"]


class AnswerRequest(Record):
    question: Text = Field(examples=["What is the capital of Germany?"])
    entities: Annotated[list[Id], Field(min_length=1, max_length=MAX_GIVEN_ENTITIES)] | None = Field(
        None, description="Ids of the entities to use, in place of linking.", examples=[None]
    )
    knowledge: Knowledge = Field(
        "grounded",
        description="`grounded` answers with stored facts, `memory` decodes from KPs alone, `none` uses no KP.",
    )
    retrieval: Retrieval = Field("auto", description="`auto` links names, and searches if that fails.")
    choices: Annotated[list[Text], Field(min_length=1, max_length=MAX_CHOICES)] | None = Field(
        None, description="The answer must be one of these.", examples=[None]
    )
    min_confidence: float | None = Field(
        None, ge=0, le=1, allow_inf_nan=False, description="Abstain below this. The default is the pack's."
    )
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="Where the page of `answers` starts.")
    limit: int = Field(100, ge=1, le=MAX_PAGE)


class Scored(BaseModel):
    id: str
    label: str
    score: float


class UsedEntity(Scored):
    version: int
    start: int | None = Field(description="Where the question names it, in code points.")
    end: int | None
    alternatives: list[Scored] = Field(description="Its namesakes.")


class Evidence(BaseModel):
    """A stored fact, or a stored sentence and the span of it that answers."""

    subject_id: str
    subject: str
    relation: str | None
    relation_label: str | None
    object: str | None
    object_id: str | None
    sentence: str | None
    hop: int = Field(1, description="Its place in a chain of facts, counted from the entity that the question names.")


class Answer(BaseModel):
    answer: str | None = None
    answers: list[str] = Field(default_factory=list, description="Every value of the relation; `answer` is the first.")
    confidence: float = Field(0, description="The chance that the best candidate is right, even if it is withheld.")
    reason: Reason | None = Field(None, description="Why `answer` is null.")
    knowledge: Knowledge
    entities: list[UsedEntity] = Field(default_factory=list)
    evidence: list[Evidence] = Field(default_factory=list)
    next_offset: int | None = Field(None, description="The `offset` of the next page, if there is one.")
    partial: bool = Field(False, description="Whether a step of a chain had more values than are followed.")


class LinkRequest(Record):
    text: Text = Field(examples=["Did Marie Curie live in Paris?"])


class LinkedEntity(Scored):
    start: int = Field(description="In code points of the text as sent.")
    end: int
    tie: bool = Field(description="Whether the text fails to tell it from its alternatives.")
    alternatives: list[Scored]


class Links(BaseModel):
    entities: list[LinkedEntity]


class SearchRequest(Record):
    text: Text = Field(examples=["the Polish chemist who discovered radium"])
    k: int = Field(10, ge=1, le=MAX_K)


class Ranking(BaseModel):
    entities: list[Scored]


class KpShape(BaseModel):
    kind: str
    slots: int
    bytes: int
    drafts: int = Field(description="How many facts, from either side, and spans it holds.")
    uploaded: bool = Field(description="Whether the vectors came through `PUT /kp/{qid}/vectors`.")


class Written(BaseModel):
    id: str
    version: int
    position: int = Field(description="Send it as `X-Min-Position`, and any server of a cluster waits for this write.")


class EntitySummary(BaseModel):
    id: str
    version: int
    label: str
    description: str | None


class StoredEntity(EntitySummary):
    aliases: list[str]
    facts: list[Fact]
    sentences: list[str]
    labels: dict[str, str] = Field(description="Today's labels of the ids in `facts`.")
    kp: KpShape


class EntityPage(BaseModel):
    entities: list[EntitySummary]
    next_cursor: str | None


class PackInfo(BaseModel):
    name: str
    id: str
    kind: str
    writer: str
    model: str
    revision: str | None
    min_confidence: float


class StoreInfo(BaseModel):
    format: int
    entities: int
    facts: int
    sentences: int
    sequence: int
    pending_redrafts: int
    bytes: int
    key_vectors: int
    index: Literal["exact", "approximate"]


class Info(BaseModel):
    version: str
    engine: str
    pack: PackInfo
    store: StoreInfo
