"""Wires together what works on one user's memory: the store, recall and the agents.

Each part is imported and built when it is first used, so that listing facts starts at once.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ltm.memory_store.backends.base import Backend
from ltm.memory_store.backends.folder.backend import FolderBackend
from ltm.memory_store.errors import LtmError
from ltm.memory_store.store import Store
from ltm.settings import Settings

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent
    from ltm.agents.dependencies import Dependencies
    from ltm.memory_store.messages.queue import LearningQueue
    from ltm.memory_store.search.recall import Recall
    from ltm.models.registry import Models
    from ltm.roles.role import Role


@dataclass(eq=False)
class Parts:
    settings: Settings
    shared: Shared
    store: Store
    notify: Callable[[str], None]
    trace: Callable[[str, str], None]

    @property
    def models(self) -> Models:
        return self.shared.models

    @property
    def queue(self) -> LearningQueue:
        from ltm.memory_store.messages.queue import LearningQueue

        return LearningQueue(self.store.storage)

    @cached_property
    def recall(self) -> Recall:
        from ltm.memory_store.search.recall import Recall

        models = self.models
        return Recall(self.store.storage, models.vector_space, models.reporter.notice, models.reporter.task)

    @cached_property
    def deps(self) -> Dependencies:
        from ltm.agents.dependencies import Dependencies

        models, prompts = self.models, self.shared.prompts
        strategy, has_adapter = self.settings.strategy, self.settings.has_adapter
        return Dependencies(
            models.client, self.store, self.recall, models.encoder, prompts, strategy, has_adapter, self.trace
        )

    @property
    def size(self) -> int:
        """How many texts they hold in memory."""
        return max(self.recall.size if "recall" in vars(self) else 0, self.store.storage.size)

    def role(self, role: Role | str | Mapping[str, Any]) -> Role:
        from ltm.roles.discovery import find_role
        from ltm.roles.role import Role

        if isinstance(role, str):
            return find_role(self.settings, role)
        return role if isinstance(role, Role) else Role.load(role)

    def agent(
        self, session: str | None, role: Role | None, task: str | None, *, learns_at_end: bool
    ) -> ConversingAgent:
        from ltm.agents.chat.persona import Persona
        from ltm.agents.chat.transcript import Transcript
        from ltm.agents.conversing import ConversingAgent

        if role is None:
            persona = Persona(copy(self.models.client), self.settings.calls_tools)
        else:
            from ltm.roles.factory import persona_of

            persona = persona_of(role, task, self.settings, self.models, self.deps, self.notify)
        # What is put off until the end is kept as a conversation too, to catch up from after a crash.
        has_own_history = persona.variables is not None and persona.variables.keeps_history and not learns_at_end
        keeps = self.settings.keep_conversations and persona.access == "write" and not has_own_history
        transcript = Transcript(self.store.conversations, session, keeps=keeps)
        return ConversingAgent(self.deps, persona, transcript, self.notify, learns_at_end=learns_at_end)


if TYPE_CHECKING:
    from ltm.models.registry import Models
    from ltm.prompts import Prompts


class Shared:
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self._settings, self._notify = settings, notify
        self.home: Backend = _database(settings.store) if settings.store else FolderBackend(settings.home)

    def store_of(self, user: str, notify: Callable[[str], None]) -> Store:
        return Store(self.home.open(user, read_only=self._settings.incognito, notify=notify))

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
        self.home.close()


def _database(url: str) -> Backend:
    try:
        from ltm.memory_store.backends.postgres.backend import PostgresBackend
    except ImportError:
        raise LtmError("PostgreSQL needs the extra `postgres`: pip install '.[postgres]' in ltm's folder.") from None
    return PostgresBackend(url)
