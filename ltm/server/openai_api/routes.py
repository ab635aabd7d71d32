"""OpenAI's routes for chat completions, embeddings and models."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from ltm.memory_store.errors import LtmError
from ltm.models.chat.replies import Reply
from ltm.server.openai_api.exchange import ANSWER, COMMON_FIELDS, CurrentExchange, Relayed, described_body
from ltm.server.openai_api.request import Answer, Chat, json_object

_MESSAGE = {"type": "object", "required": ["role"], "properties": {"role": {"type": "string"}, "content": {}}}
_CHAT = described_body(COMMON_FIELDS | {"messages": {"type": "array", "minItems": 1, "items": _MESSAGE}}, "messages")
_EMBEDDINGS = described_body({"model": {"type": "string"}, "input": {"description": "A text, or a list"}}, "input")
router = APIRouter(tags=["proxy"], default_response_class=Response)


@router.get("/models", responses=ANSWER)
async def list_models(request: Request) -> Response:
    """The endpoint's models, or the embedded one."""
    return Relayed(await request.state.relay.models())


@router.post("/embeddings", responses=ANSWER, openapi_extra=_EMBEDDINGS)
async def create_embeddings(request: Request) -> Response:
    """Passed on to the endpoint. With the embedded chat model, ltm's own embedding model answers. Nothing is kept."""
    return Relayed(await request.state.relay.embeddings(json_object(await request.body())))


@router.post("/chat/completions", responses=ANSWER, openapi_extra=_CHAT)
async def chat_completion(exchange: CurrentExchange) -> Response:
    """The OpenAI protocol, with recalled facts added. The header `X-LTM-Job` names the message in the queue."""
    chat, sent = Chat(json_object(await exchange.request.body())), bytearray()

    async def copied(answer: Answer) -> Answer:
        return replace(answer, content=_copied(answer.content, sent)) if exchange.session else answer

    return await exchange.answer(exchange.memory_for(chat.request), chat, copied, lambda: _text_of(bytes(sent)))


async def _copied(pieces: AsyncGenerator[bytes, None], copy: bytearray) -> AsyncGenerator[bytes, None]:
    async for piece in pieces:
        copy += piece
        yield piece


def _text_of(sent: bytes) -> str:
    reply = Reply()
    for data in [line[5:] for line in sent.splitlines() if line.startswith(b"data:")] or [sent]:
        with suppress(ValueError, LtmError):
            reply.take(json.loads(data))
    return reply.text
