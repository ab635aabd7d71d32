"""The ConversingAgent: it talks with the user, and reaches memory only through its two intents."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Sequence
from datetime import datetime
from typing import Annotated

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
from autogen_core.tools import FunctionTool

from ltm.agents.context import Context, Exchange
from ltm.agents.framing import Framing, Recalled, SmallModelFraming
from ltm.agents.model_use import ContextOverflowError, Hints, ToolsUnsupportedError, in_background
from ltm.agents.proxy import Calls, Results, run_calls
from ltm.agents.team import MemoryTeam, describe
from ltm.agents.transcript import Transcript
from ltm.memory_store import limits
from ltm.memory_store.budget import all_fit, within_budget
from ltm.memory_store.errors import LtmError, ModelError, StoreError
from ltm.memory_store.language.cues import may_hold_news
from ltm.memory_store.records import Fact, Message, Outcome, with_offset

MODEL_CALLS = 5
NO_ANSWER = "I could not come up with an answer. Please try again, or put it another way."
_WRITES_A_TURN = 3
_EXCHANGES_FOR_THE_MANAGER = 2
_OVERFLOW_RETRIES = 4


class ConversingAgent(BaseChatAgent):
    def __init__(self, team: MemoryTeam, transcript: Transcript, *, calls_tools: bool) -> None:
        """Without `calls_tools`, code issues the intents that a capable model would."""
        super().__init__("ConversingAgent", "Talks with the user and remembers what they say.")
        self._team, self._transcript, self._calls_tools = team, transcript, calls_tools
        self.clock: Callable[[], datetime] = with_offset
        self._tools = [
            FunctionTool(self.write_to_memory_intent, "Save, correct or forget facts about the user."),
            FunctionTool(self.read_from_memory_intent, "Search facts about the user, and earlier conversations."),
        ]
        self._context: Context | None = None
        self._said, self._said_at = "", self.clock()
        self._looked_up = Recalled()
        self._writes = 0
        self._outcome = Outcome()
        self._failure: LtmError | None = None

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage,)

    async def on_messages(self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken) -> Response:
        items = [item async for item in self.on_messages_stream(messages, cancellation_token)]
        return next(item for item in items if isinstance(item, Response))

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[BaseAgentEvent | BaseChatMessage | Response, None]:
        async for piece in self.reply("\n".join(message.to_model_text() for message in messages)):
            yield ModelClientStreamingChunkEvent(source=self.name, content=piece)
        await self.remember()
        yield Response(chat_message=TextMessage(source=self.name, content=self.last_reply))

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        self._context = None
        self._transcript.start_anew()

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
        return self._context.exchanges[-1].reply if self._context and self._context.exchanges else ""

    async def warm_up(self) -> None:
        """Have the model read the opening while the user is still typing."""
        context = await self._current_context()
        context.exchanges.append(waiting := Exchange("Hi"))
        try:
            messages = self._messages(context)
        finally:
            context.exchanges.remove(waiting)
        await self._team.client.create(
            messages, extra_create_args={"max_tokens": 1, "hints": self._hints(warm_up=True)}
        )

    async def reply(self, said: str) -> AsyncGenerator[str, None]:
        """Stream the answer. Call `remember` afterwards, also if the answer was cancelled."""
        said = limits.checked_text(said, "The message", limits.MESSAGE_CHARS)
        self._said, self._writes, self._outcome, self._failure = said, 0, Outcome(), None
        self._said_at, self._looked_up = self.clock(), Recalled()
        context = await self._current_context()
        exchange = Exchange(said)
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
            results = await run_calls(self._tools, result.content, CancellationToken())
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
        self._said = ""
        if self._context and self._context.exchanges:
            self._context.exchanges.pop()

    async def remember(self) -> Outcome:
        """What the last message did to memory. The manager hears of it even if the model never called the intent."""
        if self._said:
            await self._keep_exchange()
        if not self._writes and self._said and may_hold_news(self._said):
            self._team.trace(self.name, "write_to_memory_intent, with the user's message")
            await self.write_to_memory_intent([])
        outcome, failure = self._outcome, self._failure
        self._said, self._outcome, self._failure = "", Outcome(), None
        if failure and not outcome.edits:
            raise failure
        return outcome + Outcome(notes=(str(failure),) if failure else ())

    async def write_to_memory_intent(
        self, memories: Annotated[list[str], "Short facts, corrections or requests to forget, from the newest message"]
    ) -> str:
        if self._team.store.folder.read_only:
            return "Not saved: this chat is incognito."
        if self._failure or self._writes >= _WRITES_A_TURN:
            return "Not saved: no further writes in this turn."
        earlier = self._context.earlier_lines(_EXCHANGES_FOR_THE_MANAGER) if self._context else []
        try:
            removed = sum(bool(edit.before) for edit in self._outcome.edits) + len(self._outcome.held)
            outcome = await self._team.learn(self._said, self.clock(), earlier, memories, removed)
        except LtmError as error:
            self._failure = error
            return f"Failed, so tell the user that it was not saved: {error}"
        self._writes += 1
        self._outcome += outcome
        changes = [{"before": edit.before, "after": edit.after} for edit in outcome.edits]
        status = "waiting for the user's yes" if outcome.held else outcome.status
        return json.dumps({"status": status, "changes": changes, "notes": outcome.notes}, ensure_ascii=False)

    async def read_from_memory_intent(self, hint: Annotated[str, "What to look for; empty for everything"] = "") -> str:
        def look_up() -> Recalled:
            if hint.strip():
                return self._framing().look_up(hint[: limits.MESSAGE_CHARS], self._memory_budget())
            facts = {fact.id: fact for fact in self._team.recall.standing() + self._team.store.facts()[::-1]}
            return Recalled(within_budget(facts.values(), self._memory_budget()))

        found = await in_background(look_up)
        self._looked_up = Recalled(self._looked_up.facts + found.facts, self._looked_up.messages + found.messages)
        return self._framing().block(found) if found else "Nothing is remembered about that."

    async def _keep_exchange(self) -> None:
        shown = [*(self._context.seen().facts if self._context else ()), *(fact.text for fact in self._looked_up.facts)]
        reply = self.last_reply if self._context and self._context.exchanges and self.last_reply != NO_ANSWER else ""
        try:
            await asyncio.to_thread(self._transcript.keep, self._said, reply, self._said_at, shown)
        except StoreError as error:
            self._outcome += Outcome(notes=(f"This exchange was not kept. {error}",))

    async def _current_context(self) -> Context:
        """It opens with all of memory if that fits, and otherwise with the standing facts."""

        def current() -> Context:
            facts, recall, budget = self._team.store.facts(), self._team.recall, self._memory_budget()
            retired = recall.retired()

            def is_current(message: Message) -> bool:
                return retired.verdict(message) == "current" and self._team.store.conversations.has(message)

            if self._context is None:
                opening: list[Fact] = facts if all_fit(facts, budget) else within_budget(recall.standing(), budget)
                self._team.trace(self.name, f"read_from_memory_intent: opens with {len(opening)} of {len(facts)} facts")
                return Context(opening, self._transcript.earlier(retired))
            self._context.keep_only(facts, is_current)
            return self._context

        self._context = await in_background(current)
        return self._context

    def _recall_for(self, exchange: Exchange, context: Context) -> None:
        exchange.recalled, exchange.purpose = self._framing().choose(
            exchange.said, self._team.store.facts(), context.seen(), self._memory_budget()
        )
        if found := [*(f.text for f in exchange.recalled.facts), *(hit.passage for hit in exchange.recalled.messages)]:
            self._team.trace(self.name, f"read_from_memory_intent: {found}")

    async def _ask_model(
        self, context: Context, tool_messages: list[LLMMessage], *, may_call: bool
    ) -> AsyncGenerator[str | CreateResult, None]:
        client = self._team.client
        for _ in range(_OVERFLOW_RETRIES + 1):
            tools = self._tools if self._calls_tools else []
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
        budget = self._team.client.remaining_tokens([]) - self._reply_tokens() - reserved
        return context.messages(self._framing(), budget)

    def _framing(self) -> Framing:
        kind = Framing if self._calls_tools else SmallModelFraming
        return kind(self._team.prompts, self._team.recall, self.clock().date())

    def _hints(self, *, warm_up: bool = False) -> Hints:
        return Hints("conversing", (SystemMessage(content=self._framing().instructions),), warm_up=warm_up)

    def _reply_tokens(self) -> int:
        return self._team.client.remaining_tokens([]) // 4

    def _memory_budget(self) -> int:
        return min(2_000, self._team.client.remaining_tokens([]) // 7)
