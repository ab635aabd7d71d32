"""Turns a back end's answer, in either format, into the events of one response, and those into the client's answer."""

import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import replace

from ltm.memory_store.errors import LtmError, ModelError
from ltm.models.chat.replies import message_of
from ltm.server.openai_api.reading import DONE, NOT_JSON, payloads
from ltm.server.openai_api.request import Answer, Json, event, whole_answer
from ltm.server.openai_api.responses.from_chat import ResponseWriter

_ENDS = ("response.completed", "response.incomplete", "response.failed")


async def as_response(answer: Answer, request: Json, own: Json, keep: Callable[[Json], Awaitable[None]]) -> Answer:
    """`own` has the fields that are ltm's to say. The response is kept before the client learns that it is complete."""
    writer = ResponseWriter(request)

    async def events() -> AsyncGenerator[Json, None]:
        async for each in _passed_on(answer) if answer.is_a_response else _translated(answer, writer):
            if isinstance(each.get("response"), dict):
                each["response"] |= own
            if each["type"] in _ENDS[:2]:
                await keep(each["response"])
            yield each
            if each["type"] in _ENDS:
                return
        raise ModelError("The endpoint's answer broke off.")

    async def streamed() -> AsyncGenerator[bytes, None]:
        number = 0
        try:
            async for each in events():
                yield _encoded(each, number)
                number += 1
        except LtmError as error:  # the status can no longer tell
            failed = writer.response("failed") | own | {"error": {"code": "server_error", "message": str(error)}}
            yield _encoded({"type": "response.failed", "response": failed}, number)

    if request.get("stream"):
        return replace(answer, content=streamed(), headers=answer.headers | {"content-type": "text/event-stream"})
    *_, last = [each async for each in events()]
    await answer.close()
    return whole_answer(
        200, json.dumps(last["response"]).encode(), answer.headers | {"content-type": "application/json"}
    )


async def _translated(answer: Answer, writer: ResponseWriter) -> AsyncGenerator[Json, None]:
    is_whole = False
    for each in writer.opening():
        yield each
    async for chunk in payloads(answer):
        if not answer.streams and not chunk.keys() & {"choices", "error"}:
            raise ModelError(NOT_JSON)
        is_whole = chunk is DONE or not answer.streams
        for each in writer.take(chunk):
            yield each
    for each in writer.closing(is_whole=is_whole):
        yield each


async def _passed_on(answer: Answer) -> AsyncGenerator[Json, None]:
    async for payload in payloads(answer):
        if not answer.streams:
            status = payload.get("status")
            payload = {
                "type": f"response.{status if status in ('incomplete', 'failed') else 'completed'}",
                "response": payload,
            }
        if "error" in payload or payload.get("type") == "error":
            raise ModelError(message_of(payload.get("error") or payload))
        if payload.get("type") in _ENDS[:2] and not _has_output(payload.get("response")):
            raise ModelError(NOT_JSON)
        if isinstance(kind := payload.get("type"), str) and kind.isprintable():
            yield payload


def _has_output(response: object) -> bool:
    output = response.get("output") if isinstance(response, dict) else None
    return isinstance(output, list) and all(isinstance(item, dict) for item in output)


def _encoded(payload: Json, number: int) -> bytes:
    return f"event: {payload['type']}\n".encode() + event(payload | {"sequence_number": number})
