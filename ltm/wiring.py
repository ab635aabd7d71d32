"""Builds what a `Memory` works with. Each part is imported and built on first use, so listing facts starts at once."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ltm.memory_store.backends.base import Backend
from ltm.memory_store.backends.folder.backend import FolderBackend
from ltm.memory_store.errors import LtmError
from ltm.memory_store.store import Store
from ltm.settings import Settings

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent
    from ltm.agents.dependencies import Dependencies
    from ltm.memory_store.search.recall import Recall
    from ltm.models.registry import Models
    from ltm.prompts import Prompts
    from ltm.roles.role import Role


def open_backend(settings: Settings) -> Backend:
    if not settings.store:
        return FolderBackend(settings.home)
    try:
        from ltm.memory_store.backends.postgres.backend import PostgresBackend
    except ImportError:
        raise LtmError("PostgreSQL needs the extra `postgres`: pip install '.[postgres]' in ltm's folder.") from None
    return PostgresBackend(settings.store)


class Resources:
    """What the memories of all users share."""

    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self._settings, self._notify, self.backend = settings, notify, open_backend(settings)

    def store_of(self, user: str, notify: Callable[[str], None]) -> Store:
        return Store(self.backend.open(user, read_only=self._settings.incognito, notify=notify))

    @cached_property
    def models(self) -> Models:
        from ltm.models.progress import Reporter
        from ltm.models.registry import Models

        return Models(self._settings, Reporter(self._notify))

    @cached_property
    def prompts(self) -> Prompts:
        from ltm.prompts import Prompts

        return Prompts(self._settings.prompts)

    def close(self) -> None:
        if models := vars(self).pop("models", None):
            models.close()
        self.backend.close()


@dataclass(eq=False)
class Wiring:
    """One user's store, search and agents."""

    settings: Settings
    resources: Resources
    store: Store
    notify: Callable[[str], None]
    trace: Callable[[str, str], None]

    @cached_property
    def recall(self) -> Recall:
        from ltm.memory_store.search.recall import Recall

        models = self.resources.models
        return Recall(self.store.storage, models.vector_space, models.reporter.notice, models.reporter.task)

    @cached_property
    def deps(self) -> Dependencies:
        from ltm.agents.dependencies import Dependencies

        models, prompts = self.resources.models, self.resources.prompts
        strategy, has_trained_manager = self.settings.strategy, self.settings.has_adapters
        return Dependencies(
            models.client, self.store, self.recall, models.encoder, prompts, strategy, has_trained_manager, self.trace
        )

    def agent(self, session: str | None, role: Role | None, task: str | None, *, at_end: bool) -> ConversingAgent:
        from ltm.agents.chat.persona import Persona
        from ltm.agents.chat.transcript import Transcript
        from ltm.agents.conversing import ConversingAgent

        if role is None:
            persona = Persona(copy(self.deps.client), self.settings.calls_tools)
        else:
            from ltm.roles.factory import persona_of

            persona = persona_of(role, task, self.settings, self.resources.models, self.deps, self.notify)
        # What is put off until the end is kept as a conversation too, to catch up from after a crash.
        has_own_history = persona.variables is not None and persona.variables.keeps_history and not at_end
        keeps = self.settings.keep_conversations and persona.access == "write" and not has_own_history
        transcript = Transcript(self.store.conversations, session, keeps=keeps)
        return ConversingAgent(self.deps, persona, transcript, self.notify, learns_at_end=at_end)
