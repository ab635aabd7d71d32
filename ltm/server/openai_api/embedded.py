"""The proxy in front of the embedded model. The conversation is fitted to its small context, as in the chat."""

import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from ltm.concurrency import in_background
from ltm.memory import Memory
from ltm.memory_store.errors import ContextOverflowError, InvalidInputError, LtmError
from ltm.memory_store.files import last_part
from ltm.memory_store.language import off_the_record
from ltm.memory_store.language.budget import estimate_tokens
from ltm.memory_store.messages.conversations import new_id
from ltm.memory_store.records import Line
from ltm.models.chat.client import events_of
from ltm.models.chat.embedded import Embedded
from ltm.models.chat.replies import Reply
from ltm.models.chat.requests import wire_messages
from ltm.models.registry import Models
from ltm.server.openai_api import embedded_tools
from ltm.server.openai_api.local_embeddings import embeddings
from ltm.server.openai_api.request import Answer, Chat, Json, error_event, event, plain_text, whole_answer
from ltm.settings import Settings

# llama.cpp has fields that name files and other callers' caches, so only these reach it.
_NUMBERS = ("temperature", "top_p", "seed", "presence_penalty", "frequency_penalty")
_CALL_TOKENS = 30


class EmbeddedRelay:
    def __init__(self, settings: Settings, model: Embedded, models: Models) -> None:
        self._context, self._model, self._models = settings.context, model, models
        self._name = last_part(model.name)

    def with_memory(self, chat: Chat, memory: Memory) -> Json:
        if chat.as_response and (what := chat.as_response.beyond_chat):
            raise InvalidInputError(f"The request has {what}, which the embedded model cannot use.")
        if chat.newest is None or not chat.prompt:
            raise InvalidInputError("The embedded model needs a message from the user, in text.")
        parts = chat.messages[chat.newest]["content"]
        if isinstance(parts, list) and any(isinstance(part, dict) and part.get("type") != "text" for part in parts):
            raise InvalidInputError("The embedded model reads only text. For images, start ltm with --base-url.")
        request = _sampling(chat.request, self._context // 4)
        tools = {name: chat.request[name] for name in ("tools", "tool_choice") if chat.request.get(name)}
        following = [_tool_message(message) for message in chat.messages[chat.newest + 1 :]]
        reserved = request["max_tokens"] + min(estimate_tokens(json.dumps(following)), self._context // 4)
        reserved += _CALL_TOKENS * len(embedded_tools.demanded(tools))
        lines, query = [*chat.earlier, Line("user", chat.prompt)], None if chat.is_the_front_ends else chat.said
        fitted = memory.small_model_prompt(lines, query, chat.instructions, reserved)
        messages, hints, chat.facts_shown, chat.quoted = fitted
        return request | {"messages": wire_messages(messages), "with_tools": (tools, following), "hints": hints}

    async def send(self, request: Json, chat: Chat) -> Answer:
        tools, following = request.pop("with_tools")
        calls = "tools" in tools
        if calls and await in_background(self._model.calls_tools):
            chunks = self._chunks(request | tools | {"messages": request["messages"] + following})
        else:
            request["messages"] = embedded_tools.with_results(request["messages"], following, self._context // 4)
            calls = bool(functions := embedded_tools.demanded(tools))
            chunks = embedded_tools.calling(self._chunks, request, functions) if calls else self._chunks(request)
        head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": self._name}
        try:
            first: Json = await anext(chunks, {})
        except ContextOverflowError as error:
            raise InvalidInputError(f"{error}. Send less, or start ltm with a larger --context.") from error
        rest = chunks
        if chat.is_off_the_record and not calls and "response_format" not in request:
            # A small model cannot be trusted to say so itself.
            first, rest = _text_chunk(f"({off_the_record.NOTE})\n\n"), _chained(first, chunks)
        if chat.streams:
            wants_usage = chat.request.get("stream_options") == {"include_usage": True}
            events = _events(first, rest, head, wants_usage=wants_usage)
            return Answer(200, events, chunks.aclose, {"content-type": "text/event-stream"})
        reply = Reply()
        for chunk in [first, *[chunk async for chunk in rest]]:
            reply.take(chunk)
        return whole_answer(200, json.dumps(head | _completion(reply, calls)).encode())

    async def embeddings(self, request: Json) -> Answer:
        return whole_answer(200, await in_background(lambda: json.dumps(embeddings(self._models, request)).encode()))

    async def models(self) -> Answer:
        listed = {"id": self._name, "object": "model", "created": 0, "owned_by": "ltm"}
        return whole_answer(200, json.dumps({"object": "list", "data": [listed]}).encode())

    async def close(self) -> None:
        """The model belongs to the process."""

    async def _chunks(self, request: Json) -> AsyncGenerator[Json, None]:
        hints = request.pop("hints")
        async with aclosing(events_of(self._model, request, hints)) as batches:
            async for batch in batches:
                for chunk in (chunk for chunk in batch if chunk and "prompt_progress" not in chunk):
                    yield chunk


def _text_chunk(text: str) -> Json:
    return {"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": None}]}


async def _chained(first: Json, rest: AsyncGenerator[Json, None]) -> AsyncGenerator[Json, None]:
    yield first
    async for chunk in rest:
        yield chunk


def _sampling(given: Json, most_tokens: int) -> Json:
    request = {name: given[name] for name in _NUMBERS if given.get(name) is not None}
    wanted = given.get("max_completion_tokens") or given.get("max_tokens") or most_tokens
    for name, value in (*request.items(), ("max_tokens", wanted)):
        if isinstance(value, bool) or not isinstance(value, int | float) or abs(value) >= 2**63:
            raise InvalidInputError(f"`{name}` must be a number.")
    if wanted < 0:
        raise InvalidInputError("`max_tokens` must be positive.")
    stop = [given["stop"]] if isinstance(given.get("stop"), str) else given.get("stop") or []
    if not isinstance(stop, list) or not all(isinstance(each, str) for each in stop):
        raise InvalidInputError("`stop` must be text, or a list of texts.")
    if given.get("n") not in (None, 1):
        raise InvalidInputError("The embedded model gives one choice; leave out `n`.")
    shape = {"response_format": given["response_format"]} if isinstance(given.get("response_format"), dict) else {}
    return request | shape | {"stop": stop, "max_tokens": max(1, min(int(wanted), 2 * most_tokens))}


def _tool_message(message: Json) -> Json:
    kept = {name: message[name] for name in ("role", "tool_calls", "tool_call_id") if message.get(name)}
    return kept | {"content": plain_text(message)}


async def _events(
    first: Json, rest: AsyncGenerator[Json, None], head: Json, *, wants_usage: bool
) -> AsyncGenerator[bytes, None]:
    chunk: Json | None = first
    try:
        while chunk is not None:
            usage = {"usage": chunk["usage"]} if wants_usage and chunk.get("usage") else {}
            if chunk.get("choices") or usage:
                yield event(head | {"object": "chat.completion.chunk", "choices": chunk.get("choices") or []} | usage)
            chunk = await anext(rest, None)
    except LtmError as error:
        yield error_event(str(error))
    yield b"data: [DONE]\n\n"


def _completion(reply: Reply, may_call: bool) -> Json:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in (reply.calls if may_call else ())
    ]
    message = {"role": "assistant"} | ({"content": None, "tool_calls": calls} if calls else {"content": reply.raw})
    choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason or "stop"}
    return {"object": "chat.completion", "choices": [choice], "usage": reply.usage or None}
