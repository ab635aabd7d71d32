"""This memory in someone else's agent: AutoGen's `AssistantAgent`, or a classic `ConversableAgent`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import date
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_core import CancellationToken, Component
from autogen_core.memory import Memory, MemoryContent, MemoryMimeType, MemoryQueryResult, UpdateContextResult
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import AssistantMessage, LLMMessage, UserMessage
from pydantic import BaseModel

from ltm import telemetry
from ltm.agents.chat.persona import is_the_user, unknown_speaker
from ltm.agents.learning.messages import learn, unsaved_message
from ltm.concurrency import run_sync
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, LtmError
from ltm.memory_store.guard.outside import propose
from ltm.memory_store.language.off_the_record import OffTheRecord
from ltm.memory_store.records import Context, Line, Proposal, notices, with_offset
from ltm.models.chat.replies import text_of
from ltm.settings.portable import portable, with_own_keys
from ltm.wiring import Wiring

_END_OF_RECALL = "\u2063\n\n"  # invisible, and typed by no one
_LINES_OF_CONTEXT = 4
_HOOK = "process_all_messages_before_reply"
Said = tuple[str, str]
"""A speaker and their text."""


class AutoGenMemoryConfig(BaseModel):
    """Where the memory is, and nothing that it holds."""

    settings: dict[str, Any] = {}
    space: str | None = None
    name: str = "agent"
    learn: bool = False
    speaker: str | None = None


class AutoGenMemory(Memory, Component[AutoGenMemoryConfig]):
    """What is recalled opens the newest message, as the model gets it. The agent's own history never holds it.

    A second system message is refused by many servers, and one more each turn would pile up.
    """

    component_config_schema = AutoGenMemoryConfig
    component_description = "Long-term memory of the user, kept by ltm."

    def __init__(self, wiring: Wiring, context: Callable[..., Context], name: str, *, learns: bool) -> None:
        """`context` is `Memory.context`."""
        self._wiring, self._deps, self._notify = wiring, wiring.deps, wiring.notify
        self._context, self._name, self.learns = context, name, learns
        self.speaker: str | None = None
        self._last_heard: list[Said] = []
        self._release: Callable[[], None] = lambda: None

    def is_the_user(self, speaker: str) -> bool:
        return is_the_user(speaker, self.speaker)

    def _to_config(self) -> AutoGenMemoryConfig:
        settings, space = portable(self._wiring.settings), self._deps.store.storage.owner.space
        if space:
            settings["spaces"] = {space: "read" if self._deps.store.storage.read_only else "write"}
        stated = {name: value for name, value in settings.items() if value is not None}
        return AutoGenMemoryConfig(
            settings=stated, space=space, name=self._name, learn=self.learns, speaker=self.speaker
        )

    @classmethod
    def _from_config(cls, config: AutoGenMemoryConfig) -> "AutoGenMemory":
        from ltm.memory import Memory

        memory = Memory(**with_own_keys(config.settings))
        loaded = (memory.space(config.space) if config.space else memory).autogen_memory(
            learn=config.learn, name=config.name
        )
        loaded.speaker, loaded._release = config.speaker, memory.close
        return loaded

    async def update_context(self, model_context: ChatCompletionContext) -> UpdateContextResult:
        # The state holds every message, also where the context shows the model only some.
        spoken = [
            (message["source"] if message["type"] == UserMessage.__name__ else "assistant", text_of(message["content"]))
            for message in (await model_context.save_state())["messages"]
            if message["type"] in (UserMessage.__name__, AssistantMessage.__name__) and text_of(message["content"])
        ]
        await self.learn(spoken)
        context = await asyncio.to_thread(self.recall, spoken)
        _WithRecall.of(model_context).blocks[self] = context.text
        # Only ids, since a team keeps these results in its state.
        ids = [*(f"fact {fact.id}" for fact in context.facts), *(f"message {hit.id}" for hit in context.messages)]
        return UpdateContextResult(memories=MemoryQueryResult(results=list(map(_content, ids))))

    async def query(
        self, query: str | MemoryContent, cancellation_token: CancellationToken | None = None, **kwargs: Any
    ) -> MemoryQueryResult:
        text = text_of(query if isinstance(query, str) else query.content)[: limits.MESSAGE_CHARS]
        count = limits.checked_number(kwargs.get("k", 10), "`k`", 1, limits.HITS)
        with telemetry.span("ltm.search") as counts:
            hits = await asyncio.to_thread(self._deps.recall.facts, text, count, date.today()) if text.strip() else []
            counts["ltm.facts"] = len(hits)
        return MemoryQueryResult(
            results=[_content(hit.text, id=hit.id, score=hit.score, space=hit.space) for hit in hits]
        )

    async def add(self, content: MemoryContent, cancellation_token: CancellationToken | None = None) -> None:
        if not isinstance(content.content, str):
            raise InvalidInputError(f"A fact must be text, not {type(content.content).__name__}.")
        outcome = await asyncio.to_thread(propose, self._deps.store, self._name, [content.content], [])
        for note in outcome.notes:
            self._notify(note)

    async def clear(self) -> None:
        """Forget every fact, as one change that can be undone."""
        store = self._deps.store
        await asyncio.to_thread(store.apply, [Proposal(fact.text) for fact in store.facts()], "role", by=self._name)

    async def close(self) -> None:
        """Closes the `Memory` only if it was loaded from a dump. Any other belongs to whoever opened it."""
        await asyncio.to_thread(self._release)

    def recall(self, spoken: Sequence[Said]) -> Context:
        heard = [text for speaker, text in spoken if speaker != "assistant"][-1:]
        asked = [text for speaker, text in spoken if self.is_the_user(speaker)][-1:]
        try:
            return self._context(limits.fitted("\n".join(dict.fromkeys(asked + heard))), seen=[t for _, t in spoken])
        except LtmError as error:
            self._notify(f"Nothing was recalled: {error}")
            return Context("", (), (), 0)

    async def learn(self, spoken: Sequence[Said]) -> None:
        """From what the user has said since the agent last spoke. A failure is a notice: the reply matters more."""
        start = next((n + 1 for n in reversed(range(len(spoken))) if spoken[n][0] == "assistant"), 0)
        if not self.learns or list(spoken) == self._last_heard:  # a classic agent is asked again after each tool call
            return
        if spoken and not self._last_heard and not any(self.is_the_user(speaker) for speaker, _ in spoken):
            self._notify(unknown_speaker(spoken[0][0]))
        self._last_heard = list(spoken)
        lines = [Line("user" if self.is_the_user(speaker) else "assistant", text) for speaker, text in spoken]
        private = OffTheRecord()
        admitted = [private.admits(*line) for line in lines]
        for place, (speaker, text) in enumerate(lines[start:], start):
            if speaker == "user":
                first = max(place - _LINES_OF_CONTEXT, 0)
                earlier = lines[first if admitted[first] else max(first - 1, 0) : place]  # a reply with its message
                try:
                    said = limits.checked_text(text, "The message", limits.MESSAGE_CHARS)
                    outcome = await learn(self._deps, unsaved_message(said, with_offset()), earlier, by=self._name)
                except LtmError as error:
                    self._notify(f"Not saved: {error}")
                    continue
                for notice in notices(outcome):
                    self._notify(notice)


class _WithRecall:
    """Stands in for a context's `get_messages`. A saved state, which erasure cannot reach, then holds no fact."""

    def __init__(self, own: Callable[[], Awaitable[list[LLMMessage]]]) -> None:
        self._own = own
        self.blocks: dict[AutoGenMemory, str] = {}

    @classmethod
    def of(cls, context: ChatCompletionContext) -> "_WithRecall":
        if not isinstance(found := vars(context).get("get_messages"), cls):
            found = vars(context)["get_messages"] = cls(context.get_messages)
        return found

    async def __call__(self) -> list[LLMMessage]:
        messages, block = await self._own(), "\n\n".join(filter(None, dict.fromkeys(self.blocks.values())))
        newest = next((message for message in reversed(messages) if isinstance(message, UserMessage)), None)
        return [
            message.model_copy(update={"content": with_recall(message.content, block)})
            if message is newest
            else message
            for message in messages
        ]


