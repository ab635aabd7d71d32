"""`Memory`: one user's long-term memory. Every front door goes through it.

Models, AutoGen and the language tools are imported only where they are used, so that listing facts starts at once.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

from ltm.conversation_api import ConversationApi
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.messages.conversations import checked_messages, checked_name, new_id
from ltm.memory_store.records import (
    Change,
    Conversation,
    Erasure,
    Fact,
    FactHit,
    Message,
    MessageHit,
    Outcome,
    Proposal,
    Reflection,
    with_offset,
)
from ltm.operations import Operations
from ltm.settings import Options, load_settings
from ltm.wiring import Resources, Wiring

if TYPE_CHECKING:
    from ltm.adapters.autogen import AutoGenMemory
    from ltm.agents.chat.persona import Access
    from ltm.agents.conversing import ConversingAgent
    from ltm.roles.role import Role

T = TypeVar("T")
_NEAREST_JUDGED = 300


class Memory(ConversationApi, Operations):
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

    def for_user(self, user: str, *, notify: Callable[[str], None] | None = None) -> Self:
        """Another user's memory, with the same settings, models and connections. Closing this one closes those."""
        other, own = copy(self), self._wiring
        settings, notify = replace(own.settings, user=user), notify or own.notify
        other._wiring = replace(own, settings=settings, store=own.resources.store_of(user, notify), notify=notify)
        other._owns_resources = False
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release connections. Every write has finished by the time that its call returns."""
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

    def facts(self, *, as_of: datetime | None = None) -> list[Fact]:
        """The facts in the file's order: now, or as they were at a time."""
        return (
            self._wiring.store.facts()
            if as_of is None
            else self._wiring.store.facts_as_of(limits.checked_time(as_of, "`as_of`"))
        )

    def add(self, facts: str | Iterable[str], *, at: datetime | None = None) -> Outcome:
        """Store each text as typed, with no model. Nothing is masked: this is an express request to keep it."""
        additions = [Proposal(after=text) for text in limits.checked_texts(facts)]
        return self._wiring.store.apply(additions, "command", at=at and limits.checked_time(at, "`at`"))

    def propose(
        self, facts: Sequence[str] = (), replaces: Sequence[str] = (), *, by: str = "agent", confirmed: bool = False
    ) -> Outcome:
        """Write for an outside model, under the guard. Unless the user has `confirmed`, no allergy or pin goes."""
        from ltm.memory_store.guard.outside import propose_from_outside

        return propose_from_outside(self._wiring.store, checked_name(by, "`by`"), facts, replaces, confirmed=confirmed)

    def learn(self, text: str, at: datetime | None = None) -> Outcome:
        """Do to memory what a chat turn does when the user says `text` at that time."""
        return _run_sync(self.alearn(text, at))

    async def alearn(self, text: str, at: datetime | None = None) -> Outcome:
        from ltm.agents.learning.messages import learn, recent_lines, unsaved_message

        said, when = limits.checked_text(text, "The message", limits.MESSAGE_CHARS), limits.checked_time(at, "`at`")
        return await learn(self._wiring.deps, unsaved_message(said, when), recent_lines(self._wiring.deps, when))

    def search(self, query: str, k: int = 10, *, at: datetime | None = None) -> list[FactHit]:
        """The facts relevant to `query`, best first. `at` is when it is asked, for words such as "last May"."""
        text, today = _query(query, k), limits.checked_time(at, "`at`").date()
        return self._wiring.recall.facts(text, k, today) if text else []

    def search_messages(
        self, query: str, k: int = 10, *, session: str | None = None, at: datetime | None = None
    ) -> list[MessageHit]:
        """The kept messages relevant to `query`, best first; with `session`, of that conversation alone."""
        text, today = _query(query, k), limits.checked_time(at, "`at`").date()
        session = None if session is None else checked_name(session, "The session")
        return self._wiring.recall.messages(text, k, today, session=session) if text else []

    def record(
        self,
        messages: Iterable[Mapping[str, Any]],
        session: str | None = None,
        *,
        notify: Callable[[str], None] | None = None,
    ) -> list[Message]:
        """Keep messages, each with `speaker` and `text` and perhaps `id` and `at`. Returns those that were new.

        `notify` is told of those that are off the record, in place of the memory's own.
        """
        checked = checked_messages(messages, new_id("c") if session is None else checked_name(session, "The session"))
        return self._keep(checked, notify or self._wiring.notify)

    def conversations(self) -> list[Conversation]:
        """The kept conversations, the latest last."""
        return self._wiring.store.conversations.all()

    def messages(self, session: str) -> list[Message]:
        """One conversation, in order."""
        return self._wiring.store.conversations.messages(checked_name(session, "The session"))

    def standing(self) -> list[Fact]:
        """The facts that go with every chat turn: pinned ones, then names, allergies and how to answer."""
        from ltm.memory_store.search.standing import Standing

        return self._wiring.store.storage.read(lambda journal, facts: Standing().among(facts, journal.pins()))

    def pin(self, id_or_text: str) -> Fact:
        """Make a fact a standing one."""
        return self._wiring.store.pin(_reference(id_or_text), True)

    def unpin(self, id_or_text: str) -> Fact:
        """Have a fact recalled only when it is relevant to a message, even a name or an allergy."""
        return self._wiring.store.pin(_reference(id_or_text), False)

    def reflect(self, *, at: datetime | None = None) -> Reflection:
        """What the manager would tidy up, with no new input. Nothing changes until it is given to `approve`."""
        from ltm.agents.strategies.reflection import Reflector

        return _run_sync(Reflector(self._wiring.deps, limits.checked_time(at, "`at`"), self.models.reporter.task).run())

    def profile(self, memory_template: str) -> str:
        """An XML template with `${fields}`, filled from the facts. It calls no chat model."""
        from ltm.profile.profile import Profile

        return Profile(self._wiring, memory_template).filled()

    def update_profile(
        self, memory_template: str, user_input: str, *, notify: Callable[[str], None] | None = None
    ) -> dict[str, str]:
        """Learn what fits the template. Returns the `action` taken, and the profile as `longterm_memory_space`."""
        from ltm.profile.profile import Profile

        return _run_sync(Profile(self._wiring, memory_template).update(user_input, notify or self._wiring.notify))

    def catch_up(self) -> Outcome:
        """Learn from conversations that were to be learned from at their end, and never reached it."""
        if not self.needs_catch_up():
            return Outcome()
        from ltm.agents.learning.conversations import catch_up

        return _run_sync(catch_up(self._wiring.deps))

    def approve(self, outcome: Outcome | Reflection) -> Outcome:
        """Give the user's yes to a reflection, or to the changes that `outcome.held` lists."""
        if isinstance(outcome, Reflection):
            return self._wiring.store.reorganise(outcome.revisions)
        return self._wiring.store.apply(outcome.held, "command")

    def forget(self, id_or_text: str) -> Outcome:
        """Take a fact out of memory. `undo` brings it back."""
        return self._wiring.store.forget(_reference(id_or_text))

    def replace(self, id_or_text: str, text: str) -> Outcome:
        """Reword a fact, as typed. It keeps its id."""
        return self._wiring.store.replace(
            _reference(id_or_text), limits.checked_text(text, "A fact", limits.FACT_CHARS)
        )

    def undo(self, change: int | str | None = None) -> Outcome:
        """Reverse the last change, the one with this number, or the last edit of the fact with this id."""
        return self._wiring.store.undo(None if change is None else str(change).strip())

    def history(self, limit: int | None = None, *, before: int | None = None) -> list[Change]:
        """The changes, oldest first; with `limit`, only the newest ones; with `before`, those before that number."""
        if any(number is not None and not 0 < number < 2**63 for number in (limit, before)):
            raise InvalidInputError("The limit, and a change's number, must be positive.")
        return self._wiring.store.changes(limit, before)

    def why(self, id_or_text: str) -> list[Change]:
        """The story of one fact, present or past: each change to it, with the user's words."""
        return self._wiring.store.changes_of(_reference(id_or_text))

    def erase(
        self, id_or_text: str, *, dry_run: bool = False, include: Iterable[str] = (), preview: str | None = None
    ) -> Erasure:
        """Remove a fact, its earlier versions and the messages that reveal it, for good.

        `include` adds texts from a dry run's `word_still_in`. With its `preview`, exactly that goes, or nothing.
        """
        from ltm.memory_store.erasure import erase
        from ltm.memory_store.erasure.judge import Judge

        wiring, named = self._wiring, _reference(id_or_text)
        also = limits.checked_texts(include, "An item of `include`", limits.MESSAGE_CHARS)
        judge = Judge(lambda: self.models.encoders, lambda fact: wiring.recall.nearest(fact, _NEAREST_JUDGED))
        return erase.erase(wiring.store.storage, judge, named, also, dry_run=dry_run, preview=preview)

    def erase_all(self, *, dry_run: bool = False) -> Erasure:
        """Remove everything that is kept for this user, for good."""
        from ltm.memory_store.erasure import erase

        return (erase.plan_all if dry_run else erase.erase_all)(self._wiring.store.storage)

    def edit(self, editor: Callable[[Path], None]) -> Outcome:
        """Have `editor` change a copy of the file, and merge its edits with whatever changed meanwhile."""
        from ltm.memory_store.facts import editing

        return editing.edit(self._wiring.store.storage, editor)

    def export(self, format: str = "pipe") -> str:
        """The memory as `pipe`, `json` (with history), `csv` or `markdown`."""
        from ltm.memory_store.transfer.export import export

        return self._wiring.store.storage.read(lambda journal, facts: export(journal, facts, format))

    def import_file(
        self, path: str | Path, *, dry_run: bool = False, encoding: str | None = None, learn: bool = False
    ) -> Outcome:
        """Add the facts of a file as one change, and keep its conversations. A bad row stops all of it.

        With `learn`, facts are also learned from what the user said in those conversations.
        """
        from ltm.memory_store.transfer import importers, merge

        path, store = Path(path).expanduser(), self._wiring.store
        found = importers.read_file(path, encoding)
        saved_at = with_offset(datetime.fromtimestamp(path.stat().st_mtime))
        outcome = merge.merge_facts(store.storage, found.facts, found.history, found.pins, saved_at, dry_run=dry_run)
        outcome += Outcome(notes=tuple(found.notes))
        return outcome + self._import_conversations(found.conversations, dry_run=dry_run, learn=learn)

    def roles(self) -> list[Role]:
        """Those of the roles folder and of installed packages."""
        from ltm.roles.discovery import all_roles

        return all_roles(self.settings)

    def agent(
        self,
        session: str | None = None,
        *,
        role: Role | str | Mapping[str, Any] | None = None,
        task: str | None = None,
        learn: Literal["turn", "end"] = "turn",
    ) -> ConversingAgent:
        """An AutoGen agent that holds one conversation with this memory; with `session`, it goes on with that one.

        `role` is a `Role`, its name or its settings, and `task` the id for memory that it keeps by task. With
        `learn="end"`, the manager hears nothing until the agent's `end` is awaited.
        """
        if learn not in ("turn", "end"):
            raise InvalidInputError(f"`learn` is turn or end, not {learn!r}.")
        if role is not None:
            from ltm.roles.discovery import resolve_role

            role = resolve_role(self.settings, role)
        session = None if session is None else checked_name(session, "The session")
        task = None if task is None else checked_name(task, "The task")
        return self._wiring.agent(session, role, task, at_end=learn == "end")

    def autogen_memory(self, *, learn: bool = False, name: str = "agent") -> AutoGenMemory:
        """For `AssistantAgent(memory=[...])`. History shows its changes under `name`."""
        from ltm.adapters.autogen import AutoGenMemory

        return AutoGenMemory(self._wiring.deps, checked_name(name, "The name"), self._wiring.notify, learns=learn)

    def attach(self, agent: Any) -> None:
        """Have an existing `AssistantAgent`, or a classic `ConversableAgent`, recall from this memory."""
        from ltm.adapters.autogen import attached

        attached(agent, self._wiring.deps, self._wiring.notify)

    def learn_from(self, agent: Any, *, speaker: str | None = None) -> None:
        """As `attach`, and also learn from what the user says to that agent. `speaker` is the user's name there."""
        from ltm.adapters.autogen import attached

        memory = attached(agent, self._wiring.deps, self._wiring.notify)
        memory.learns = True
        if speaker is not None:
            memory.is_the_user = speaker.__eq__

    def tools(self, access: Access = "write", *, name: str = "agent") -> list[Callable[..., Any]]:
        """The intents that this access allows, as functions for any agent. History shows its changes under `name`."""
        from ltm.adapters.tools import memory_tools

        if access not in ("none", "read", "write"):
            raise InvalidInputError(f"`access` is none, read or write, not {access!r}.")
        return memory_tools(self._wiring.deps, checked_name(name, "The name"), access)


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


def _run_sync(work: Coroutine[Any, Any, T]) -> T:
    from ltm.concurrency import run_sync  # asyncio takes longer to import than a listing takes

    return run_sync(work)


def _untraced(speaker: str, said: str) -> None:
    pass


def _reference(id_or_text: str) -> str:
    return limits.checked_text(id_or_text, "The fact's id or text", limits.MESSAGE_CHARS)


def _query(query: str, k: int) -> str:
    """Blank is no error: a search box is often empty."""
    limits.checked_number(k, "`k`", 1, limits.HITS)
    is_blank = isinstance(query, str) and not query.replace("\ufeff", "").strip()
    return "" if is_blank else limits.checked_text(query, "The query", limits.MESSAGE_CHARS)
