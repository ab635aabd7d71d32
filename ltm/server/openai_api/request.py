"""A chat request as the proxy reads it, and what a back end answers."""

import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Protocol

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.language.off_the_record import is_off_the_record
from ltm.memory_store.records import ASSISTANT, USER, Fact, Line, MessageHit
from ltm.models.chat.replies import text_of
from ltm.server.openai_api.front_ends import is_a_task, own_words

Json = dict[str, Any]
_MOST_MESSAGES = 20_000


class ResponseRequest(NamedTuple):
    """What a chat request was made from, if it came by the Responses API."""

    body: Json
    """With the whole conversation as its `input`."""
    beyond_chat: str
    """Something in it that a chat request cannot express, if there is."""


class Chat:
    def __init__(self, request: Json, as_response: ResponseRequest | None = None) -> None:
        self.request, self.as_response = request, as_response
        messages = request.get("messages")
        if not isinstance(messages, list) or not 0 < len(messages) <= _MOST_MESSAGES:
            raise InvalidInputError(f"`messages` must be a list of 1 to {_MOST_MESSAGES:,} messages.")
        if not all(isinstance(message, dict) and isinstance(message.get("role"), str) for message in messages):
            raise InvalidInputError("Each of `messages` must be an object with a `role`.")
        self.messages: list[Json] = messages
        self.newest = max((place for place, each in enumerate(messages) if each["role"] == "user"), default=None)
        """Where the user's last message stands."""
        self.facts_shown: list[Fact] = []
        self.quoted: list[MessageHit] = []
        """The facts and the messages that the back end added to it from memory."""
        self.is_heard = False
        """Whether that message came with an earlier request."""
        if self.newest is not None and not isinstance(messages[self.newest].get("content"), str | list):
            raise InvalidInputError("The `content` of a user's message must be text, or a list of parts.")

    @property
    def streams(self) -> bool:
        return self.request.get("stream") is True

    @property
    def prompt(self) -> str:
        """The newest message in the user's role, whoever wrote it."""
        return "" if self.newest is None else plain_text(self.messages[self.newest])

    @cached_property
    def instructions(self) -> str:
        return "\n\n".join(plain_text(m) for m in self.messages if m["role"] in ("system", "developer")).strip()

    @cached_property
    def said(self) -> str:
        """The user's own words in it. The model gets all of a longer message, and memory reads its two ends."""
        return "" if self.is_the_front_ends else limits.ends_of(own_words(self.prompt))

    @cached_property
    def is_the_front_ends(self) -> bool:
        """It gets no facts either, since its answer is kept as a title or sent to a search engine."""
        return is_a_task(self.prompt, self.instructions)

    @cached_property
    def is_off_the_record(self) -> bool:
        return not self.is_the_front_ends and is_off_the_record(self.prompt)

    @property
    def is_new_turn(self) -> bool:
        """Not a request that only brings a tool's result for a message that was heard before."""
        has_results = any(m["role"] in ("tool", "function") for m in self.messages[self.newest :])
        return bool(self.said) and not has_results and not self.is_heard

    @property
    def earlier(self) -> list[Line]:
        return [Line(m["role"], plain_text(m)) for m in self.messages[: self.newest] if m["role"] in (USER, ASSISTANT)]


@dataclass
class Answer:
    status: int
    content: AsyncGenerator[bytes, None]
    close: Callable[[], Awaitable[None]]
    headers: dict[str, str] = field(default_factory=dict)
    is_a_response: bool = False
    """In the format of the Responses API, and not of chat completions."""

    @property
    def streams(self) -> bool:
        return "event-stream" in self.headers.get("content-type", "")


class Relay(Protocol):
    def with_memory(self, chat: Chat, memory: Memory) -> Json:
        """The request to send. It blocks."""

    async def send(self, request: Json, chat: Chat) -> Answer:
        """Returns once the answer's status is known."""

    async def embeddings(self, request: Json) -> Answer: ...

    async def models(self) -> Answer: ...

    async def close(self) -> None: ...


def json_object(body: bytes) -> Json:
    try:
        found = json.loads(body, parse_constant=_refuse)
    except (ValueError, RecursionError):
        raise InvalidInputError("The body is not valid JSON.") from None
    if not isinstance(found, dict):
        raise InvalidInputError("The body must be a JSON object.")
    return found


def plain_text(message: Json) -> str:
    return limits.storable(text_of(message.get("content"))).replace("\ufeff", "").strip()


def whole_answer(status: int, content: bytes, headers: dict[str, str] | None = None) -> Answer:
    async def once() -> AsyncGenerator[bytes, None]:
        yield content

    pieces = once()
    return Answer(status, pieces, pieces.aclose, {"content-type": "application/json", **(headers or {})})


def event(data: object) -> bytes:
    return b"data: " + json.dumps(data).encode() + b"\n\n"


def error_event(message: str) -> bytes:
    """Once a stream has begun, its status can no longer tell."""
    return event({"error": {"type": "model_error", "message": message}})


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
