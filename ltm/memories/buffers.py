"""The conversation so far, in a prompt variable: its last messages, or those and a summary of the rest."""

import asyncio
from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field

from ltm.memories.base import ModelChoice, PromptMemory, RoleContext
from ltm.memory_store.errors import ModelError
from ltm.memory_store.language.budget import estimate_tokens, shortened
from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.messages.role_history import History, OwnHistory, RedisHistory
from ltm.memory_store.messages.table import Summary
from ltm.memory_store.records import Message, with_offset
from ltm.prompts import as_data

_LEAST_TOKENS_PER_LINE = 3


class BufferMemory(PromptMemory):
    keeps_history: ClassVar[bool] = True

    class Config(PromptMemory.Config):
        memory_key: str = "history"
        url: str | None = Field(default=None, pattern=r"^rediss?://[^/\s]")

    def __init__(self, config: Any, context: RoleContext) -> None:
        super().__init__(config, context)
        store = context.deps.store
        self._history: History = (
            RedisHistory(config.url, context.user, store.storage) if config.url else OwnHistory(store)
        )
        self._is_read_only = not context.keeps_conversations
        self._unwritten: list[Message] = []

    async def load(self, message: str) -> str:
        last = await asyncio.to_thread(self._history.last, self.session, self.tokens // _LEAST_TOKENS_PER_LINE)
        return self._newest(last + self._unwritten, self.tokens)

    async def save(self, messages: Sequence[Message]) -> None:
        if self._is_read_only:  # a chat that is not kept must still know what was just said
            self._unwritten += messages
        else:
            await asyncio.to_thread(self._history.add, messages)

    def _lines(self, messages: Sequence[Message], longest: int) -> list[str]:
        """Without those that state what has since been forgotten or corrected."""
        stale = self._context.deps.recall.stale()
        pairs = zip(messages, [None, *messages], strict=False)
        current = (message for message, previous in pairs if stale.status(message, previous) == "current")
        return [as_data(f"{message.speaker}: {shortened(message.text, longest)}") for message in current]

    def _newest(self, messages: Sequence[Message], tokens: int) -> str:
        chosen: list[str] = []
        for line in reversed(self._lines(messages, tokens // 2)):
            if (tokens := tokens - estimate_tokens(line) - 1) < 0:
                break
            chosen.append(line)
        return "\n".join(reversed(chosen))


class SummaryBufferMemory(BufferMemory):
    class Config(BufferMemory.Config):
        llm: str | ModelChoice | None = None

    async def load(self, message: str) -> str:
        summary, rest = await self._folded()
        opening = f"Summary of what came before: {as_data(summary.text)}\n" if summary and summary.text else ""
        return opening + self._newest(rest + self._unwritten, self.tokens - estimate_tokens(opening))

    async def save(self, messages: Sequence[Message]) -> None:
        await super().save(messages)
        await self._folded()  # now, while the reply is being read

    async def _folded(self) -> tuple[Summary | None, list[Message]]:
        """The summary, and the messages after it. Past the limit, the older of those are folded in first."""
        summary = await asyncio.to_thread(self._history.summary, self.session)
        stale = self._context.deps.recall.stale()
        if summary and stale.status(Message("", self.session, "assistant", summary.text, summary.at)) != "current":
            summary = None
        rest = await asyncio.to_thread(self._history.after, self.session, summary.folded if summary else 0)
        limit = self.tokens - (estimate_tokens(summary.text) if summary else 0)
        while _cost(rest) > limit and not self._is_read_only:
            count = self._to_fold(rest)
            try:
                text = await self._summarised(summary.text if summary else "", rest[:count])
            except ModelError as error:
                self._context.notify(f"Older messages are left out until they can be summarised. {error}")
                break
            summary = Summary(text, (summary.folded if summary else 0) + count, with_offset())
            await asyncio.to_thread(self._history.set_summary, rest[count - 1], summary)
            rest, limit = rest[count:], self.tokens - estimate_tokens(text)
        return summary, rest

    def _to_fold(self, messages: Sequence[Message]) -> int:
        """Enough to leave room for some turns to come, and no more than the model can read."""
        readable = self._context.client_for(self.config.llm).remaining_tokens([]) // 3
        count, left, taken = 0, _cost(messages), 0
        while count < len(messages) and (not count or (left > self.tokens // 3 and taken < readable)):
            cost = _cost([messages[count]])
            count, left, taken = count + 1, left - cost, taken + cost
        return count

    async def _summarised(self, so_far: str, messages: Sequence[Message]) -> str:
        from autogen_core.models import UserMessage

        from ltm.models.chat.hints import Hints

        client, room = self._context.client_for(self.config.llm), max(self.tokens // 3, 10)
        if not (lines := self._lines(messages, client.remaining_tokens([]) // 6)):
            return so_far
        values = {"summary": as_data(so_far) or "(none)", "lines": "\n".join(lines), "words": str(room * 2 // 3)}
        request = UserMessage(content=self._context.deps.prompts("summary", **values), source="user")
        arguments = {"temperature": 0, "max_tokens": min(4 * room, 4_096), "hints": Hints("manager")}
        reply = await client.create([request], extra_create_args=arguments)
        if not isinstance(reply.content, str) or not reply.content.strip():
            raise ModelError("The model gave no summary.")
        return shortened(mask_secrets(reply.content.strip()), room)


def _cost(messages: Sequence[Message]) -> int:
    return sum(estimate_tokens(f"{message.speaker}: {message.text}") + 1 for message in messages)
