"""Takes one turn's news through the manager and the proxy, within fixed bounds."""

from collections import deque
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from autogen_agentchat.messages import BaseChatMessage, StopMessage, TextMessage
from autogen_core import CancellationToken
from autogen_core.models import ChatCompletionClient
from autogen_core.tools import FunctionTool

from ltm.agents.manager import GaveUpError, MemoryManagerAgent, Strategy
from ltm.agents.memory_tools import MemoryTools
from ltm.agents.model_use import ContextOverflowError, ToolsUnsupportedError
from ltm.agents.proxy import Calls, FunctionCallingUserProxy, Results
from ltm.agents.rewrite import MODEL_CALLS, NoToolCallError, rewrite
from ltm.agents.steps import Steps
from ltm.memory_store.errors import ModelError
from ltm.memory_store.language import off_the_record, secrets
from ltm.memory_store.language.cues import asks_to_keep
from ltm.memory_store.language.secrets import MASK, Masker, mask_secrets
from ltm.memory_store.language.voice import own_sentences
from ltm.memory_store.meaning import Meaning
from ltm.memory_store.recall import Recall
from ltm.memory_store.records import MessageKey, Outcome
from ltm.memory_store.store import Store
from ltm.memory_store.turn import Age, Line, Turn
from ltm.prompts import Prompts

_UNSAVED_NOTE = "Not saved: no fact was found in that. add stores one exactly as you type it."
_REWRITE_TOKENS = 1_200
_STEPS_TOKENS = 2_000
_TURNS_WITHOUT_TOOLS = 2
_SAME_CONVERSATION = timedelta(minutes=10)

Trace = Callable[[str, str], None]
"""Is given a speaker and what it said."""


@dataclass
class MemoryTeam:
    client: ChatCompletionClient
    store: Store
    recall: Recall
    meaning: Meaning
    prompts: Prompts
    strategy: str
    trace: Trace
    _turns_without_tools: int = 0
    _heard: deque[str] = field(default_factory=lambda: deque(maxlen=1_000))

    def hears_first(self, message_id: str) -> bool:
        """Every agent of a team gets the user's message, and one of them is enough to learn from it."""
        is_new = message_id not in self._heard
        self._heard.append(message_id)
        return is_new

    def just_said(self, at: datetime) -> list[Line]:
        """For a message that comes without its conversation: "Sorry, it's Braga" needs the one before it."""
        return [
            Line("user", change.said)
            for change in self.store.changes(1)
            if change.said
            and timedelta() <= at - change.at <= _SAME_CONVERSATION
            and all(edit.after for edit in change.edits)
        ]

    async def learn(
        self,
        said: str,
        at: datetime,
        earlier: Sequence[Line] = (),
        notes: Sequence[str] = (),
        removed_before: int = 0,
        *,
        age: Age = "new",
        by: str | None = None,
        wants: Callable[[str], bool] | None = None,
        sources: Sequence[MessageKey] = (),
    ) -> Outcome:
        self.store.storage.require_writable()
        if off_the_record.is_off_the_record(said):
            return Outcome(notes=(off_the_record.NOTE,))
        masker, private = Masker(), off_the_record.OffTheRecord()
        safe = (line._replace(text=masker.mask(line.text, is_reply=line.speaker != "user")) for line in earlier)
        lines = tuple(line for line in safe if private.admits(*line))
        masked = masker.mask_unless_asked(said)
        turn = Turn(masked, at, lines, age, by, wants, tuple(sources))
        was_asked = wants is None and any(map(asks_to_keep, own_sentences(masked)))
        reasons: list[str] = []
        client = copy(self.client)
        # Notes may hold the secret in a form that no pattern knows.
        outcome = await self._by_rewrite(client, turn, notes if masked == said else [], removed_before, reasons)
        if outcome is None or (was_asked and outcome == Outcome()):
            outcome = await self._by_steps(client, turn, removed_before, reasons)
        if masked.count(MASK) > said.count(MASK):
            return outcome + Outcome(notes=(secrets.NOTE,))
        return outcome + Outcome(notes=(_UNSAVED_NOTE,) if was_asked and outcome == Outcome() else ())

    async def _by_rewrite(
        self, client: ChatCompletionClient, turn: Turn, notes: Sequence[str], removed_before: int, reasons: list[str]
    ) -> Outcome | None:
        """None if it is left to `steps`; if that is because it failed, `reasons` gains why."""
        if self.strategy != "rewrite" or self._turns_without_tools >= _TURNS_WITHOUT_TOOLS:
            return None
        budget = min(_REWRITE_TOKENS, client.remaining_tokens([]) // 6)
        tools = MemoryTools(self.store, self.recall, self.meaning, turn, budget, removed_before)
        strategy = rewrite(client, self.prompts, tools.tools, turn, [mask_secrets(note) for note in notes])
        try:
            await self.exchange(strategy, tools.tools, turn.said)
        except (GaveUpError, ModelError) as error:
            if tools.outcome.edits or tools.outcome.held:
                return tools.outcome + Outcome(notes=tuple(tools.refusals or [f"The manager stopped early: {error}"]))
            if not isinstance(error, GaveUpError | ToolsUnsupportedError | ContextOverflowError):
                raise
            self._turns_without_tools += isinstance(error, NoToolCallError | ToolsUnsupportedError)
            reasons.append(str(error).rstrip("."))
            self.trace("MemoryManagerAgent", f"The model could not rewrite memory ({error}); going on in steps.")
            return None
        self._turns_without_tools = 0
        return tools.outcome + await tools.repeated()

    async def _by_steps(
        self, client: ChatCompletionClient, turn: Turn, removed_before: int, reasons: list[str]
    ) -> Outcome:
        tools = MemoryTools(self.store, self.recall, self.meaning, turn, _STEPS_TOKENS, removed_before)
        steps = Steps(client, self.prompts, self.meaning, turn, partial(self.trace, "MemoryManagerAgent"))
        try:
            await self.exchange(steps.run(), tools.tools, turn.said)
        except GaveUpError as error:
            why = "; then ".join([*reasons, str(error)])
            raise ModelError(
                f"The model gave no usable answer: {why}. Nothing was saved; try another --model."
            ) from None
        return tools.outcome + Outcome(known=tuple(steps.known), notes=(*steps.remarks, *tools.refusals))

    async def exchange(self, strategy: Strategy, tools: Sequence[FunctionTool], task: str) -> None:
        manager, proxy, token = MemoryManagerAgent(strategy), FunctionCallingUserProxy(tools), CancellationToken()
        message: BaseChatMessage = TextMessage(source=proxy.name, content=task)
        try:
            for agent in (manager, proxy) * (MODEL_CALLS + 1):
                self.trace(message.source, describe(getattr(message, "content", "")))
                message = (await agent.on_messages([message], token)).chat_message
                if isinstance(message, StopMessage):
                    return
        finally:
            await manager.on_reset(token)
        raise GaveUpError("the exchange reached its bound")


def describe(content: object) -> str:
    if isinstance(content, Calls):
        return "\n".join(f"{call.name}({call.arguments.removeprefix('{').removesuffix('}')})" for call in content.calls)
    if isinstance(content, Results):
        return "\n".join(result.content.strip() for result in content.results)
    return str(content)
