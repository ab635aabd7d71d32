"""The ConversingAgent: it talks with the user. Its model reaches memory through the tools in `_tools`."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import (
    BaseAgentEvent,
    BaseChatMessage,
    HandoffMessage,
    ModelClientStreamingChunkEvent,
    TextMessage,
)
from autogen_core import CancellationToken
from autogen_core.models import (
    AssistantMessage,
    CreateResult,
    FunctionExecutionResultMessage,
    LLMMessage,
)
from autogen_core.tools import BaseTool

from ltm.agents.chat.handoffs import Handoffs, spoken
from ltm.agents.chat.learner import Learner
from ltm.agents.chat.persona import Persona, is_the_user
from ltm.agents.chat.prompt import PromptBuilder
from ltm.agents.chat.proposals import proposal_tools, writable_space
from ltm.agents.chat.recalled import Recalled
from ltm.agents.chat.scratch_pad import Note, ScratchPad
from ltm.agents.chat.transcript import Transcript, own_texts
from ltm.agents.chat.window import Exchange
from ltm.agents.dependencies import Dependencies
from ltm.agents.proxy import as_tool, describe_calls, describe_results, run_calls
from ltm.concurrency import in_background, unless_cancelled
from ltm.memory_store import limits
from ltm.memory_store.errors import (
    ContextOverflowError,
    InvalidInputError,
    ModelError,
    StoreError,
    ToolsUnsupportedError,
)
from ltm.memory_store.guard.outside import propose
from ltm.memory_store.language import off_the_record
from ltm.memory_store.messages.conversations import checked_name, new_id
from ltm.memory_store.records import ASSISTANT, USER, Line, Message, Outcome, with_offset
from ltm.memory_store.store import Store

MODEL_CALLS = 5
NO_ANSWER = "I could not come up with an answer. Please try again, or put it another way."
_EXCHANGES_FOR_THE_MANAGER = 2
_OVERFLOW_RETRIES = 4


class ConversingAgent(BaseChatAgent):
    def __init__(
        self,
        deps: Dependencies,
        persona: Persona,
        transcript: Transcript,
        notify: Callable[[str], None],
        *,
        learns_at_end: bool,
    ) -> None:
        super().__init__(persona.role or "ConversingAgent", persona.description)
        self._deps, self._persona, self._transcript, self._notify = deps, persona, transcript, notify
        self._learner = Learner(deps, persona.role, at_end=learns_at_end, is_kept=transcript.keeps)
        self._turn = self._learner.begin([])
        self._writes_now = persona.access == "write" and not learns_at_end
        self.clock: Callable[[], datetime] = with_offset
        self._prompt = self._new_prompt()
        self._heard: list[Message] = []
        self._exchange: Exchange | None = None
        self._reply_id = self._refusal_of_tools = ""

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage, HandoffMessage) if self._persona.handoffs else (TextMessage,)

    async def on_messages(self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken) -> Response:
        items = [item async for item in self.on_messages_stream(messages, cancellation_token)]
        return next(item for item in items if isinstance(item, Response))

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[BaseAgentEvent | BaseChatMessage | Response, None]:
        heard = [
            self._message(USER if is_the_user(m.source) else m.source, m.to_model_text(), m.id)
            for m in spoken(messages)
        ]
        handoffs = Handoffs(self._persona.handoffs, messages)
        pieces = self._reply_to(heard, handoffs)
        while (piece := await unless_cancelled(anext(pieces, None), cancellation_token)) is not None:
            yield ModelClientStreamingChunkEvent(source=self.name, content=piece, full_message_id=self._reply_id)
        reply = handoffs.message(self.name, self.last_reply, self._reply_id)
        for note in (await unless_cancelled(self.remember(), cancellation_token)).notes:
            if note in (off_the_record.NOTE, off_the_record.TAKEN_BACK):
                self._notify(note)
        yield Response(chat_message=reply)

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        await self._switch_to(new_id("c"))

    async def save_state(self) -> Mapping[str, Any]:
        """It names the conversation and holds none of it, so that what is erased cannot come back from a state."""
        return {**await super().save_state(), "session": self.session}

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._switch_to(checked_name(state.get("session"), "The state's `session`"))

    async def close(self) -> None:
        await self.end()

    @property
    def scratch(self) -> list[str]:
        """The notes on this conversation's scratch pad."""
        return [note.text for note in self._prompt.pad.notes]

    @property
    def memories(self) -> Mapping[str, Any]:
        """What a role's `memory` names, by `memory_key`."""
        return self._persona.variables.of(self.session) if self._persona.variables else {}

    def note(self, text: str) -> None:
        """Put the user's own note on the scratch pad."""
        self._prompt.pad.add(Note(text, "user", text, self.clock()))

    @property
    def session(self) -> str:
        """The id under which this conversation is kept."""
        return self._transcript.session

    def recalled(self) -> dict[str, Recalled]:
        """What the model had from memory for its last reply, by how it came there."""
        return self._prompt.recalled()

    @property
    def last_reply(self) -> str:
        return self._exchange.reply if self._exchange else ""

    async def warm_up(self) -> None:
        """Have the model read the opening while the user is still typing."""
        prompt = self._prompt
        await self._offer_tools()
        await in_background(prompt.refresh)
        prompt.window.exchanges.append(waiting := Exchange("Hi"))
        try:
            messages = prompt.messages()
        finally:
            prompt.window.exchanges.remove(waiting)
        arguments = {"max_tokens": 1, "hints": prompt.hints(warm_up=True)}
        reading = self._persona.client.create(messages, extra_create_args=arguments)
        await asyncio.gather(reading, in_background(self._deps.recall.load_model))

    async def reply(self, said: str) -> AsyncGenerator[str, None]:
        """Stream the answer to the user. Call `remember` afterwards, also if the answer was cancelled."""
        async for piece in self._reply_to([self._message(USER, said, new_id("m"))], Handoffs({})):
            yield piece

    def hear(self, said: str) -> None:
        """Take a message that gets no answer. Call `remember` afterwards."""
        self._prompt.window.exchanges.append(self._begin([self._message(USER, said, new_id("m"))]))

    async def _switch_to(self, session: str) -> None:
        await self.end()
        self._transcript.session = session
        self._prompt = self._new_prompt()

    def _begin(self, heard: list[Message]) -> Exchange:
        prompt = self._prompt
        self._heard, self._reply_id, prompt.looked_up = heard, new_id("m"), Recalled()
        prompt.said_here.update([self._reply_id, *(message.id for message in heard)])
        own = [
            m
            for m in heard
            if m.speaker == USER and self._persona.access == "write" and self._deps.is_first_to_hear(m.id)
        ]
        self._turn = self._learner.begin(own)
        is_alone = all(message.speaker == USER for message in heard)
        said = "\n\n".join(m.text if is_alone else f"{m.speaker}: {m.text}" for m in heard) or "Go on."
        self._exchange = Exchange(said, by_the_user=is_alone and bool(heard))
        return self._exchange

    async def _reply_to(self, heard: list[Message], handoffs: Handoffs) -> AsyncGenerator[str, None]:
        prompt, exchange = self._prompt, self._begin(heard)
        await self._offer_tools()  # a server that refused them last time may take them now
        if not prompt.calls_tools and (asked := [message for message in heard if message.speaker == USER]):
            recall, purpose, today = self._deps.recall, self._persona.description, self.clock().date()
            await in_background(lambda: handoffs.route(recall, asked[-1].text, purpose, today))
        await in_background(prompt.refresh)
        if handoffs.chosen:
            prompt.window.exchanges.append(exchange)
            return
        if variables := self._persona.variables:
            if variables.keeps_history:
                prompt.window.exchanges.clear()
            prompt.values = await variables.load(self.session, exchange.said)
            prompt.facts_in_values = variables.facts_shown()
        prompt.window.exchanges.append(exchange)
        await in_background(lambda: prompt.recall_for(exchange))
        tool_messages: list[LLMMessage] = []
        for calls_left in reversed(range(MODEL_CALLS)):
            before = exchange.reply
            async for item in self._ask_model(tool_messages, handoffs, may_call=calls_left > 0):
                if isinstance(item, str):
                    piece = f"\n\n{item}" if before and exchange.reply == before else item
                    exchange.reply += piece
                    yield piece
                else:
                    result = item
            if isinstance(result.content, str) or not calls_left:
                break
            self._deps.trace(self.name, describe_calls(result.content))
            results = await run_calls(self._tools(handoffs), result.content, CancellationToken(), forgiving=True)
            self._deps.trace("memory", describe_results(results))
            if handoffs.chosen and (exchange.reply.strip() or not is_the_user(handoffs.chosen)):
                return
            tool_messages.append(AssistantMessage(content=result.content, thought=result.thought, source=self.name))
            tool_messages.append(FunctionExecutionResultMessage(content=list(results)))
        if not exchange.reply.strip():
            exchange.reply = NO_ANSWER
            yield NO_ANSWER
        elif result.finish_reason == "length":
            yield " […]"

    def abandon(self) -> None:
        """Drop a message that the model failed on, so that it is neither learned from nor sent again."""
        self._heard = []
        self._turn.user_messages = []
        window = self._prompt.window
        window.exchanges = [each for each in window.exchanges if each is not self._exchange]

    async def remember(self) -> Outcome:
        """Keep the last exchange, and return what it did to memory. The next reply need not wait for it."""
        heard, self._heard = self._heard, []
        turn, self._turn, earlier = self._turn, self._learner.begin([]), self._earlier_lines()
        reply = self.last_reply if heard and self.last_reply != NO_ANSWER else ""
        at = heard[-1].at if heard else self.clock()
        exchange = self._transcript.exchange(heard, Message(self._reply_id, self.session, ASSISTANT, reply, at))
        if any(message.speaker == USER and off_the_record.points_back(message.text) for message in heard):
            for said in [line.text for line in earlier if line.speaker == USER][-1:]:
                self._transcript.off_the_record.withhold(said)
                pad = self._prompt.pad  # or the end of the conversation would learn from its notes
                pad.notes = [note for note in pad.notes if note.said != said]
        async with self._learner.at_work(exchange):
            kept = await self._keep(exchange, earlier, self._learner.pending_for(turn))
            kept += Outcome(notes=(off_the_record.NOTE,) if heard and not exchange else ())
            outcome = await self._learner.finish_turn(turn, exchange, earlier) + kept
        if not self._prompt.calls_tools and not outcome.edits and not outcome.known:
            for message in (message for message in exchange if message.speaker == USER):
                self._prompt.pad.add_statements(message.text, message.at, earlier)
        return outcome

    async def end(self) -> Outcome:
        """End the conversation: learn what was put off and what is lasting on the scratch pad, and drop the rest."""
        learned = Outcome()
        if self._persona.access == "write":
            learned = await self._learner.finish(self._prompt.pad, self.clock())
        self._prompt.pad = ScratchPad()
        return learned

    def propose(
        self, memories: str | Sequence[str], replaces: Sequence[str] = (), *, space: str | None = None
    ) -> Outcome:
        """Write in this role's name, if it may: for a lesson that the program around it draws."""
        if space is not None:
            return propose(writable_space(self._persona, space), self.name, memories, replaces)
        if self._persona.access != "write":
            raise InvalidInputError(f"The role {self.name} has `access: {self._persona.access}`, so it cannot write.")
        return propose(self._deps.store, self.name, memories, replaces)

    async def write_to_memory_intent(
        self, memories: Annotated[list[str], "Short facts, corrections or requests to forget, from the newest message"]
    ) -> str:
        """Save, correct or forget facts about the user."""
        return await self._turn.send_to_manager(memories, self._earlier_lines())

    async def read_from_memory_intent(self, hint: Annotated[str, "What to look for; empty for everything"] = "") -> str:
        """Search facts about the user, and earlier conversations."""
        return await in_background(lambda: self._prompt.look_up(hint))

    def _tools(self, handoffs: Handoffs) -> list[BaseTool[Any, Any]]:
        """Only these can be run, whatever a model asks for."""

        def write(memories: Sequence[str], replaces: Sequence[str], store: Store) -> str:
            if any(map(self._transcript.off_the_record.gives_away, memories)):
                return "Not saved: that was said off the record."
            return self._turn.propose(memories, replaces, store)

        def write_to_scratch_pad(notes: Annotated[list[str], "Short notes"]) -> str:
            """Note what matters for the rest of this conversation only."""
            said = "\n".join(message.text for message in self._heard if message.speaker == USER)
            for text in notes:
                self._prompt.pad.add(Note(text, "model", said, self.clock()))
            return "Noted for this conversation."

        persona = self._persona
        may_keep = not any(off_the_record.is_off_the_record(message.text) for message in self._heard)
        functions: list[Callable[..., Any]] = []
        if self._writes_now:
            functions.append(self.write_to_memory_intent)
        if persona.access != "none":
            functions.append(self.read_from_memory_intent)
        if may_keep:
            functions += proposal_tools(self._deps, persona, write)
        if persona.variables and may_keep:
            functions += persona.variables.tools(self.session)
        functions += [write_to_scratch_pad, *persona.tools]
        return [*map(as_tool, functions), *handoffs.tools()]

    async def _offer_tools(self) -> None:
        self._prompt.calls_tools = self._persona.calls_tools and await self._persona.client.offer_tools()

    def _new_prompt(self) -> PromptBuilder:
        return PromptBuilder(self._deps, self._persona, self._transcript, lambda: self.clock(), writes=self._writes_now)

    def _message(self, speaker: str, text: str, message_id: str) -> Message:
        checked = limits.checked_text(text, "The message", limits.MESSAGE_CHARS)
        return Message(message_id, self.session, speaker, checked, self.clock())

    def _earlier_lines(self) -> list[Line]:
        return self._prompt.window.earlier_lines(_EXCHANGES_FOR_THE_MANAGER)

    async def _keep(self, exchange: list[Message], earlier: list[Line], pending_for: str | None) -> Outcome:
        shown, reply_id = self._prompt.facts_shown(), self._reply_id
        notes: list[str] = []
        try:
            if exchange and self._persona.variables:
                await asyncio.to_thread(self._deps.store.conversations.require_not_erased, own_texts(shown))
                named = [replace(m, speaker=self.name) if m.id == reply_id else m for m in exchange]
                await self._persona.variables.save(self.session, named)
            if any(message.speaker == USER for message in exchange):
                await asyncio.to_thread(
                    self._transcript.keep, exchange, shown, earlier, pending_for=pending_for, notify=notes.append
                )
        except StoreError as error:
            return Outcome(notes=(f"This exchange was not kept. {error}",))
        return Outcome(notes=tuple(notes))

    async def _ask_model(
        self, tool_messages: list[LLMMessage], handoffs: Handoffs, *, may_call: bool
    ) -> AsyncGenerator[str | CreateResult, None]:
        client, prompt = self._persona.client, self._prompt
        for _ in range(_OVERFLOW_RETRIES + 1):
            tools = self._tools(handoffs) if self._prompt.calls_tools else []
            messages = prompt.messages(client.count_tokens(tool_messages, tools=tools)) + tool_messages
            arguments = {"max_tokens": prompt.reply_tokens(), "hints": prompt.hints()}
            try:
                async for item in client.create_stream(
                    messages, tools=tools, tool_choice="auto" if may_call else "none", extra_create_args=arguments
                ):
                    yield item
                return
            except ToolsUnsupportedError as error:
                if str(error) != self._refusal_of_tools:
                    self._notify(f"The assistant answers without tools. {error}")
                self._refusal_of_tools = str(error)
                self._prompt.calls_tools = False
                tool_messages.clear()
            except ContextOverflowError:
                continue
        raise ModelError("The message does not fit the model's context. Shorten it, or give the server more room.")
