"""Builds what a `Memory` works with. Each part is imported and built on first use, so listing facts starts at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ltm.memory_store.backends.base import Backend, Storage
from ltm.memory_store.backends.folder.backend import FolderBackend
from ltm.memory_store.errors import LtmError, NotFoundError, needs_extra
from ltm.memory_store.owners import Grants, Owner, checked_space
from ltm.memory_store.store import Store
from ltm.settings import Settings

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent
    from ltm.agents.dependencies import Dependencies
    from ltm.background import Background
    from ltm.memory_store.search.recall import Recall
    from ltm.memory_store.search.source import FactSource
    from ltm.memory_store.search.standing import Standing
    from ltm.models.registry import Models
    from ltm.prompts import Prompts
    from ltm.roles.role import Role

_SPACES_KEPT, _FACTS_KEPT = 1_000, 300_000


def open_backend(settings: Settings) -> Backend:
    if not settings.store:
        return FolderBackend(settings.home, settings.place_flag)
    try:
        from ltm.memory_store.backends.postgres.backend import PostgresBackend
    except ImportError:
        raise LtmError(needs_extra("PostgreSQL", "postgres")) from None
    return PostgresBackend(settings.store)


class Space:
    """One for all who read it, so that it is indexed once."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    @cached_property
    def source(self) -> FactSource:
        from ltm.memory_store.search.source import FactSource

        return FactSource(self.storage)


class Resources:
    """What the memories of all users share."""

    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self._settings, self._notify, self.backend = settings, notify, open_backend(settings)
        settings.tell_if_from_dotenv("store", notify)
        self._spaces: dict[str, Space] = {}
        self._background: Background | None = None
        self._lock = threading.Lock()

    def store_of(self, user: str, notify: Callable[[str], None]) -> Store:
        store = Store(self.backend.open(Owner(user), read_only=self._settings.incognito, notify=notify))
        store.conversations.notify = notify
        return store

    def space(self, name: str, notify: Callable[[str], None]) -> Space:
        with self._lock:
            if (space := self._spaces.pop(name, None)) is None:
                owner, kept = Owner(name, is_space=True), self._spaces
                space = Space(self.backend.open(owner, read_only=self._settings.incognito, notify=notify))
                while len(kept) >= _SPACES_KEPT or sum(s.storage.cached_facts for s in kept.values()) > _FACTS_KEPT:
                    del kept[next(iter(kept))]
            self._spaces[name] = space  # the idlest comes first
            return space

    @cached_property
    def models(self) -> Models:
        from ltm.models.progress import Reporter
        from ltm.models.registry import Models

        return Models(self._settings, Reporter(self._notify))

    @cached_property
    def prompts(self) -> Prompts:
        from ltm.prompts import Prompts

        return Prompts(self._settings.prompts)

    def background(self) -> Background:
        from ltm.background import Background

        with self._lock:
            self._background = self._background or Background(self._settings.learners, self._notify)
            return self._background

    def finish_learning(self, *, patiently: bool) -> None:
        with self._lock:
            background, self._background = self._background, None
        if background:
            background.close(patiently=patiently)

    def close(self) -> None:
        if models := vars(self).pop("models", None):
            models.close()
        self.backend.close()


@dataclass(eq=False)
class Wiring:
    """The store, search and agents of one user with some spaces, or of one space."""

    settings: Settings
    resources: Resources
    store: Store
    notify: Callable[[str], None]
    trace: Callable[[str, str], None]
    base: Wiring | None = None
    """The same user's with other spaces, whose index and agents this one shares."""
    is_in: Space | None = None

    def with_spaces(self, grants: Grants) -> Wiring:
        if grants == self.settings.spaces:
            return self
        return replace(
            self, settings=replace(self.settings, spaces=grants, has_only_those=True), base=self.base or self
        )

    def of_space(self, name: str) -> Wiring:
        """A space is reached only through here, so only if it was given."""
        if self.store.storage.owner == Owner(checked_space(name), is_space=True):
            return self
        if (grant := self.settings.spaces.get(name)) is None:
            given = f"It has {', '.join(self.settings.spaces)}" if self.settings.spaces else "It has none"
            raise NotFoundError(f'Unknown space "{name}": this memory was not given it. {given}.')
        space = self.spaces[name]
        storage = space.storage
        if grant == "read":
            storage = self.resources.backend.open(storage.owner, read_only=True, notify=self.notify)
            storage.why_read_only = f'The space "{name}" was given for reading only. Nothing was changed.'
        return replace(self.over(Store(storage, author=self.settings.user)), is_in=space)

    def over(self, store: Store) -> Wiring:
        """The same models on another store, and with no spaces."""
        keeps = self.settings.keep_conversations and not store.storage.owner.is_space
        settings = replace(self.settings, spaces={}, has_only_those=True, keep_conversations=keeps)
        return Wiring(settings, self.resources, store, self.notify, self.trace)

    @cached_property
    def spaces(self) -> dict[str, Space]:
        return {name: self.resources.space(name, self.notify) for name in self.settings.spaces}

    @cached_property
    def standing(self) -> Standing:
        """Kept, so that a listing does not judge every fact anew. That of search would load NumPy."""
        from ltm.memory_store.search.standing import Standing

        return self.base.standing if self.base else Standing()

    @cached_property
    def own_recall(self) -> Recall:
        from ltm.memory_store.search.meaning import Meaning
        from ltm.memory_store.search.recall import Recall
        from ltm.memory_store.search.source import FactSource

        if self.base:
            return self.base.own_recall
        models, source = self.resources.models, self.is_in.source if self.is_in else FactSource(self.store.storage)
        return Recall(source, Meaning(models.vector_space, models.reporter.notice, models.reporter.task))

    @cached_property
    def recall(self) -> Recall:
        if self.base is None:
            self._warn_of_unknown(self.spaces)
        return self.own_recall.beside([space.source for space in self.spaces.values()], self.resources.backend.facts_of)

    @cached_property
    def deps(self) -> Dependencies:
        from ltm.agents.dependencies import Dependencies

        if self.base:
            return replace(self.base.deps, recall=self.recall)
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
            deps, persona = self.deps, Persona(copy(self.deps.client), self.settings.calls_tools)
        else:
            from ltm.roles.factory import grants_of, persona_of

            own = self.with_spaces(grants_of(role, self.settings))
            own._warn_of_unknown(own.spaces.keys() - self.spaces.keys())
            stores = {name: own.of_space(name).store for name, grant in own.settings.spaces.items() if grant == "write"}
            deps, models = own.deps, self.resources.models
            persona = replace(persona_of(role, task, self.settings, models, deps, self.notify), writable_spaces=stores)
        # What is put off until the end is kept as a conversation too, to catch up from after a crash.
        has_own_history = persona.variables is not None and persona.variables.keeps_history and not at_end
        keeps = self.settings.keep_conversations and persona.access == "write" and not has_own_history
        transcript = Transcript(self.store.conversations, session, keeps=keeps)
        return ConversingAgent(deps, persona, transcript, self.notify, learns_at_end=at_end)

    def _warn_of_unknown(self, names: Iterable[str]) -> None:
        """It is no error: a program names a space before anything has been written to it."""
        for name in (name for name in names if not self.spaces[name].storage.exists()):
            self.notify(f'The space "{name}" holds nothing yet. If it should, check its name with: ltm spaces')
