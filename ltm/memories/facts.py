"""Long-term facts, in a prompt variable."""

import asyncio
from datetime import date

from ltm.agents.chat.choosing import Chooser
from ltm.agents.chat.framing import by_memory, with_expiry
from ltm.memories.base import PromptMemory
from ltm.memory_store.language.budget import within_budget


class FactMemory(PromptMemory):
    """All facts while they fit; then the standing ones and those relevant to the message."""

    class Config(PromptMemory.Config):
        memory_key: str = "facts"

    async def load(self, message: str) -> str:
        return await asyncio.to_thread(self._text, message)

    def _text(self, message: str) -> str:
        facts = within_budget(
            Chooser(self._context.deps.recall, date.today()).facts_for(message, self.tokens), self.tokens
        )
        self._context.facts_shown.extend(facts)
        groups = ([*heading, *(f"- {with_expiry(fact)}" for fact in its_own)] for heading, its_own in by_memory(facts))
        return "\n".join(line for lines in groups for line in lines)
