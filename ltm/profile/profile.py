"""A user's profile in an application's template: filling it, and learning what fits it."""

from collections.abc import Callable

from ltm.memory_store import limits
from ltm.memory_store.records import notices, with_offset
from ltm.profile.fields import Filler
from ltm.profile.template import Template
from ltm.wiring import Wiring


class Profile:
    def __init__(self, wiring: Wiring, template: str) -> None:
        self._wiring, self._template = wiring, Template(template)
        self._filler = Filler(self._template.fields, wiring.resources.models.encoder)

    def filled(self) -> str:
        return self._template.filled(self._wiring.settings.user, self._values())

    async def update(self, user_input: str, notify: Callable[[str], None]) -> dict[str, str]:
        from ltm.agents.learning.messages import learn, unsaved_message

        said, was_empty = limits.checked_text(user_input, "`user_input`", limits.MESSAGE_CHARS), not self._values()
        outcome = await learn(self._wiring.deps, unsaved_message(said, with_offset()), fact_filter=self._filler.fits)
        for notice in notices(outcome):
            notify(notice)
        action = "reply" if not outcome.edits else "add_user_memory" if was_empty else "update_user_memory"
        return {"action": action, "longterm_memory_space": self.filled()}

    def _values(self) -> dict[str, str]:
        return self._filler.values(fact.text for fact in self._wiring.store.unexpired())
