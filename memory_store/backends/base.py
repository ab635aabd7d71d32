"""What a back end implements. Nothing above this file knows a folder from a database.

A `Backend` holds every user and space, and opens a `Storage` for one. Each caller takes only the part that it needs.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Protocol, TypeVar

from ltm.memory_store import limits
from ltm.memory_store.backends.dump import Dump
from ltm.memory_store.backends.sql import Db
from ltm.memory_store.backends.vector_cache import VectorCache
from ltm.memory_store.errors import ConflictError, ReadOnlyError
from ltm.memory_store.facts.draft import Draft, Lookup
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.owners import Owner
from ltm.memory_store.records import Change, Fact, Origin

LOCK_SECONDS = 60
T = TypeVar("T")


class StorageReader(Protocol):
    """For search."""

    owner: Owner
    vectors: VectorCache

    def facts(self) -> list[Fact]:
        """The same list for as long as nothing changes; callers must not alter it."""

    def peek(self, action: Callable[[Journal], T]) -> T:
        """Run `action` on one consistent view of the journal, with no lock where that can be had."""


class QueueLease(Protocol):
    """For the learning queue, and for the pending messages of chats."""

    def hold(self) -> AbstractContextManager[bool]:
        """Whether this caller, of all processes, may work on the queue. A holder's death frees it."""

    def mark_waiting(self, is_waiting: bool) -> None:
        """Say whether `Backend.users_with_queued_messages` should name this user. The user's lock must be held."""


class InputLog(Protocol):
    """For the chat's input history."""

    def read(self) -> bytes: ...

    def write(self, data: bytes) -> None:
        """The user's lock must be held."""


class UserFiles(Protocol):
    """For erasure and editing: the files that hold a user's words."""

    def owned(self) -> list[Path]:
        """Those that `Storage.wipe` removes."""

    def stray_copies(self) -> list[Path]:
        """Damaged databases, unsaved edits and editors' backups."""

    def backups(self) -> list[Path]:
        """What looks like the user's own copy of the memory file. It is never deleted."""

    def editing_folder(self) -> AbstractContextManager[Path]:
        """A private folder for a copy that the user edits."""


class Storage(ABC, StorageReader):
    """One user's or space's facts and journal. It can be shared between threads."""

    location: str
    """For people to read. It holds no password."""
    why_read_only = ""
    """If not because it is incognito."""
    queue_lease: QueueLease
    input_log: InputLog
    files: UserFiles

    def __init__(self, owner: Owner, *, read_only: bool) -> None:
        self.owner, self.read_only = owner.checked(), read_only
        self._thread_lock = threading.RLock()
        self._facts: list[Fact] = []
        self._lookup: Lookup | None = None

    @abstractmethod
    def exists(self) -> bool:
        """Whether anything has been written to it, and not erased whole."""

    @abstractmethod
    def read(self, action: Callable[[Journal, list[Fact]], T]) -> T:
        """Run `action` on the current facts and a journal that agrees with them."""

    @abstractmethod
    def write(self, action: Callable[[Journal, list[Fact]], T], *, slow: bool = False) -> T:
        """Run `action`, which may call `commit`, with the user's lock held. With `slow`, it may compute for minutes."""

    @abstractmethod
    def locked(self, seconds: float = LOCK_SECONDS) -> AbstractContextManager[object]:
        """The user's lock, against every thread and process. Its holder may take it again."""

    @abstractmethod
    def restore(self, journal: Journal, dump: Dump, facts: list[Fact]) -> None:
        """Put another storage's contents in the place of these, for an action of `write`."""

    @abstractmethod
    def wipe(self) -> None:
        """Remove all that is kept for this user. The lock must be held."""

    @abstractmethod
    def _save(self, journal: Journal, draft: Draft, facts: list[Fact], change: Change, past: Sequence[Change]) -> None:
        """Keep the facts in this order, with the draft's entries as one change."""

    @property
    def cached_facts(self) -> int:
        return len(self._facts)

    def require_writable(self) -> None:
        if self.read_only:
            raise ReadOnlyError(self.why_read_only) if self.why_read_only else ReadOnlyError()

    def draft(self, journal: Journal, at: datetime, source: str | None = None) -> Draft:
        """A draft of the current facts, for an action of `write`."""
        lookup, self._lookup = self._lookup, None  # a draft that is never committed leaves it wrong
        return Draft(self._facts, journal, at, source, lookup)

    def commit(
        self, journal: Journal, draft: Draft, origin: Origin, undoes: int | None = None, past: Sequence[Change] = ()
    ) -> None:
        facts = draft.facts
        if not draft.is_a_change and not past and facts == self._facts:
            self._lookup = draft.lookup
            return
        number = journal.last_change_id() + len(past) + 1
        change = Change(
            number, draft.at, origin, (), draft.source, undoes, draft.by, draft.messages or 0, draft.part_of
        )
        self._save(journal, draft, facts, change, past)
        self._lookup = draft.lookup if draft.only_appends else None
        pins = journal.pins() if draft.merged else {}
        if handed_on := {heir: True for gone, heir in draft.merged.items() if pins.get(gone)}:
            journal.set_pins(handed_on)

    def _require_room_for(self, size: int) -> None:
        if size > limits.FILE_BYTES:
            raise ConflictError(f"{self.location} would grow past the limit of {limits.FILE_BYTES // 10**6} MB.")


class Backend(ABC):
    """Where every user's memory is kept, and what belongs to no single one of them."""

    location: str
    folder: Path | None = None
    """None for a database."""

    @abstractmethod
    def open(self, owner: Owner, *, read_only: bool, notify: Callable[[str], None]) -> Storage:
        """Reads and writes nothing."""

    @abstractmethod
    def owners(self) -> list[Owner]:
        """All users and spaces for whom something may be kept."""

    @abstractmethod
    def users_with_queued_messages(self) -> list[str]:
        """It may name more than those."""

    @abstractmethod
    def tokens_table(self, *, writing: bool = False) -> AbstractContextManager[Db]:
        """One transaction on the table of tokens."""

    @abstractmethod
    def close(self) -> None:
        """Release connections. The next use makes new ones."""

    def facts_of(self, storages: Sequence[StorageReader]) -> list[list[Fact]]:
        """Of several of its own storages, in one go where that is faster."""
        return [storage.facts() for storage in storages]

    def stamp_of_tokens(self) -> object:
        """Equal to an earlier stamp only if no token has changed. None where that cannot be told at once."""
        return None

    def identity(self) -> str:
        """Tells a database from others, however its URL is spelled. A folder needs none."""
        return ""

    def is_up_to_date(self) -> bool:
        """False if merely reading it would first make or upgrade its tables."""
        return True

    def check(self, *, writing: bool = False) -> None:
        """Raise StoreError if it cannot be used now. This changes nothing."""
        with self.tokens_table() as db:
            db.execute("SELECT 1")
