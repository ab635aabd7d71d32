"""Long-term facts, in a prompt variable."""

import asyncio
from datetime import date

from ltm.memories.base import PromptMemory
from ltm.memory_store.language.budget import all_fit, within_budget
from ltm.prompts import as_data

_RELATED = 10


class FactMemory(PromptMemory):
    """All facts while they fit; then the standing ones and those relevant to the message. They are the user's own."""

    class Config(PromptMemory.Config):
        memory_key: str = "facts"

    async def load(self, message: str) -> str:
        return await asyncio.to_thread(self._text, message)

    def _text(self, message: str) -> str:
        deps = self._context.deps
        facts = deps.store.facts()
        if not all_fit(facts, self.tokens):
            standing = within_budget(deps.recall.standing(), self.tokens * 2 // 3)
            related = deps.recall.facts(message, _RELATED, date.today())
            facts = within_budget({fact.id: fact for fact in [*standing, *related]}.values(), self.tokens)
        self._context.facts_shown.extend(facts)
        return "\n".join(f"- {as_data(fact.text)}" for fact in facts)
