"""`Memory`: one user's long-term memory. Every front door goes through it. Most of its members are in `ltm.api`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

from ltm.api.agents import AgentApi
from ltm.api.base import in_a_thread
from ltm.api.facts import FactApi
from ltm.api.learning import LearningApi
from ltm.api.operations import Operations
from ltm.api.queued import QueueOperations
from ltm.api.relayed import RelayOperations
from ltm.api.transfer import TransferApi
from ltm.memory_store.errors import StoreError
from ltm.memory_store.owners import checked_grants
from ltm.memory_store.records import MemoryInfo
from ltm.settings import Options, Spaces, load_settings
from ltm.wiring import Resources, Wiring


class Memory(FactApi, LearningApi, TransferApi, AgentApi, Operations, QueueOperations, RelayOperations):
    """Opening one reads and writes nothing. It can be shared between threads, and its store between processes."""

    def __init__(
        self,
        home: str | Path | None = None,
        user: str | None = None,
        *,
        notify: Callable[[str], None] | None = None,
        trace: Callable[[str, str], None] | None = None,
        summarize: Callable[[str], str] | None = None,
        dotenv: bool = True,
        **options: Unpack[Options],
    ) -> None:
        """`notify` receives notices, such as what a hand edit removed; by default they go to standard error.

        `trace` receives each speaker and message as the agents talk to each other. `summarize` shortens a long message
        that is being kept. Without `dotenv`, no settings are read from the working folder.
        """
        settings = load_settings({"home": home, "user": user, **options}, dotenv=dotenv)
        notify = notify or (lambda notice: print(f"ltm: {notice}", file=sys.stderr))
        if home is not None and settings.store and options.get("store") is None:
            notify(f'LTM_STORE is set, so the folder {home} is not used. To use it, give an empty store: "".')
        resources = Resources(settings, notify)
        self._wiring = Wiring(
            settings, resources, resources.store_of(settings.user, notify), notify, trace or _untraced
        )
        self._summarize, self._owns_resources = summarize, True

    def for_user(self, user: str, *, spaces: Spaces = None, notify: Callable[[str], None] | None = None) -> Self:
        """Another user's memory, with the same settings, models and connections. Closing this one closes those."""
        own = self._wiring
        settings, notify = replace(own.settings, user=user), notify or own.notify
        if spaces is not None:
            settings = replace(settings, spaces=checked_grants(spaces, "write"), has_only_those=True)
        return self._on(Wiring(settings, own.resources, own.resources.store_of(user, notify), notify, own.trace))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def close(self) -> None:
        """Wait for what an adapter is still learning, and release connections."""
        if self._owns_resources:
            self.finish_learning()
        self._wiring = replace(self._wiring)  # without those that were built on the connections
        if self._owns_resources:
            self._wiring.resources.close()

    @property
    def user(self) -> str:
        return self.settings.user

    @property
    def path(self) -> Path:
        """The memory file. A memory in PostgreSQL has none."""
        if self.settings.store:
            raise StoreError("A memory in PostgreSQL has no file. `export` and `edit` give it in the file's format.")
        return Path(self.location)

    def users(self) -> list[MemoryInfo]:
        """All users of the folder or database, with counts."""
        return self.summaries(self.names(spaces=False), spaces=False)

    def spaces(self) -> list[MemoryInfo]:
        """All spaces of the folder or database, with counts."""
        return self.summaries(self.names(spaces=True), spaces=True)

    aclose, ausers, aspaces = in_a_thread(close), in_a_thread(users), in_a_thread(spaces)


def extract(
    chat_history: Sequence[Mapping[str, Any]],
    memories: Sequence[Mapping[str, Any]] = (),
    is_talk: bool = False,
    *,
    notify: Callable[[str], None] | None = None,
    **options: Unpack[Options],
) -> dict[str, list[Any]]:
    """New facts with fresh ids and changed ones with their old ids, under `replies`. Nothing is stored.

    If memories were forgotten with nothing in their place, `removed` lists their ids.
    """
    with Memory(notify=notify, **options) as memory:
        return memory.extract_facts(chat_history, memories, is_talk, notify)


aextract = in_a_thread(extract)


def _untraced(speaker: str, said: str) -> None:
    pass
