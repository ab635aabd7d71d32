"""The ConversingAgent: it talks with the user, and reaches memory only through its two intents."""

import json
import re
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
from ltm.agents.framing import Framing, SmallModelFraming
from ltm.agents.model_use import ContextOverflowError, Hints, ToolsUnsupportedError, in_background
from ltm.agents.proxy import Calls, Results, run_calls
from ltm.agents.team import MemoryTeam, describe
from ltm.memory_store import limits, recall
from ltm.memory_store.errors import LtmError, ModelError
from ltm.memory_store.language.cues import asks_to_keep
from ltm.memory_store.language.voice import is_personal
from ltm.memory_store.language.words import content, is_english
from ltm.memory_store.records import Fact, Outcome, with_offset

MODEL_CALLS = 5
NO_ANSWER = "I could not come up with an answer. Please try again, or put it another way."
_WRITES_A_TURN = 3
_EXCHANGES_FOR_THE_MANAGER = 2
_OVERFLOW_RETRIES = 4


class ConversingAgent(BaseChatAgent):
    def __init__(self, team: MemoryTeam, *, calls_tools: bool) -> None:
        """Without `calls_tools`, code issues the intents that a capable model would."""
        super().__init__("ConversingAgent", "Talks with the user and remembers what they say.")
        self._team, self._calls_tools = team, calls_tools
        self.clock: Callable[[], datetime] = with_offset
        self._tools = [
            FunctionTool(self.write_to_memory_intent, "Save, correct or forget facts about the user."),
            FunctionTool(self.read_from_memory_intent, "Look up what is remembered about the user."),
        ]
        self._context: Context | None = None
        self._said = ""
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
        if not self._writes and self._said and _may_hold_news(self._said):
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
        def look_up() -> list[Fact]:
            facts = self._team.store.facts()
            found = recall.related(facts, hint, self._team.meaning) if hint.strip() else facts[::-1]
            return recall.within_budget(found, self._memory_budget())

        facts = await in_background(look_up)
        return self._framing().block(facts) if facts else "Nothing is remembered about that."

    async def _current_context(self) -> Context:
        facts = await in_background(self._team.store.facts)
        if self._context is None:
            self._context = Context(facts, self._memory_budget())
            self._team.trace(
                self.name, f"read_from_memory_intent: opens with {len(self._context.shown())} of {len(facts)} facts"
            )
        self._context.keep_only(facts)
        return self._context

    def _recall_for(self, exchange: Exchange, context: Context) -> None:
        talked_of = " ".join(earlier.said for earlier in context.exchanges[:-1])
        exchange.recalled, exchange.purpose = self._framing().choose(
            exchange.said, self._team.store.facts(), context.shown(), talked_of, self._memory_budget()
        )
        if exchange.recalled:
            self._team.trace(self.name, f"read_from_memory_intent: {[fact.text for fact in exchange.recalled]}")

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
        return context.messages(self._framing(), self.clock().date(), budget)

    def _framing(self) -> Framing:
        return (Framing if self._calls_tools else SmallModelFraming)(self._team.prompts, self._team.meaning)

    def _hints(self, *, warm_up: bool = False) -> Hints:
        return Hints("conversing", (SystemMessage(content=self._framing().instructions),), warm_up=warm_up)

    def _reply_tokens(self) -> int:
        return self._team.client.remaining_tokens([]) // 4

    def _memory_budget(self) -> int:
        return min(2_000, self._team.client.remaining_tokens([]) // 7)


def _may_hold_news(said: str) -> bool:
    """False only where that is plain, since a needless look costs a model call and a missed one costs a fact."""
    if not is_english(said) or asks_to_keep(said):
        return True
    one_question = re.fullmatch(r"(what|who|where|when|why|how|which)\b[^.,!?\n]*\??", said, re.IGNORECASE)
    return bool(content(said) or re.match(r"y", said, re.IGNORECASE)) and not (one_question and not is_personal(said))
