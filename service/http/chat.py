"""The routes that OpenAI's chat clients call."""

import re
import secrets
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Path, Response
from pydantic import BaseModel, Field

from kpstore.errors import Rejected
from service.batching import Batcher
from service.memory import Memory
from service.schemas import MAX_QUESTION, Answer, AnswerRequest, Knowledge
from service.web.conversation import Conversation, Turn

MAX_BODY = 1024**2
MAX_MESSAGES = 2_000
EVENTS = "text/event-stream"
DEFAULT_MODEL = "kpserve"
MODELS: dict[str, Knowledge] = {DEFAULT_MODEL: "grounded", "kpserve-memory": "memory", "kpserve-none": "none"}
_WORD = re.compile(r"\s*\S+")  # what these routes count as a token

Content = Annotated[str, Field(max_length=MAX_BODY)]


class Part(BaseModel):
    text: Content | None = None


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Content | list[Part] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return " ".join(part.text for part in self.content if part.text).strip()
        return (self.content or "").strip()


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Other fields are ignored, as clients send many."""

    model: str = Field(DEFAULT_MODEL, max_length=256, description="One of `/v1/models`; any other means `kpserve`.")
    messages: list[Message] = Field(max_length=MAX_MESSAGES)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(None, ge=1, description="In words.")
    max_completion_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = None


class Model(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str = "kpserve"


class Models(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


class Said(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str


class Choice(BaseModel):
    index: int = 0
    message: Said
    finish_reason: Literal["stop", "length"]


class Usage(BaseModel):
    """In words."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: Usage
    answers: list[Answer] = Field(description="What `/answer` gave, with the evidence. OpenAI has no such field.")


def _turns(messages: list[Message]) -> list[Turn]:
    turns: list[Turn] = []
    for message in messages:
        if message.role == "user":
            turns.append(Turn(message.text))
        elif message.role == "assistant" and turns and message.text:
            turns[-1] = Turn(turns[-1].question, message.text)
    if not turns or not turns[-1].question:
        raise Rejected("The last message of the role `user` must hold a question as text", "messages")
    if len(turns[-1].question) > MAX_QUESTION:
        raise Rejected(f"The last question should have at most {MAX_QUESTION} characters", "messages")
    return turns


def _events(completion: Completion, with_usage: bool) -> Iterator[bytes]:
    [choice] = completion.choices

    def event(choices: list[dict[str, Any]], *fields: str) -> bytes:
        shared = completion.model_dump(include={"id", "created", "model", *fields})
        return b"data: %b\n\n" % msgspec.json.encode({**shared, "object": "chat.completion.chunk", "choices": choices})

    for delta in ({"role": "assistant", "content": ""}, {"content": choice.message.content}):
        yield event([{"index": 0, "delta": delta, "finish_reason": None}])
    yield event([{"index": 0, "delta": {}, "finish_reason": choice.finish_reason}], "answers")
    if with_usage:
        yield event([], "usage")
    yield b"data: [DONE]\n\n"


def chat_routes(memory: Memory, questions: Batcher[AnswerRequest, Answer]) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["chat"], max_body_size=MAX_BODY)
    models = {name: Model(id=name, created=int(time.time())) for name in MODELS}

    @router.post("/chat/completions", response_model=Completion, responses={200: {"content": {EVENTS: {}}}})
    async def chat(request: ChatRequest) -> Completion | Response:
        """Answers the user's last message. A follow-up uses the entities of the earlier turns."""
        *earlier, last = _turns(request.messages)
        model = request.model if request.model in MODELS else DEFAULT_MODEL
        reply = await Conversation(memory, questions.submit, MODELS[model]).reply(earlier, last.question)
        whole = _WORD.findall(reply.text.rstrip())
        kept = whole[: request.max_completion_tokens or request.max_tokens]
        read = sum(len(message.text.split()) for message in request.messages)
        completion = Completion(
            id=f"chatcmpl-{secrets.token_hex(12)}",
            created=int(time.time()),
            model=model,
            choices=[Choice(message=Said(content="".join(kept)), finish_reason="stop" if kept == whole else "length")],
            usage=Usage(prompt_tokens=read, completion_tokens=len(kept), total_tokens=read + len(kept)),
            answers=reply.answers,
        )
        if not request.stream:
            return completion
        # The whole answer is known at once, so no event waits for another.
        events = _events(completion, bool(request.stream_options and request.stream_options.include_usage))
        return Response(b"".join(events), media_type=EVENTS, headers={"Cache-Control": "no-cache"})

    @router.get("/models")
    async def list_models() -> Models:
        """A model for each `knowledge` mode."""
        return Models(data=list(models.values()))

    @router.get("/models/{model}")
    async def get_model(model: Annotated[str, Path(max_length=256)]) -> Model:
        if model not in models:
            raise HTTPException(404, f"The models are {', '.join(models)}.")
        return models[model]

    return router
