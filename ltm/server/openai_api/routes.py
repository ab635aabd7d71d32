"""One chat request: recall, forward, queue the user's message, relay the answer."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import unquote

import anyio
from fastapi import APIRouter, Header, Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from ltm.memory import Memory
from ltm.memory_store.errors import LtmError
from ltm.memory_store.language import off_the_record
from ltm.memory_store.messages.conversations import checked_name, new_id
from ltm.memory_store.records import USER, Message, with_offset
from ltm.models.chat.replies import Reply
from ltm.server.dependencies import caller_of, named_user_memory
from ltm.server.middleware import log
from ltm.server.openai_api.request import Answer, Chat, Json, Relay
from ltm.server.worker import Worker

_MESSAGE = {"type": "object", "required": ["role"], "properties": {"role": {"type": "string"}, "content": {}}}
_FIELDS = {
    "model": {"type": "string", "description": "By default the server's. The embedded model answers to any"},
    "messages": {"type": "array", "minItems": 1, "items": _MESSAGE},
    "stream": {"type": "boolean"},
    "user": {"type": "string", "description": "With the administrator's token, whose memory to use"},
    "safety_identifier": {"type": "string", "description": "Stands in for `user`"},
}
_BODY = {"application/json": {"schema": {"type": "object", "required": ["messages"], "properties": _FIELDS}}}
_ANSWER: dict[int | str, dict[str, Any]] = {200: {"content": {"application/json": {}, "text/event-stream": {}}}}
_HOW_TO_NAME_A_USER = (
    "Send `user` in the body or the header X-LTM-User (in Open WebUI, set ENABLE_FORWARD_USER_INFO_HEADERS=true)"
)
router = APIRouter(tags=["proxy"], default_response_class=Response)


class _Relay(StreamingResponse):
    """`afterwards` runs however the answer ends, also if the client hangs up."""

    def __init__(self, answer: Answer, afterwards: Callable[[], Awaitable[None]] | None = None) -> None:
        super().__init__(answer.content, answer.status, answer.headers)
        self._endings = [answer.close, *([afterwards] if afterwards else [])]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                for ending in reversed(self._endings):
                    await ending()


@router.get("/models", responses=_ANSWER)
async def list_models(request: Request) -> Response:
    """The endpoint's models, or the embedded one."""
    return _Relay(await request.state.relay.models())


@router.post(
    "/chat/completions", responses=_ANSWER, openapi_extra={"requestBody": {"required": True, "content": _BODY}}
)
async def chat_completion(
    request: Request,
    x_ltm_session: Annotated[str | None, Header(description="Keep the exchange in this conversation")] = None,
    x_ltm_user: Annotated[str | None, Header(description="As `user`, percent-encoded")] = None,
    x_openwebui_user_id: Annotated[str | None, Header(description="As `user`")] = None,
    x_ltm_spaces: Annotated[str | None, Header(description="The spaces to read, percent-encoded")] = None,
    x_ltm_learn: Annotated[bool, Header(description="With false, recall only")] = True,
) -> Response:
    """The OpenAI protocol, with recalled facts added. The header `X-LTM-Job` names the message in the queue."""
    relay: Relay = request.state.relay
    worker: Worker = request.state.worker
    chat, arrived = Chat(await request.body()), with_offset()
    # Clients fill `user` with ids of their own, so with a user's token it chooses nothing.
    names = (
        x_ltm_user and unquote(x_ltm_user),
        x_openwebui_user_id,
        *map(chat.request.get, ("user", "safety_identifier")),
    )
    named = next((name for name in names if name is not None), None) if caller_of(request).is_admin else None
    spaces = None if x_ltm_spaces is None else [unquote(x_ltm_spaces)]
    run = named_user_memory(request, named, _HOW_TO_NAME_A_USER).reading(spaces)
    settings = run.pool.root.settings
    session = x_ltm_session and checked_name(x_ltm_session, "X-LTM-Session")
    learns = x_ltm_learn and not settings.incognito and chat.is_new_turn and not chat.is_off_the_record
    keeps = session and learns and settings.keep_conversations
    job_id = new_id("j")  # its message is kept under the same id

    def prepare(memory: Memory) -> Json:
        if learns:
            memory.queue().require_room()
        return relay.with_memory(chat, memory)

    def queue(memory: Memory) -> None:
        worker.replying_to.add(job_id)
        try:
            queued = memory.queue().add(job_id, chat.said, chat.earlier, arrived).id
        except BaseException:
            worker.replying_to.discard(job_id)
            raise
        answer.headers["x-ltm-job"] = queued

    answer = await _while_connected(request, relay.send(await run(prepare), chat))
    if answer.status >= 300:
        return _Relay(answer)
    if chat.is_off_the_record:
        answer.headers["x-ltm-notice"] = off_the_record.NOTE
    try:
        # Before the first byte, so that no reply is ever given for a message that a crash could lose.
        if learns:
            await run(queue)
    except BaseException:
        await answer.close()
        raise
    sent = bytearray()
    answer.content = _copied(answer.content, sent) if keeps else answer.content

    async def afterwards() -> None:
        try:
            if keeps and session:
                await run(lambda memory: _keep(memory, session, job_id, chat, bytes(sent)))
        except LtmError as error:
            log.warning("An exchange was not kept (%s).", type(error).__name__)
        finally:
            if learns:
                worker.replying_to.discard(job_id)
                worker.wake(run.user)

    return _Relay(answer, afterwards)


async def _while_connected(request: Request, sending: Awaitable[Answer]) -> Answer:
    """Nobody waits for the answer of a client that has hung up, so the model is not left to work on it."""
    answering, hanging_up = asyncio.ensure_future(sending), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([answering, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        if not answering.done():
            raise ClientDisconnect
        return answering.result()
    finally:
        answering.cancel()
        hanging_up.cancel()


async def _copied(pieces: AsyncGenerator[bytes, None], copy: bytearray) -> AsyncGenerator[bytes, None]:
    async for piece in pieces:
        copy += piece
        yield piece


def _keep(memory: Memory, session: str, message_id: str, chat: Chat, sent: bytes) -> None:
    reply = Reply()
    for data in [line[5:] for line in sent.splitlines() if line.startswith(b"data:")] or [sent]:
        with suppress(ValueError, LtmError):
            reply.take(json.loads(data))
    heard = Message(message_id, session, USER, chat.said, with_offset())
    memory.record_exchange(heard, reply.text, chat.earlier, chat.facts_shown)
