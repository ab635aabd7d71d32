"""Reads a back end's answer, whether it is streamed or whole."""

import json
from collections.abc import AsyncGenerator

from ltm.memory_store.errors import ModelError
from ltm.models.chat.replies import FAILED, Reply, message_of
from ltm.server.openai_api.request import Answer, Json

NOT_JSON = "The endpoint did not answer in OpenAI's format. Check --base-url; it usually ends in /v1."
DONE: Json = {}
_REASON_CHARS = 500


async def payloads(answer: Answer) -> AsyncGenerator[Json, None]:
    unread = b""
    async for piece in answer.content:
        unread += piece
        if answer.streams and b"\n" in piece:
            *lines, unread = unread.split(b"\n")
            for line in lines:
                if line.startswith(b"data:") and line[5:].strip():
                    yield _parsed(line[5:])
    if not answer.streams or unread.removeprefix(b"data:").strip() == b"[DONE]":
        yield _parsed(unread.removeprefix(b"data:"))


async def texts_of(answer: Answer) -> AsyncGenerator[str, None]:
    """A chat completion's text so far, each time that it has grown. It raises unless that ends well."""
    if answer.status >= 300:
        body = b"".join([piece async for piece in answer.content])
        raise ModelError(f"The model's endpoint answered {answer.status}. {_reason(body)}".strip())
    reply, is_whole = Reply(), not answer.streams
    async for chunk in payloads(answer):
        reply.take(chunk)
        if error := chunk.get("error") or reply.error:
            raise ModelError(message_of(error))
        is_whole = is_whole or chunk is DONE or reply.finish_reason is not None
        if reply.new_text(final=is_whole):
            yield reply.text
    if not is_whole or reply.finish_reason in FAILED:
        raise ModelError("The model's reply broke off.")
    if reply.finish_reason == "length":
        raise ModelError("The reply was cut off at the model's limit. Ask it to go on.")


def _reason(body: bytes) -> str:
    try:
        return message_of(_parsed(body).get("error", ""))[:_REASON_CHARS]
    except ModelError:
        return ""


def _parsed(data: bytes) -> Json:
    if data.strip() == b"[DONE]":
        return DONE
    try:
        if isinstance(found := json.loads(data), dict):
            return found
    except (ValueError, RecursionError):
        pass
    raise ModelError(NOT_JSON)
