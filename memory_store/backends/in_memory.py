"""A store that lives in memory alone, for running the manager over facts that the caller keeps."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

from ltm.memory_store.backends.folder.sqlite import migrate
from ltm.memory_store.backends.folder.storage import FolderStorage
from ltm.memory_store.errors import StoreError
from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.owners import Owner
from ltm.memory_store.records import Change, Fact

T = TypeVar("T")


class InMemoryStorage(FolderStorage):
    def __init__(self, facts: Sequence[Fact]) -> None:
        # Read-only towards the disk, and under a path that cannot exist, so that no index is read or kept.
        super().__init__(Path(__file__), Owner("none"), read_only=True, notify=lambda _: None)
        self._facts = list(facts)
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        migrate(self._db)

    def facts(self) -> list[Fact]:
        return self._facts

    def require_writable(self) -> None:
        """Its facts can always be changed."""

    def locked(self, seconds: float = 0) -> NoReturn:
        raise StoreError("There is no folder to lock.")

    def peek(self, action: Callable[[Journal], T]) -> T:
        return self.read(lambda journal, _: action(journal))

    def write(self, action: Callable[[Journal, list[Fact]], T], *, slow: bool = False) -> T:
        with self._thread_lock:
            return action(Journal(self._db), self._facts)

    read = write

    def _save(self, journal: Journal, draft: Draft, facts: list[Fact], change: Change, past: Sequence[Change]) -> None:
        self._facts = facts

    def close(self) -> None:
        self._db.close()
