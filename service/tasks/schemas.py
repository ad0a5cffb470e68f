"""The bodies of the tasks' requests and replies."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StrictInt
from pydantic_core import PydanticCustomError

from kpstore.records import Label, Record
from service.schemas import MAX_K, Evidence, Knowledge, Text, UsedEntity

MAX_LABELS = 200
MAX_SENTENCES = 5
LEAST_CONFIDENCE = 0.3  # to fill a blank; lower than a verdict needs, since the reply shows which fact it took
MASK = re.compile(r"\[MASK\]", re.IGNORECASE)

Verdict = Literal["supported", "refuted", "unknown"]
Reason = Literal["no_entity", "no_fact", "ambiguous", "many_values", "not_comparable", "says_more"]


def _has_one_mask(text: str) -> str:
    if (count := len(MASK.findall(text))) != 1:
        raise PydanticCustomError("masks", f"Text should hold exactly one [MASK], and this holds {count or 'none'}")
    return text


class VerifyRequest(Record):
    claim: Text


class Verification(BaseModel):
    verdict: Verdict = "unknown"
    confidence: float = Field(0, description="How sure `supported` or `refuted` is; 0 for `unknown`.")
    reason: Reason | None = Field(None, description="Why the verdict is `unknown`.")
    entities: list[UsedEntity] = Field(default_factory=list)
    evidence: list[Evidence] = Field(default_factory=list, description="The facts that the claim was compared with.")


class CompleteRequest(Record):
    text: Text
    sentences: int = Field(1, ge=1, le=MAX_SENTENCES, description="How many to end, counting an unfinished one.")


class Generated(BaseModel):
    start: int = Field(description="In code points of the reply's `text`.")
    end: int
    text: str
    kind: Literal["related", "new"] = Field(description="The value of a fact, or a name that the text had begun.")
    entity_id: str | None
    confidence: float
    evidence: Evidence | None = Field(description="The fact behind a `related` span.")


class Completion(BaseModel):
    text: str = Field(description="The text as sent, with `completion` after it.")
    completion: str = ""
    spans: list[Generated] = Field(default_factory=list)
    reason: Reason | None = Field(None, description="Why nothing was added.")
    entities: list[UsedEntity] = Field(default_factory=list, description="Those whose facts were used.")


class ProbeRequest(Record):
    text: Annotated[Text, AfterValidator(_has_one_mask)] = Field(description="A statement with one `[MASK]`.")
    k: int = Field(10, ge=1, le=MAX_K)
    knowledge: Knowledge = "grounded"
    min_confidence: float = Field(LEAST_CONFIDENCE, ge=0, le=1, allow_inf_nan=False)
    ensemble: bool = Field(True, description="Whether a known prompt is asked together with its paraphrases.")


class Prediction(BaseModel):
    text: str
    score: float
    evidence: Evidence | None = Field(None, description="In mode `grounded`.")


class Predictions(BaseModel):
    predictions: list[Prediction] = Field(default_factory=list)
    reason: Reason | None = Field(None, description="Why there are none.")
    knowledge: Knowledge
    entities: list[UsedEntity] = Field(default_factory=list)


class Place(Record):
    start: StrictInt = Field(description="In code points of `text`.")
    end: StrictInt


Mention = Place | Text


class LabelRequest(Record):
    text: Text
    mentions: list[Mention]
    labels: Annotated[list[Label], Field(min_length=1, max_length=MAX_LABELS)] | None = Field(
        None, description="The labels to rank. The default is the store's."
    )
    k: int = Field(10, ge=1, le=MAX_LABELS)
    knowledge: Literal["grounded", "none"] = Field("grounded", description="`none` reads the text alone.")


class RelationRequest(LabelRequest):
    mentions: list[Mention] = Field(min_length=2, max_length=2, description="Subject and object, as spans or words.")


class TypeRequest(LabelRequest):
    mentions: list[Mention] = Field(min_length=1, max_length=1, description="One, as a span or as its words.")


class Ranked(BaseModel):
    label: str
    score: float
    id: str | None = Field(None, description="What the store calls it, where that is not its label.")
    inverse: bool = Field(False, description="Whether the relation runs from the second mention to the first.")


class Labels(BaseModel):
    labels: list[Ranked]
    entities: list[UsedEntity] = Field(description="The mentions that were linked.")
    evidence: list[Evidence] = Field(description="Stored facts that weighed in.")


TaskRequest = VerifyRequest | CompleteRequest | ProbeRequest | RelationRequest | TypeRequest
