"""The calls that run the manager."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ltm.api.base import Api, in_a_thread, run_sync
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.facts.labels import Day, Tags, checked_labels
from ltm.memory_store.records import Message, Outcome, Reflection

if TYPE_CHECKING:
    from ltm.agents.dependencies import Dependencies
    from ltm.agents.strategies.reflection import Reflector

Said = str | Sequence[Mapping[str, Any]]


class LearningApi(Api):
    def learn(
        self,
        text: Said,
        at: datetime | None = None,
        *,
        space: str | None = None,
        tags: Tags = None,
        metadata: Mapping[str, Any] | None = None,
        expires: Day = None,
    ) -> Outcome:
        """Do to memory what a chat turn does when the user says `text` at that time. It may be a list of messages."""
        return run_sync(self.alearn(text, at, space=space, tags=tags, metadata=metadata, expires=expires))

    async def alearn(
        self,
        text: Said,
        at: datetime | None = None,
        *,
        space: str | None = None,
        tags: Tags = None,
        metadata: Mapping[str, Any] | None = None,
        expires: Day = None,
    ) -> Outcome:
        """Unlike most async calls, cancelling it stops the work."""
        from ltm.concurrency import in_background

        wiring, labels = self._target(space), checked_labels(tags, metadata, expires)
        when = limits.checked_time(at, "`at`")
        wiring.store.storage.require_writable()

        def prepared() -> tuple[Dependencies, str | list[Message]]:  # importing AutoGen takes a second
            if isinstance(text, list | tuple):
                return wiring.deps, _spoken(text, when)
            return wiring.deps, limits.checked_text(text, "The message", limits.MESSAGE_CHARS)

        deps, said = await in_background(prepared)

        from ltm.agents.learning.conversations import learn_chat
        from ltm.agents.learning.messages import learn_text

        work = learn_text(deps, said, when, labels) if isinstance(said, str) else learn_chat(deps, said, labels)
        return replace(await work, space=wiring.store.storage.owner.space)

    def reflect(self, *, at: datetime | None = None) -> Reflection:
        """What the manager would tidy up, with no new input. Nothing changes until it is given to `approve`."""
        return run_sync(self.areflect(at=at))

    async def areflect(self, *, at: datetime | None = None) -> Reflection:
        """Cancelling it stops the work."""
        from ltm.concurrency import in_background

        def prepared() -> Reflector:
            from ltm.agents.strategies.reflection import Reflector

            progress = self._wiring.resources.models.reporter.task
            return Reflector(self._wiring.deps, limits.checked_time(at, "`at`"), progress)

        return await (await in_background(prepared)).run()

    def profile(self, memory_template: str) -> str:
        """An XML template with `${fields}`, filled from the facts. It calls no chat model."""
        from ltm.profile.profile import Profile

        return Profile(self._wiring, memory_template).filled()

    def update_profile(
        self, memory_template: str, user_input: str, *, notify: Callable[[str], None] | None = None
    ) -> dict[str, str]:
        """Learn what fits the template. Returns the `action` taken, and the profile as `longterm_memory_space`."""
        from ltm.profile.profile import Profile

        return run_sync(Profile(self._wiring, memory_template).update(user_input, notify or self._wiring.notify))

    def needs_catch_up(self) -> bool:
        if self._has_pending():
            with suppress(StoreError), self._wiring.store.storage.queue_lease.hold() as is_free:
                return is_free  # or a live chat is at work on them
        return False

    def _has_pending(self) -> bool:
        return not self._wiring.settings.incognito and bool(self._wiring.store.conversations.pending())

    def catch_up(self) -> Outcome:
        """Learn from the messages that a chat or an agent kept, and did not get to learn from."""
        if not self._has_pending():
            return Outcome()
        from ltm.agents.learning.conversations import catch_up

        return run_sync(catch_up(self._wiring.deps))

    acatch_up = in_a_thread(catch_up)
    aprofile, aupdate_profile = in_a_thread(profile), in_a_thread(update_profile)


def _spoken(given: Sequence[object], at: datetime) -> list[Message]:
    from ltm.memory_store.transfer.chats import read_chat

    if len(given) > limits.MESSAGES_LEARNED:
        raise InvalidInputError(f"That is {len(given):,} messages; the limit is {limits.MESSAGES_LEARNED:,} a call.")
    return read_chat(given, at)
