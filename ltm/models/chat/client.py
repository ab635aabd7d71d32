"""An AutoGen model client over any transport that speaks the OpenAI chat format.

AutoGen's own OpenAI client loses tool calls and cut-offs in streams, picks a vendor by the model's name, and
downloads a tokenizer to count tokens.
"""

import asyncio
import json
import threading
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, nullcontext, suppress
from typing import Any, Protocol, Self

from autogen_core import CancellationToken
from autogen_core.models import (
    ChatCompletionClient,
    CreateResult,
    LLMMessage,
    ModelInfo,
    RequestUsage,
)
from autogen_core.tools import Tool, ToolSchema

from ltm import telemetry
from ltm.concurrency import in_background
from ltm.memory_store.errors import ContextOverflowError, ModelError
from ltm.memory_store.language.budget import estimate_tokens
from ltm.memory_store.records import Usage
from ltm.models.chat.hints import Hints
from ltm.models.chat.replies import FAILED, Reply
from ltm.models.chat.requests import Json, wire_messages, wire_request, wire_tool

Emit = Callable[[Json], bool]
"""Takes a completion or a chunk of one, and returns True when no more is wanted."""

_SMALLEST_CONTEXT = 1024


class Transport(Protocol):
    @property
    def name(self) -> str | None:
        """The model's, if it is known."""

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        """Blocks until the reply is complete. Raises ModelError."""


async def events_of(
    transport: Transport, request: Json, hints: Hints, token: CancellationToken | None = None
) -> AsyncGenerator[list[Json], None]:
    """Send in a thread, and yield the events that have come since the last time. Closing it stops the transport."""
    loop, stopped = asyncio.get_running_loop(), threading.Event()
    events: asyncio.Queue[Json | None] = asyncio.Queue()

    def send() -> None:
        def emit(event: Json) -> bool:
            counts.update(telemetry.tokens(isinstance(event, dict) and event.get("usage")))
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(events.put_nowait, event or {})
            return stopped.is_set()

        with nullcontext(telemetry.Attributes()) if hints.warm_up else telemetry.model_call(transport.name) as counts:
            counts["ltm.agent"] = hints.agent
            transport.send(request, hints, emit)

    sending = asyncio.ensure_future(in_background(send))
    sending.add_done_callback(lambda _: events.put_nowait(None))
    if token:
        token.link_future(sending)
    try:
        batch: list[Json | None] = []
        while None not in batch:
            batch = [await events.get(), *(events.get_nowait() for _ in range(events.qsize()))]
            yield [event for event in batch if event is not None]
        await sending
    finally:
        stopped.set()
        sending.cancel()


