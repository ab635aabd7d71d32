"""One turn of the web page's chat.

Unlike the proxy, it takes a message before the model answers, so stopping a reply leaves no doubt about it.
"""

import time
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import datetime
from itertools import accumulate

from anyio import to_thread
from pydantic import Field, StrictBool

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import LtmError
from ltm.memory_store.language import off_the_record
from ltm.memory_store.language.budget import estimate_tokens
from ltm.memory_store.messages.conversations import checked_name, new_id
from ltm.memory_store.messages.queue_table import BY_THE_PAGE
from ltm.memory_store.records import ASSISTANT, USER, Message, with_offset
from ltm.server import schemas
from ltm.server.dependencies import MemoryRunner
from ltm.server.markdown import tree_of
from ltm.server.middleware import log
from ltm.server.openai_api.reading import texts_of
from ltm.server.openai_api.request import Chat, Json, Relay
from ltm.server.worker import Worker

_IDLE_PER_PARSING = 10


class Spoken(schemas.Body):
    id: schemas.Name
    speaker: schemas.Name
    text: str
    at: datetime
    kept: StrictBool

    def as_message(self, session: str) -> Message:
        at = limits.checked_time(self.at, "`at`")
        return Message(checked_name(self.id, "An id"), session, self.speaker, limits.fitted(self.text), at)


class TurnRequest(schemas.Body):
    session: schemas.Name
    message: str
    earlier: list[Spoken] = Field(max_length=1_000)
    incognito: StrictBool
    space: schemas.Name | None = Field(None, description="To recall from, beside those of the token")
    again: schemas.Name | None = Field(None, description="The message's id, if it is only to be answered anew")


class PageTurn:
    def __init__(self, run: MemoryRunner, relay: Relay, worker: Worker, turn: TurnRequest) -> None:
        self._run, self._relay, self._worker, self._turn = run, relay, worker, turn
        self._settings, self._upstream = run.pool.root.settings, AsyncExitStack()
        session, now = checked_name(turn.session, "The session"), with_offset()
        said = limits.checked_text(limits.storable(turn.message), "The message", limits.MESSAGE_CHARS)
        message_id = checked_name(turn.again, "`again`") if turn.again else new_id("j")  # its job has the same
        self._heard = Message(message_id, session, USER, said, now)
        self._reply = Message(new_id("m"), session, ASSISTANT, "", now)
        self._is_private = off_the_record.is_off_the_record(said)
        self._learns = not (turn.incognito or self._settings.incognito or self._is_private)
        self._keeps = self._learns and self._settings.keep_conversations

    def hear(self, memory: Memory) -> Json:
        self._chat = chat = Chat({"stream": True, "messages": self._conversation(memory)})
        chat.said, chat.is_the_front_ends, job = self._heard.text, False, None  # no front end has added any words
        notes = [off_the_record.NOTE] if self._is_private else []
        if self._learns and not self._turn.again:
            memory.queue().require_room()
            if self._keeps:
                notes += memory.record_exchange(self._heard, self._reply, chat.earlier, ())
            job = self._worker.queue(memory, self._heard, chat.earlier, BY_THE_PAGE)
        ids = {"id": self._heard.id, "reply_id": self._reply.id, "job": job, "at": self._heard.at.isoformat()}
        return ids | {"kept": self._keeps, "notes": notes}

    async def answer(self) -> AsyncGenerator[Json, None]:
        chat, due = self._chat, 0.0
        try:
            request = await self._run(lambda memory: self._relay.with_memory(chat, memory))
            facts = list({fact.text: {"text": fact.text, "space": fact.space} for fact in chat.facts_shown}.values())
            quoted = [{"text": hit.passage, "speaker": hit.speaker, "at": hit.at.isoformat()} for hit in chat.quoted]
            yield {"recalled": {"facts": facts, "messages": quoted}}
            answer = await self._relay.send(request, chat)
            self._upstream.push_async_callback(answer.close)
            async for text in texts_of(answer):
                self._reply = replace(self._reply, text=limits.storable(text))
                if (started := time.monotonic()) >= due:  # each is parsed whole, so a long one is sent less often
                    tree = await to_thread.run_sync(tree_of, self._reply.text)
                    due = time.monotonic() + _IDLE_PER_PARSING * (time.monotonic() - started)
                    yield {"reply": {"text": self._reply.text, "tree": tree}}
            ending: Json = {} if self._reply.text else {"error": "The model gave an empty reply."}
        except LtmError as error:
            ending = {"error": str(error)}
        await self._keep_reply(is_whole=not ending)  # now, or the next message might come before it
        yield {"reply": {"text": self._reply.text, "tree": await to_thread.run_sync(tree_of, self._reply.text)}}
        yield ending | {"done": True}

    async def end(self) -> None:
        """Also after a reply that was stopped, of which the part so far is kept."""
        try:
            await self._upstream.aclose()
            await self._keep_reply(is_whole=False)
        finally:
            self._worker.replied(self._run.user, self._heard)

    async def _keep_reply(self, *, is_whole: bool) -> None:
        reply = self._reply if is_whole else replace(self._reply, text=f"{self._reply.text} […]")
        is_due, self._keeps, chat = self._keeps and self._reply.text, False, self._chat
        try:
            if is_due:
                await self._run(lambda m: m.record_reply(self._heard, reply, chat.earlier, chat.facts_shown))
        except LtmError as error:
            log.warning("A reply was not kept (%s).", type(error).__name__)

    def _conversation(self, memory: Memory) -> list[Json]:
        """As much of it as still holds and fits the model, with the two sides taking turns."""
        given = self._turn.earlier
        said = [each.as_message(self._heard.session) for each in given]
        current = [*memory.still_current(said, {each.id for each in given if each.kept}), self._heard]
        room = self._settings.context * 3 // 4 - limits.CONTEXT_TOKENS if self._settings.base_url else None
        totals = accumulate(estimate_tokens(message.text) for message in reversed(current))
        fitting = max(1, sum(room is None or total <= room for total in totals))
        messages: list[Json] = []
        for message in current[-fitting:]:
            if message.speaker == ASSISTANT and messages:
                earlier = messages.pop()["content"] + "\n\n" if messages[-1]["role"] == ASSISTANT else ""
                messages.append({"role": ASSISTANT, "content": earlier + message.text})
            elif message.speaker != ASSISTANT:
                messages += [{"role": ASSISTANT, "content": "…"}] if messages and messages[-1]["role"] == USER else []
                speaker = "" if message.speaker == USER else f"{message.speaker}: "
                messages.append({"role": USER, "content": speaker + message.text})
        return messages
