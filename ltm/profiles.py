"""A user's profile in an application's template: filling it, and learning what fits it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ltm.memory_store import limits
from ltm.memory_store.profile.fields import Filler
from ltm.memory_store.profile.template import Template
from ltm.memory_store.records import with_offset

if TYPE_CHECKING:
    from ltm.memory import Memory


class Profile:
    def __init__(self, memory: Memory, template: str) -> None:
        self._memory, self._template = memory, Template(template)
        self._filler = Filler(self._template.fields, memory._models.meaning)

    def filled(self) -> str:
        return self._template.filled(self._memory.user, self._values())

    async def update(self, user_input: str) -> dict[str, str]:
        said, was_empty = limits.checked_text(user_input, "`user_input`", limits.MESSAGE_CHARS), not self._values()
        outcome = await self._memory._team.learn(said, with_offset(), wants=self._filler.fits)
        for notice in (*outcome.notes, *(f'Not removed without a yes: "{held.before}"' for held in outcome.held)):
            self._memory._notify(notice)
        action = "reply" if not outcome.edits else "add_user_memory" if was_empty else "update_user_memory"
        return {"action": action, "longterm_memory_space": self.filled()}

    def _values(self) -> dict[str, str]:
        return self._filler.values(fact.text for fact in self._memory.facts())