class ChatModel(ChatCompletionClient):
    def __init__(self, transport: Transport, context_tokens: int, notify: Callable[[str], None]) -> None:
        self._transport, self._notify = transport, notify
        self._context_tokens = context_tokens
        self._last_usage = RequestUsage(0, 0)
        self.usage: defaultdict[str, Usage] = defaultdict(Usage)
        """By agent."""
        self.own_usage = Usage()
        """Of this copy alone."""

    def __copy__(self) -> Self:
        """For one conversation: an overflow lowers the limit of that copy alone. Tokens are counted together."""
        own = type(self)(self._transport, self._context_tokens, self._notify)
        own.usage = self.usage
        return own

    async def offer_tools(self) -> bool:
        """False if the model is known to take none. Only the embedded one can tell before it is asked."""
        offer = getattr(self._transport, "offer_tools", None)
        return offer is None or await in_background(offer)

    async def create(self, messages: Sequence[LLMMessage], **options: Any) -> CreateResult:
        """`options` are AutoGen's: `cancellation_token`, and the arguments of `wire_request`."""
        token = options.pop("cancellation_token", None)
        items = self._run(wire_request(messages, **options), token)
        return [item async for item in items if isinstance(item, CreateResult)][-1]

    def create_stream(self, messages: Sequence[LLMMessage], **options: Any) -> AsyncGenerator[str | CreateResult, None]:
        token = options.pop("cancellation_token", None)
        return self._run(wire_request(messages, **options) | {"stream": True}, token)

    async def _run(self, request: Json, token: CancellationToken | None) -> AsyncGenerator[str | CreateResult, None]:
        hints = request.pop("hints", Hints("conversing"))
        unlimited = {name: value for name, value in request.items() if name != "max_tokens"}
        retries = [
            (unlimited, "with no limit on its reply"),
            (unlimited | {"reasoning_effort": "none"}, "with thinking turned off"),
        ]
        while True:
            reply = Reply()
            async with aclosing(self._stream(request, hints, reply, token)) as pieces:
                async for piece in pieces:
                    yield piece
            if reply.finish_reason != "length" or reply.text or reply.calls or hints.warm_up:
                break
            if not retries:
                raise ModelError("The model used up its reply before it said anything. Raise --context.")
            request, how = retries.pop(0)
            self._notify(f"The model used up its reply on thinking, so it is asked again {how}.")
        yield self._result(reply)

    async def _stream(
        self, request: Json, hints: Hints, reply: Reply, token: CancellationToken | None
    ) -> AsyncGenerator[str, None]:
        try:
            async with aclosing(events_of(self._transport, request, hints, token)) as batches:
                async for batch in batches:
                    for event in batch:
                        reply.take(event)
                    if request.get("stream") and (text := reply.new_text()):
                        yield text
        except ContextOverflowError:
            used = estimate_tokens(json.dumps(request["messages"], ensure_ascii=False)) + request.get("max_tokens", 0)
            self._context_tokens = max(_SMALLEST_CONTEXT, min(self._context_tokens, used) * 3 // 5)
            raise
        finally:
            if not hints.warm_up and (reply.usage or reply.text or reply.calls):  # a cancelled reply costs too
                self._count(request, reply, hints.agent)
        if text := reply.new_text(final=True):
            yield text

    def _count(self, request: Json, reply: Reply, agent: str) -> None:
        counted = [int(reply.usage.get(f"{kind}_tokens") or 0) for kind in ("prompt", "completion")]
        sent = json.dumps([request["messages"], request.get("tools", [])], ensure_ascii=False)
        written = reply.text + "".join(call.arguments for call in reply.calls)
        self._last_usage = RequestUsage(*(counted if counted[0] else map(estimate_tokens, (sent, written))))
        spent = Usage(1, self._last_usage.prompt_tokens, self._last_usage.completion_tokens, not counted[0])
        self.usage[agent] += spent
        self.own_usage += spent

    def _result(self, reply: Reply) -> CreateResult:
        usage = self._last_usage
        if reply.error or reply.finish_reason in FAILED:
            cause = reply.error[:400].rstrip(".") or reply.finish_reason
            raise ModelError(f"The reply ended in an error: {cause}. Try again.")
        if reply.finish_reason == "content_filter":
            raise ModelError("The provider's content filter stopped the reply.")
        if reply.finish_reason == "length":  # a call that was cut off is never run
            return CreateResult(finish_reason="length", content=reply.text, usage=usage, cached=False)
        if calls := reply.calls:
            return CreateResult(
                finish_reason="function_calls", content=calls, thought=reply.text or None, usage=usage, cached=False
            )
        return CreateResult(finish_reason="stop", content=reply.text, usage=usage, cached=False)

    async def close(self) -> None:
        """The transport belongs to whoever made it."""

    def actual_usage(self) -> RequestUsage:
        return self._last_usage

    def total_usage(self) -> RequestUsage:
        usage = self.usage.values()
        return RequestUsage(sum(each.prompt_tokens for each in usage), sum(each.completion_tokens for each in usage))

    def count_tokens(self, messages: Sequence[LLMMessage], *, tools: Sequence[Tool | ToolSchema] = ()) -> int:
        parts = [*wire_messages(messages), *map(wire_tool, tools)]
        return sum(estimate_tokens(json.dumps(part, ensure_ascii=False)) for part in parts)

    def remaining_tokens(self, messages: Sequence[LLMMessage], *, tools: Sequence[Tool | ToolSchema] = ()) -> int:
        return self._context_tokens - self.count_tokens(messages, tools=tools)

    @property
    def model_info(self) -> ModelInfo:
        return ModelInfo(
            vision=False, function_calling=True, json_output=True, structured_output=False, family="unknown"
        )

    @property
    def capabilities(self) -> Any:
        return self.model_info
