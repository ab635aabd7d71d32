"""Whether the model answers, calls tools and streams, and how much it can read. It is sent nothing from memory."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from autogen_core.models import CreateResult, UserMessage
from autogen_core.tools import ParametersSchema, ToolSchema

from ltm.concurrency import run_sync
from ltm.doctor.check import Check, attempt
from ltm.memory_store.errors import LtmError, ModelError
from ltm.models.chat.client import ChatModel, Emit, Transport
from ltm.models.chat.endpoint import Endpoint
from ltm.models.chat.hints import Hints
from ltm.models.chat.requests import Json
from ltm.models.download import weights
from ltm.models.registry import Models
from ltm.settings import Settings

_TOOL = ToolSchema(
    name="report_number",
    description="Report a number.",
    parameters=ParametersSchema(type="object", properties={"number": {"type": "integer"}}, required=["number"]),
)
_REPLY_TOKENS = 200
# As vLLM, OpenRouter and Groq name it.
_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window")


class _Watched:
    """A transport that notes whether a reply came in pieces."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self.name, self.streamed = transport, transport.name, False

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        def watch(event: Json) -> bool:
            with suppress(LookupError, TypeError):
                self.streamed |= "delta" in event["choices"][0]
            return emit(event)

        self._transport.send(request, hints, watch)


def check_model(settings: Settings, models: Models) -> Iterator[Check]:
    if settings.base_url is None and not _is_downloaded(settings):
        yield Check("model", "answers", "warning", "Not tried, since it is not downloaded.")
        return
    transport = _Watched(models.transport)
    client = ChatModel(transport, settings.context, models.reporter.notice)
    yield (answers := attempt("model", "answers", partial(_answers, client)))
    if answers.status == "failed":
        return
    whole = "No: replies come whole, so the chat shows nothing until then. Turn on streaming at the server."
    yield Check("model", "streams", "ok", "yes") if transport.streamed else Check("model", "streams", "warning", whole)
    if settings.calls_tools:
        yield attempt("model", "calls tools", partial(_calls_tools, client))
    else:
        yield Check("model", "calls tools", "ok", f"not needed here, with the strategy {settings.strategy}")
    yield _context(settings, models.transport)


def check_embeddings(settings: Settings, models: Models) -> Iterator[Check]:
    if settings.embeddings_url and (vector_space := models.vector_space):
        yield attempt(
            "model", "embeddings", lambda: f"{vector_space.embedder.embed(['Hello']).shape[1]} numbers a text"
        )


def _is_downloaded(settings: Settings) -> bool:
    with suppress(LtmError):  # the downloads say why
        return bool(weights.on_disk(str(settings.model), settings.cache))
    return False


def _ask(client: ChatModel, text: str, tools: Sequence[ToolSchema] = ()) -> CreateResult:
    async def ask() -> CreateResult:
        message, arguments = UserMessage(content=text, source="user"), {"max_tokens": _REPLY_TOKENS}
        items = client.create_stream([message], tools=tools, extra_create_args=arguments)
        return [item async for item in items if isinstance(item, CreateResult)][-1]

    return run_sync(ask())


def _answers(client: ChatModel) -> str:
    started = time.monotonic()
    if not _ask(client, "Say hello, in one word.").content:
        raise ModelError("The reply was empty. Check --model.")
    return f"yes, in {time.monotonic() - started:.1f} s"


def _calls_tools(client: ChatModel) -> str:
    call = f'{{"name": "{_TOOL["name"]}", "arguments": {{...}}}}'
    reply = _ask(client, f"Report the number 7. Make the call: {call}", [_TOOL])
    if isinstance(reply.content, str):
        raise ModelError("It answered in prose. Use another --model, or --strategy steps. llama-server needs --jinja.")
    return "yes"


def _context(settings: Settings, transport: Transport) -> Check:
    used = f"ltm uses {settings.context:,} tokens"
    if not isinstance(transport, Endpoint):
        return Check("model", "context", "ok", used)
    size = _context_of(transport)
    if size is None:
        return Check("model", "context", "ok", f"{used}; the server does not say what it allows")
    if size < settings.context:
        problem = f"{used}, but the server allows {size:,}. Set --context {size}, or give the server more."
        return Check("model", "context", "failed", problem)
    return Check("model", "context", "ok", f"{used}, and the server allows {size:,}")


def _context_of(endpoint: Endpoint) -> int | None:
    def sizes() -> Iterator[Any]:
        name = endpoint.model_name()
        listed = _items(endpoint.get("models"), "data")
        for model in [each for each in listed if each.get("id") == name or len(listed) == 1]:
            yield from map(model.get, _CONTEXT_FIELDS)
            yield _inside(model, "meta").get("n_ctx")
        yield _inside(endpoint.get("/props"), "default_generation_settings").get("n_ctx")  # llama.cpp
        for model in _items(endpoint.get("/api/ps"), "models"):  # Ollama, once the model is loaded
            yield model.get("context_length") if model.get("name") in (name, f"{name}:latest") else None

    return next((size for size in sizes() if isinstance(size, int) and size > 0), None)


def _inside(answer: object, key: str) -> Json:
    return found if isinstance(answer, dict) and isinstance(found := answer.get(key), dict) else {}


def _items(answer: object, key: str) -> list[Json]:
    found = answer.get(key) if isinstance(answer, dict) else None
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []
