"""One request to the model: recall, forward, queue the user's message, relay the answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any
from urllib.parse import unquote

import anyio
from fastapi import Depends, Header, Request, Response
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from ltm.memory import Memory
from ltm.memory_store.errors import InvalidInputError, LtmError
from ltm.memory_store.language import off_the_record
from ltm.memory_store.messages.conversations import checked_name, new_id
from ltm.memory_store.records import ASSISTANT, USER, Message, with_offset
from ltm.server.dependencies import MemoryRunner, caller_of, named_user_memory, while_connected
from ltm.server.middleware import log
from ltm.server.openai_api.request import Answer, Chat, Json, Relay
from ltm.server.worker import Worker

ANSWER: dict[int | str, dict[str, Any]] = {200: {"content": {"application/json": {}, "text/event-stream": {}}}}
COMMON_FIELDS = {
    "model": {"type": "string", "description": "By default the server's. The embedded model answers to any"},
    "stream": {"type": "boolean"},
    "user": {"type": "string", "description": "With the administrator's token, whose memory to use"},
    "safety_identifier": {"type": "string", "description": "Stands in for `user`"},
}
_TEMPORARY_CHATS = ("temporary:", "local:")  # how their ids begin in Open WebUI
_HOW_TO_NAME_A_USER = (
    "Send `user` in the body or the header X-LTM-User (in Open WebUI, set ENABLE_FORWARD_USER_INFO_HEADERS=true)"
)


def described_body(fields: Json, *required: str) -> Json:
    """For the API's description. The routes read the body themselves, since unknown fields are passed on."""
    schema = {"type": "object", "required": list(required), "properties": fields}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


class Relayed(StreamingResponse):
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


@dataclass
class Exchange:
    request: Request
    session: str | None
    user: str | None
    open_webui_user: str | None
    spaces: str | None
    may_learn: bool

    def memory_for(self, body: Json) -> MemoryRunner:
        if not isinstance(body.get("user"), str | None):
            raise InvalidInputError("`user` must be text.")
        # Clients fill `user` with ids of their own, so with a user's token it chooses nothing.
        in_headers = (self.user and unquote(self.user), self.open_webui_user)
        names = (*in_headers, body.get("user"), body.get("safety_identifier"))
        named = next((name for name in names if name is not None), None) if caller_of(self.request).is_admin else None
        spaces = None if self.spaces is None else [unquote(self.spaces)]
        return named_user_memory(self.request, named, _HOW_TO_NAME_A_USER).reading(spaces)

    async def answer(
        self, run: MemoryRunner, chat: Chat, shaped: Callable[[Answer], Awaitable[Answer]], reply: Callable[[], str]
    ) -> Response:
        """`shaped` makes the client's answer of a successful one. `reply` gives its text, once it has been sent."""
        relay: Relay = self.request.state.relay
        worker: Worker = self.request.state.worker
        settings = run.pool.root.settings
        session = self.session and checked_name(self.session, "X-LTM-Session")
        learns = self.may_learn and not settings.incognito and chat.is_new_turn and not chat.is_off_the_record
        heard = Message(new_id("j"), session or "", USER, chat.said, with_offset())  # its job has the same id

        def prepare(memory: Memory) -> Json:
            if learns:
                memory.queue().require_room()
            return relay.with_memory(chat, memory)

        def keep(memory: Memory) -> None:
            said = replace(heard, at=with_offset())
            answered = Message(new_id("m"), said.session, ASSISTANT, reply(), said.at)
            memory.record_exchange(said, answered, chat.earlier, chat.facts_shown)

        async def afterwards() -> None:
            try:
                if session and settings.keep_conversations:
                    await run(keep)
            except LtmError as error:
                log.warning("An exchange was not kept (%s).", type(error).__name__)
            finally:
                worker.replied(run.user, heard)

        answer = await while_connected(self.request, relay.send(await run(prepare), chat))
        if answer.status >= 300:
            return Relayed(answer)
        if chat.is_off_the_record:
            answer.headers["x-ltm-notice"] = off_the_record.NOTE
        try:
            answer = await shaped(answer)
            # Before the first byte, so that no reply is ever given for a message that a crash could lose.
            if learns:
                answer.headers["x-ltm-job"] = await run(
                    lambda memory: worker.queue(memory, heard, chat.earlier, "proxy")
                )
        except BaseException:
            await answer.close()
            raise
        return Relayed(answer, afterwards if learns else None)


async def _exchange(
    request: Request,
    x_ltm_session: Annotated[str | None, Header(description="Keep the exchange in this conversation")] = None,
    x_ltm_user: Annotated[str | None, Header(description="As `user`, percent-encoded")] = None,
    x_openwebui_user_id: Annotated[str | None, Header(description="As `user`")] = None,
    x_openwebui_chat_id: Annotated[str, Header(description="That of a temporary chat means recall only")] = "",
    x_ltm_spaces: Annotated[str | None, Header(description="The spaces to read, percent-encoded")] = None,
    x_ltm_learn: Annotated[bool, Header(description="With false, recall only")] = True,
) -> Exchange:
    """Async, or FastAPI would send each request through a thread for it."""
    may_learn = x_ltm_learn and not x_openwebui_chat_id.startswith(_TEMPORARY_CHATS)
    return Exchange(request, x_ltm_session, x_ltm_user, x_openwebui_user_id, x_ltm_spaces, may_learn)


CurrentExchange = Annotated[Exchange, Depends(_exchange)]
