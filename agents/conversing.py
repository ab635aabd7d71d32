"""The ConversingAgent: it talks with the user, and reaches memory only through its two intents."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage, ModelClientStreamingChunkEvent, TextMessage
from autogen_core import CancellationToken
from autogen_core.models import (
    AssistantMessage,
    CreateResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
)
from autogen_core.tools import BaseTool

from ltm.agents.context import Context, Exchange
from ltm.agents.framing import Framing, Recalled, SmallModelFraming
from ltm.agents.guest_tools import Memories, Replaces
from ltm.agents.learner import Learner
from ltm.agents.model_use import ContextOverflowError, Hints, ToolsUnsupportedError, in_background
from ltm.agents.persona import Persona, is_the_user
from ltm.agents.proxy import Calls, Results, as_tool, run_calls
from ltm.agents.scratch_pad import Note, ScratchPad
from ltm.agents.team import MemoryTeam, describe
from ltm.agents.transcript import Transcript
from ltm.memory_store import limits
from ltm.memory_store.budget import all_fit, within_budget
from ltm.memory_store.conversations import new_id
from ltm.memory_store.errors import InvalidInputError, ModelError, StoreError
from ltm.memory_store.language.cues import is_off_the_record
from ltm.memory_store.proposing import propose
from ltm.memory_store.records import ASSISTANT, USER, Message, Outcome, with_offset
from ltm.memory_store.turn import Line

MODEL_CALLS = 5
NO_ANSWER = "I could not come up with an answer. Please try again, or put it another way."
_EXCHANGES_FOR_THE_MANAGER = 2
_OVERFLOW_RETRIES = 4


class ConversingAgent(BaseChatAgent):
    def __init__(self, team: MemoryTeam, persona: Persona, transcript: Transcript, *, learns_at_end: bool) -> None:
        super().__init__(persona.role or "ConversingAgent", persona.description)
        self._team, self._persona, self._transcript = team, persona, transcript
        self._client, self._calls_tools = persona.client, persona.calls_tools
        self._recalls = persona.access != "none" and persona.variables is None
        self._learner = Learner(team, persona.role, at_end=learns_at_end)
        self._pad = ScratchPad()
        self.clock: Callable[[], datetime] = with_offset
        self._context: Context | None = None
        self._heard: list[Message] = []
        self._exchange: Exchange | None = None
        self._reply_id = ""
        self._values: dict[str, str] = {}
        self._looked_up = Recalled()

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage,)

    async def on_messages(self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken) -> Response:
        async def respond() -> Response:
            items = [item async for item in self.on_messages_stream(messages, cancellation_token)]
            return next(item for item in items if isinstance(item, Response))

        responding = asyncio.ensure_future(respond())
        cancellation_token.link_future(responding)
        return await responding

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[BaseAgentEvent | BaseChatMessage | Response, None]:
        spoken = [message for message in messages if message.to_model_text().strip()]
        heard = [self._message(USER if is_the_user(m.source) else m.source, m.to_model_text(), m.id) for m in spoken]
        async for piece in self._reply_to(heard):
            if cancellation_token.is_cancelled():
                raise asyncio.CancelledError
            yield ModelClientStreamingChunkEvent(source=self.name, content=piece)
        reply = TextMessage(id=self._reply_id, source=self.name, content=self.last_reply)
        await self.remember()
        yield Response(chat_message=reply)

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        await self.end()
        self._context = None
        self._transcript.start_anew()

    async def close(self) -> None:
        await self.end()

    @property
    def scratch(self) -> list[str]:
        """The notes on this conversation's scratch pad."""
        return [note.text for note in self._pad.notes]

    @property
    def memories(self) -> Mapping[str, Any]:
        """What a role's `memory` names, by `memory_key`."""
        return self._persona.variables.of(self.session) if self._persona.variables else {}

    def note(self, text: str) -> None:
        """Put the user's own note on the scratch pad."""
        self._pad.add(Note(text, "user", text, self.clock()))

    @property
    def session(self) -> str:
        """The id under which this conversation is kept."""
        return self._transcript.session

    def recalled(self) -> dict[str, Recalled]:
        """What the model had from memory for its last reply, by how it came there."""
        if self._context is None or not self._context.exchanges:
            return {}
        *earlier, last = (exchange.recalled for exchange in self._context.exchanges)
        carried = Recalled([f for each in earlier for f in each.facts], [m for each in earlier for m in each.messages])
        return {
            "opening": Recalled(self._context.opening),
            "earlier": carried,
            "message": last,
            "asked": self._looked_up,
        }

    @property
    def last_reply(self) -> str:
        return self._exchange.reply if self._exchange else ""

    async def warm_up(self) -> None:
        """Have the model read the opening while the user is still typing."""
        context = await self._current_context()
        context.exchanges.append(waiting := Exchange("Hi"))
        try:
            messages = self._messages(context)
        finally:
            context.exchanges.remove(waiting)
        await self._client.create(messages, extra_create_args={"max_tokens": 1, "hints": self._hints(warm_up=True)})

    async def reply(self, said: str) -> AsyncGenerator[str, None]:
        """Stream the answer to the user. Call `remember` afterwards, also if the answer was cancelled."""
        async for piece in self._reply_to([self._message(USER, said, new_id("m"))]):
            yield piece

    async def _reply_to(self, heard: list[Message]) -> AsyncGenerator[str, None]:
        self._heard, self._reply_id, self._looked_up = heard, new_id("m"), Recalled()
        own = [
            m for m in heard if m.speaker == USER and self._persona.access == "write" and self._team.hears_first(m.id)
        ]
        self._learner.begin("\n".join(message.text for message in own))
        is_alone = all(message.speaker == USER for message in heard)
        said = "\n\n".join(m.text if is_alone else f"{m.speaker}: {m.text}" for m in heard) or "Go on."
        exchange = self._exchange = Exchange(said, by_the_user=is_alone and bool(heard))
        context = await self._current_context()
        if variables := self._persona.variables:
            context.exchanges[:] = [] if variables.keeps_history else context.exchanges
            self._values = await variables.load(self.session, said)
        context.exchanges.append(exchange)
        await in_background(lambda: self._recall_for(exchange, context))
        tool_messages: list[LLMMessage] = []
        for calls_left in reversed(range(MODEL_CALLS)):
            before = exchange.reply
            async for item in self._ask_model(context, tool_messages, may_call=calls_left > 0):
                if isinstance(item, str):
                    piece = f"\n\n{item}" if before and exchange.reply == before else item
                    exchange.reply += piece
                    yield piece
                else:
                    result = item
            if isinstance(result.content, str) or not calls_left:
                break
            self._team.trace(self.name, describe(Calls(calls=result.content)))
            results = await run_calls(self._tools(), result.content, CancellationToken(), forgiving=True)
            self._team.trace("memory", describe(Results(results=results)))
            tool_messages.append(AssistantMessage(content=result.content, thought=result.thought, source=self.name))
            tool_messages.append(FunctionExecutionResultMessage(content=results))
        if not exchange.reply.strip():
            exchange.reply = NO_ANSWER
            yield NO_ANSWER
        elif result.finish_reason == "length":
            yield " […]"

    def abandon(self) -> None:
        """Drop a message that the model failed on, so that it is neither learned from nor sent again."""
        self._heard = []
        self._learner.abandon()
        if self._context:
            self._context.exchanges[:] = [each for each in self._context.exchanges if each is not self._exchange]

    async def remember(self) -> Outcome:
        """Keep the last exchange, and return what it did to memory."""
        heard, self._heard = self._heard, []
        reply = self.last_reply if heard and self.last_reply != NO_ANSWER else ""
        at = heard[-1].at if heard else self.clock()
        exchange = self._transcript.exchange(heard, Message(self._reply_id, self.session, ASSISTANT, reply, at))
        kept = await self._keep(exchange)
        outcome = await self._learner.finish_turn(exchange, self.clock(), self._earlier_lines()) + kept
        if not self._calls_tools and not outcome.edits and not outcome.known:
            for message in (message for message in exchange if message.speaker == USER):
                self._pad.add_statements(message.text, message.at)
        return outcome

    async def end(self) -> Outcome:
        """End the conversation: learn what was put off and what is lasting on the scratch pad, and drop the rest."""
        learned = Outcome()
        if self._persona.access == "write":
            learned = await self._learner.finish(self._pad, self.clock(), is_kept=self._transcript.keeps)
        self._pad = ScratchPad()
        return learned

    def propose(self, memories: str | Sequence[str], replaces: Sequence[str] = ()) -> Outcome:
        """Write in this role's name, if it may: for a lesson that the program around it draws."""
        if self._persona.access != "write":
            raise InvalidInputError(f"The role {self.name} has `access: {self._persona.access}`, so it cannot write.")
        return propose(self._team.store, self.name, [memories] if isinstance(memories, str) else memories, replaces)

    async def write_to_memory_intent(
        self, memories: Annotated[list[str], "Short facts, corrections or requests to forget, from the newest message"]
    ) -> str:
        """Save, correct or forget facts about the user."""
        return await self._learner.write(memories, self.clock(), self._earlier_lines())

    async def read_from_memory_intent(self, hint: Annotated[str, "What to look for; empty for everything"] = "") -> str:
        """Search facts about the user, and earlier conversations."""
        if self._persona.access == "none":
            return "Nothing is remembered about that."
        framing, asked = self._framing(), hint[: limits.MESSAGE_CHARS]
        found = await in_background(lambda: framing.look_up(asked, self._team.store.facts(), self._memory_budget()))
        self._looked_up = Recalled(self._looked_up.facts + found.facts, self._looked_up.messages + found.messages)
        return framing.block(found) if found else "Nothing is remembered about that."

    def _tools(self) -> list[BaseTool[Any, Any]]:
        """Only these can be run, whatever a model asks for."""

        def propose_to_memory(memories: Memories, replaces: Replaces = []) -> str:  # noqa: B006 (for the schema)
            """Keep a lesson or a result of your own work for later runs."""
            if any(map(self._transcript.gives_away, memories)):
                return "Not saved: that was said off the record."
            return self._learner.propose(memories, replaces)

        def write_to_scratch_pad(notes: Annotated[list[str], "Short notes"]) -> str:
            """Note what matters for the rest of this conversation only."""
            for text in notes:
                self._pad.add(
                    Note(text, "model", "\n".join(m.text for m in self._heard if m.speaker == USER), self.clock())
                )
            return "Noted for this conversation."

        persona = self._persona
        may_keep = not any(is_off_the_record(message.text) for message in self._heard)
        functions: list[Callable[..., Any]] = []
        if self._writes_now():
            functions.append(self.write_to_memory_intent)
        if persona.access != "none":
            functions.append(self.read_from_memory_intent)
        if persona.access == "write" and persona.role and may_keep:
            functions.append(propose_to_memory)
        if persona.variables and may_keep:
            functions += persona.variables.tools(self.session)
        functions += [write_to_scratch_pad, *persona.tools]
        return list(map(as_tool, functions))

    def _writes_now(self) -> bool:
        return self._persona.access == "write" and not self._learner.at_end

    def _message(self, speaker: str, text: str, message_id: str) -> Message:
        checked = limits.checked_text(text, "The message", limits.MESSAGE_CHARS)
        return Message(message_id, self.session, speaker, checked, self.clock())

    def _earlier_lines(self) -> list[Line]:
        return self._context.earlier_lines(_EXCHANGES_FOR_THE_MANAGER) if self._context else []

    async def _keep(self, exchange: list[Message]) -> Outcome:
        shown = [*(self._context.seen().facts if self._context else ()), *(fact.text for fact in self._looked_up.facts)]
        try:
            if exchange and self._persona.variables:
                named = [replace(m, speaker=self.name) if m.id == self._reply_id else m for m in exchange]
                await self._persona.variables.save(self.session, named)
            if any(message.speaker == USER for message in exchange):
                await asyncio.to_thread(self._transcript.keep, exchange, shown, owed_to=self._learner.owed_to)
        except StoreError as error:
            return Outcome(notes=(f"This exchange was not kept. {error}",))
        return Outcome()

    async def _current_context(self) -> Context:
        """It opens with all of memory if that fits, and otherwise with the standing facts."""

        def current() -> Context:
            if self._persona.access == "none":
                return self._context or Context([], [])
            facts, recall, budget = self._team.store.facts(), self._team.recall, self._memory_budget()
            retired = recall.retired()

            def is_current(message: Message) -> bool:
                return retired.verdict(message) == "current" and self._team.store.conversations.has(message)

            if self._context is None:
                opening = facts if all_fit(facts, budget) else within_budget(recall.standing(), budget)
                opening = opening if self._recalls else []
                self._team.trace(self.name, f"read_from_memory_intent: opens with {len(opening)} of {len(facts)} facts")
                return Context(opening, self._transcript.earlier(retired))
            self._pad.keep_only(lambda message: retired.verdict(message) == "current")
            self._context.keep_only(facts, is_current, self.scratch)
            return self._context

        self._context = await in_background(current)
        return self._context

    def _recall_for(self, exchange: Exchange, context: Context) -> None:
        seen = context.seen()
        if self._recalls:
            exchange.recalled, exchange.purpose = self._framing().choose(
                exchange.said, self._team.store.facts(), seen, self._memory_budget()
            )
        exchange.recalled.notes = self._pad.unseen(seen.messages)
        if exchange.recalled.notes and exchange.purpose == "unknown":
            exchange.purpose = "recall"
        if found := [*(f.text for f in exchange.recalled.facts), *(hit.passage for hit in exchange.recalled.messages)]:
            self._team.trace(self.name, f"read_from_memory_intent: {found}")

    async def _ask_model(
        self, context: Context, tool_messages: list[LLMMessage], *, may_call: bool
    ) -> AsyncGenerator[str | CreateResult, None]:
        client = self._client
        for _ in range(_OVERFLOW_RETRIES + 1):
            tools = self._tools() if self._calls_tools else []
            messages = self._messages(context, client.count_tokens(tool_messages, tools=tools)) + tool_messages
            arguments = {"max_tokens": self._reply_tokens(), "hints": self._hints()}
            try:
                async for item in client.create_stream(
                    messages, tools=tools, tool_choice="auto" if may_call else "none", extra_create_args=arguments
                ):
                    yield item
                return
            except ToolsUnsupportedError:
                self._calls_tools = False
                tool_messages.clear()
            except ContextOverflowError:
                continue
        raise ModelError("The message does not fit the model's context. Shorten it, or give the server more room.")

    def _messages(self, context: Context, reserved: int = 0) -> list[LLMMessage]:
        budget = self._client.remaining_tokens([]) - self._reply_tokens() - reserved
        return context.messages(self._framing(), budget)

    def _framing(self) -> Framing:
        kind = Framing if self._calls_tools else SmallModelFraming
        prompts = self._team.prompts
        own = self._persona.instructions(
            prompts, self._values, calls_tools=self._calls_tools, writes=self._writes_now()
        )
        return kind(prompts, self._team.recall, self.clock().date(), own)

    def _hints(self, *, warm_up: bool = False) -> Hints:
        # A role's prompt may hold the user's words, so it is not cached on disk.
        prefix = () if self._persona.role else (SystemMessage(content=self._framing().instructions),)
        return Hints("conversing", prefix, warm_up=warm_up)

    def _reply_tokens(self) -> int:
        return self._client.remaining_tokens([]) // 4

    def _memory_budget(self) -> int:
        return min(2_000, self._client.remaining_tokens([]) // 7)
