"""A chat request as the proxy reads it, and what a back end answers."""

import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from ltm.agents.guests import text_of
from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError

Json = dict[str, Any]
_MOST_MESSAGES = 20_000


class Chat:
    def __init__(self, body: bytes) -> None:
        try:
            self.request: Json = json.loads(body, parse_constant=_refuse)
        except (ValueError, RecursionError):
            raise InvalidInputError("The body is not valid JSON.") from None
        messages = self.request.get("messages") if isinstance(self.request, dict) else None
        if not isinstance(messages, list) or not 0 < len(messages) <= _MOST_MESSAGES:
            raise InvalidInputError(f"`messages` must be a list of 1 to {_MOST_MESSAGES:,} messages.")
        if not all(isinstance(message, dict) and isinstance(message.get("role"), str) for message in messages):
            raise InvalidInputError("Each of `messages` must be an object with a `role`.")
        if not isinstance(self.request.get("user"), str | None):
            raise InvalidInputError("`user` must be text.")
        self.messages: list[Json] = messages
        self.newest = max((place for place, each in enumerate(messages) if each["role"] == "user"), default=None)
        """Where the user's last message stands."""
        self.facts_shown: list[str] = []
        """What the back end added to it from memory."""
        if self.newest is not None and not isinstance(messages[self.newest].get("content"), str | list):
            raise InvalidInputError("The `content` of a user's message must be text, or a list of parts.")

    @property
    def streams(self) -> bool:
        return self.request.get("stream") is True

    @property
    def said(self) -> str:
        """The model gets all of a longer message, and memory reads its two ends."""
        text, half = "" if self.newest is None else plain_text(self.messages[self.newest]), limits.MESSAGE_CHARS // 2
        return text if len(text) <= limits.MESSAGE_CHARS else f"{text[:half]}\n{text[1 - half :]}"

    @property
    def is_new_turn(self) -> bool:
        """Not a request that only brings a tool's result for a message that was heard before."""
        return bool(self.said) and not any(m["role"] in ("tool", "function") for m in self.messages[self.newest :])

    @property
    def reply_before(self) -> str:
        before = self.messages[: self.newest][-1:]
        return plain_text(before[0]) if before and before[0]["role"] == "assistant" else ""


@dataclass
class Answer:
    status: int
    content: AsyncGenerator[bytes, None]
    close: Callable[[], Awaitable[None]]
    headers: dict[str, str] = field(default_factory=dict)


class Backend(Protocol):
    def with_memory(self, chat: Chat, memory: Memory) -> Json:
        """The request to send. It blocks."""

    async def send(self, request: Json, chat: Chat) -> Answer:
        """Returns once the answer's status is known."""

    async def models(self) -> Answer: ...

    async def close(self) -> None: ...


def plain_text(message: Json) -> str:
    text = text_of(message.get("content")).replace("\0", "").replace("\ufeff", "")
    return text.encode(errors="replace").decode().strip()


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
