"""`Memory`: one user's long-term memory. Every front door goes through it.

Models, AutoGen and the language tools are imported only where they are used, so that listing facts starts at once.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Coroutine, Iterable
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import Change, Fact, Outcome, Proposal, with_offset
from ltm.memory_store.store import Store
from ltm.memory_store.turn import Line
from ltm.settings import Options, Settings, load_settings

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent
    from ltm.agents.team import MemoryTeam
    from ltm.memory_store.erasure import Erasure
    from ltm.models.choice import Models

T = TypeVar("T")
_SAME_CONVERSATION = timedelta(minutes=10)


class Memory:
    """Opening one reads and writes nothing. It can be shared between threads, and its folder between processes."""

    def __init__(
        self,
        home: str | Path | None = None,
        user: str | None = None,
        *,
        notify: Callable[[str], None] | None = None,
        trace: Callable[[str, str], None] | None = None,
        **options: Unpack[Options],
    ) -> None:
        """`notify` receives notices, such as what a hand edit removed; by default they go to standard error.

        `trace` receives each speaker and message as the agents talk to each other.
        """
        self._trace = trace or (lambda speaker, said: None)
        self._settings: Settings = load_settings({"home": home, "user": user, **options})
        self._notify = notify or (lambda notice: print(f"ltm: {notice}", file=sys.stderr))
        folder = files.user_folder(self._settings.home, self._settings.user)
        self._store = Store(folder, read_only=self._settings.incognito, notify=self._notify)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release connections. Every write has finished by the time that its call returns."""
        self.__dict__.pop("_team", None)
        if (models := self.__dict__.pop("_models", None)) and hasattr(models.transport, "close"):
            models.transport.close()

    @property
    def user(self) -> str:
        return self._settings.user

    @property
    def path(self) -> Path:
        """The memory file."""
        return self._store.folder.file

    def facts(self, *, as_of: datetime | None = None) -> list[Fact]:
        """The facts in the file's order: now, or as they were at a time."""
        return self._store.facts() if as_of is None else self._store.facts_as_of(_time(as_of, "as_of"))

    def add(self, facts: str | Iterable[str]) -> Outcome:
        """Store each text as typed, with no model. Nothing is masked: this is an express request to keep it."""
        texts = list(facts) if isinstance(facts, Iterable) and not isinstance(facts, str | bytes) else [facts]
        return self._store.apply(
            [Proposal(after=limits.checked_text(text, "A fact", limits.FACT_CHARS)) for text in texts], "command"
        )

    def learn(self, text: str, at: datetime | None = None) -> Outcome:
        """Do to memory what a chat turn does when the user says `text` at that time."""
        return _wait(self.alearn(text, at))

    async def alearn(self, text: str, at: datetime | None = None) -> Outcome:
        said, when = limits.checked_text(text, "The message", limits.MESSAGE_CHARS), _time(at, "at")
        # "Sorry, it's Braga" makes sense only after what was just said.
        just_said = [
            Line("user", change.said)
            for change in self._store.changes(1)
            if change.said
            and timedelta() <= when - change.at <= _SAME_CONVERSATION
            and all(edit.after for edit in change.edits)
        ]
        return await self._team.learn(said, when, just_said)

    def approve(self, outcome: Outcome) -> Outcome:
        """Give the user's yes to the removals that `outcome.held` lists."""
        return self._store.apply(outcome.held, "command")

    def forget(self, id_or_text: str) -> Outcome:
        """Take a fact out of memory. `undo` brings it back."""
        return self._store.forget(_reference(id_or_text))

    def undo(self, change: int | str | None = None) -> Outcome:
        """Reverse the last change, the one with this number, or the last edit of the fact with this id."""
        return self._store.undo(None if change is None else str(change).strip())

    def history(self, limit: int | None = None) -> list[Change]:
        """The changes, oldest first; with `limit`, only the newest ones."""
        if limit is not None and not 0 < limit < 2**63:
            raise InvalidInputError("The limit must be a positive number.")
        return self._store.changes(limit)

    def why(self, id_or_text: str) -> list[Change]:
        """The story of one fact, present or past: each change to it, with the user's words."""
        return self._store.story(_reference(id_or_text))

    def erase(self, id_or_text: str, *, dry_run: bool = False) -> Erasure:
        """Remove a fact, its earlier versions and the messages that repeat it from every file, for good."""
        from ltm.memory_store import erasure

        return (erasure.plan if dry_run else erasure.erase)(self._store.folder, _reference(id_or_text))

    def erase_all(self, *, dry_run: bool = False) -> Erasure:
        """Remove everything that is kept for this user, for good."""
        from ltm.memory_store import erasure

        return (erasure.plan_all if dry_run else erasure.erase_all)(self._store.folder)

    def edit(self, editor: Callable[[Path], None]) -> Outcome:
        """Have `editor` change a copy of the file, and merge its edits with whatever changed meanwhile."""
        from ltm.memory_store import editing

        return editing.edit(self._store.folder, editor)

    def export(self, format: str = "pipe") -> str:
        """The memory as `pipe`, `json` (with history), `csv` or `markdown`."""
        from ltm.memory_store.exporting import export

        return self._store.folder.read(
            lambda journal, facts: export(facts, journal.changes() if format == "json" else [], format)
        )

    def import_file(self, path: str | Path, *, dry_run: bool = False, encoding: str | None = None) -> Outcome:
        """Add the facts of an export, a list or mem0's JSON, as one change. A bad row stops all of it."""
        from ltm.memory_store import importing

        path = Path(path).expanduser()
        found = importing.read_file(path, encoding)
        return self._store.take_in(found.facts, found.past, dry_run=dry_run) + Outcome(notes=tuple(found.notes))

    def agent(self) -> ConversingAgent:
        """An AutoGen agent that holds one conversation with this memory."""
        from ltm.agents.conversing import ConversingAgent

        calls_tools = self._settings.strategy == "rewrite" and self._settings.base_url is not None
        return ConversingAgent(self._team, calls_tools=calls_tools)

    @cached_property
    def _models(self) -> Models:
        from ltm.models.choice import Models
        from ltm.models.progress import Reporter

        return Models(self._settings, Reporter(self._notify))

    @cached_property
    def _team(self) -> MemoryTeam:
        from ltm.agents.team import MemoryTeam
        from ltm.prompts import Prompts

        prompts = Prompts(self._settings.prompts)
        return MemoryTeam(
            self._models.client, self._store, self._models.meaning, prompts, self._settings.strategy, self._trace
        )


def _reference(id_or_text: str) -> str:
    return limits.checked_text(id_or_text, "The fact's id or text", limits.MESSAGE_CHARS)


def _time(when: datetime | None, name: str) -> datetime:
    if when is not None and not (isinstance(when, datetime) and 1900 <= when.year <= 8000):
        raise InvalidInputError(f"`{name}` must be a datetime between the years 1900 and 8000.")
    return with_offset(when)


def _wait(work: Coroutine[Any, Any, T]) -> T:
    """Run to the end, also when called from inside a running event loop, as in a notebook."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)