class ClassicHook:
    """A classic agent's hook gets the messages before each reply, and what it returns is used for that reply alone."""

    def __init__(self, memory: AutoGenMemory) -> None:
        self.memory = memory

    def __call__(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        incoming = [place for place, message in enumerate(messages or ()) if message.get("role", "user") == "user"]
        if not incoming:
            return messages
        spoken = [
            (message.get("name") or "user" if place in incoming else "assistant", _own_text(message.get("content")))
            for place, message in enumerate(messages)
            if (place in incoming or message["role"] == "assistant") and text_of(message.get("content"))
        ]
        run_sync(self.memory.learn(spoken))
        newest = messages[incoming[-1]]
        changed = newest | {
            "content": with_recall(newest.get("content") or "", self.memory.recall(spoken).text, typed=True)
        }
        return [changed if message is newest else message for message in messages]


def attached(agent: Any, wiring: Wiring, context: Callable[..., Context]) -> AutoGenMemory:
    """The memory that this team has in the agent, which is put there unless it has one."""
    is_classic = hasattr(agent, "hook_lists")
    if not is_classic and not isinstance(agent, AssistantAgent):
        raise InvalidInputError(f"Expected an AssistantAgent or a ConversableAgent, not {type(agent).__name__}.")
    # AssistantAgent takes memory only in its constructor; the version that is pinned keeps it in this list.
    held = [getattr(hook, "memory", None) for hook in agent.hook_lists[_HOOK]] if is_classic else agent._memory or []
    if found := next((each for each in held if isinstance(each, AutoGenMemory) and each._deps is wiring.deps), None):
        return found
    memory = AutoGenMemory(wiring, context, agent.name, learns=False)
    if is_classic:
        agent.register_hook(_HOOK, ClassicHook(memory))
    else:
        agent._memory = [*held, memory]
    return memory


def with_recall(content: Any, block: str, *, typed: bool = False) -> Any:
    """With `typed`, a message of several parts holds them as the OpenAI API does."""
    opening = block + _END_OF_RECALL
    if not block or isinstance(content, str):
        return opening + content if block else content
    return [{"type": "text", "text": opening} if typed else opening, *content]


def _own_text(content: object) -> str:
    """Without what the hook of another memory has put before it."""
    return text_of(content).rpartition(_END_OF_RECALL.strip())[2].strip()


def _content(text: str, **metadata: object) -> MemoryContent:
    return MemoryContent(content=text, mime_type=MemoryMimeType.TEXT, metadata=metadata or None)
