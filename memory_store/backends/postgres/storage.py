"""One user's rows. A write is one transaction that begins by locking the user's row in `users`."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TypeVar
from weakref import proxy

from ltm.memory_store.backends.base import LOCK_SECONDS, Storage
from ltm.memory_store.backends.dump import Dump
from ltm.memory_store.backends.postgres.connections import Connections
from ltm.memory_store.backends.postgres.dialect import Transaction
from ltm.memory_store.backends.postgres.lease import RowLease
from ltm.memory_store.backends.postgres.vectors import VectorRows
from ltm.memory_store.backends.sql import new_revision
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.owners import Owner
from ltm.memory_store.records import Change, Fact

T = TypeVar("T")
_BECOME = "set_config('ltm.owner', id::text, true)"


class PostgresStorage(Storage):
    def __init__(self, connections: Connections, owner: Owner, *, read_only: bool) -> None:
        super().__init__(owner, read_only=read_only)
        self._connections, self._key = connections, [self.owner.name, int(self.owner.is_space)]
        self.location, self.vectors = connections.location, VectorRows(self)
        self.queue_lease, self.input_log, self.files = RowLease(connections, self.owner), _InputRow(self), _NoFiles()
        self._open: Transaction | None = None
        self._revision = b""
        self._bytes: int | None = None

    def facts(self) -> list[Fact]:
        """One round trip while nothing has changed."""
        with self._thread_lock:
            return self.facts_at(None if self._open else self._stored_revision())

    def facts_at(self, revision: bytes | None) -> list[Fact]:
        """`revision` has just been read from the database."""
        with self._thread_lock:
            return self._facts if revision == self._revision else self.read(lambda _, facts: facts)

    def exists(self) -> bool:
        return bool(self._stored_revision())

    def peek(self, action: Callable[[Journal], T]) -> T:
        with self.reading() as db:
            return action(Journal(db))

    def read(self, action: Callable[[Journal, list[Fact]], T]) -> T:
        with self.reading() as db:
            return action(Journal(db), self._current_facts(db))

    def write(self, action: Callable[[Journal, list[Fact]], T], *, slow: bool = False) -> T:
        with self.locked() as db:
            if slow:
                db.execute("SET LOCAL idle_in_transaction_session_timeout = '30min'")
            return action(Journal(db), self._current_facts(db))

    def reading(self) -> AbstractContextManager[Transaction]:
        return self._transaction(writing=False)

    def locked(self, seconds: float = LOCK_SECONDS) -> AbstractContextManager[Transaction]:
        self.require_writable()
        return self._transaction(writing=True, seconds=seconds)

    def restore(self, journal: Journal, dump: Dump, facts: list[Fact]) -> None:
        journal.tables.replace(dump)
        self._set_order(facts)

    def wipe(self) -> None:
        with self.locked() as db:
            db.execute("DELETE FROM state")  # and with it every row of that owner

    def _save(self, journal: Journal, draft: Draft, facts: list[Fact], change: Change, past: Sequence[Change]) -> None:
        kept, size = (len(self._facts), self._bytes) if draft.only_appends and self._bytes else (0, 0)
        size += len(pipe_format.render(fact.text for fact in facts[kept:]).encode())
        self._require_room_for(size)  # so that it can always move back to a file
        if draft.is_a_change or past:
            journal.record(change, draft.entries, past, draft.sources)
        if not draft.only_appends:
            self._set_order(facts)
        # Should the transaction fail, no row will ever have this revision, and the next read starts afresh.
        self._revision, self._facts, self._bytes = journal.revision(), facts, size

    def _stored_revision(self) -> bytes:
        rows = self._connections.query("SELECT revision FROM ltm.users WHERE name = $1 AND is_space = $2", self._key)
        return bytes(rows[0][0]) if rows else b""

    def _set_order(self, facts: list[Fact]) -> None:
        with self.locked() as db:
            order = " ".join(fact.id for fact in facts)
            db.execute("UPDATE state SET fact_order = ?, revision = ?", (order, new_revision()))

    def _current_facts(self, db: Transaction) -> list[Fact]:
        """Facts that were added since the order was last written come last, so an add need not rewrite it."""
        journal = Journal(db)
        if (revision := journal.revision()) != self._revision:
            ordered = (fact_id for (order,) in db.execute("SELECT fact_order FROM state") for fact_id in order.split())
            places = {fact_id: place for place, fact_id in enumerate(ordered)}
            facts = sorted(journal.current_facts(), key=lambda fact: places.get(fact.id, len(places)))
            self._revision, self._facts, self._bytes, self._lookup = revision, facts, None, None
        return self._facts

    @contextmanager
    def _transaction(self, *, writing: bool, seconds: float = LOCK_SECONDS) -> Iterator[Transaction]:
        """One inside another is the same one, so a user never takes two connections."""
        with self._thread_lock:
            if self._open:
                yield self._open
                return
            with self._connections.transaction(writing=writing, lock_seconds=seconds) as connection:
                db, lock = Transaction(connection), "FOR NO KEY UPDATE" if writing else ""
                query = f"SELECT {_BECOME} FROM users WHERE name = ? AND is_space = ? {lock}"
                is_known = db.execute(query, self._key).rowcount
                if writing and not is_known:
                    db.execute(
                        "INSERT INTO users (name, is_space, revision, message_revision) VALUES (?1, ?2, ?3, ?3) "
                        "ON CONFLICT (name, is_space) DO UPDATE SET last_change = users.last_change "
                        f"RETURNING {_BECOME}",
                        [*self._key, new_revision()],
                    )
                self._open = db
                try:
                    yield db
                finally:
                    self._open = None
                if writing and not is_known and not db.has_written:
                    connection.rollback()  # or a user who was just erased would have a row again


class _InputRow:
    def __init__(self, storage: PostgresStorage) -> None:
        self._storage: PostgresStorage = proxy(storage)  # no cycle, so an idle user's memory is freed at once

    def read(self) -> bytes:
        with self._storage.reading() as db:
            return b"".join(lines.encode() for (lines,) in db.execute("SELECT lines FROM typed"))

    def write(self, data: bytes) -> None:
        with self._storage.locked() as db:
            db.execute("DELETE FROM typed")
            db.executemany("INSERT INTO typed VALUES (?)", [(data.decode(errors="replace"),)] if data else [])


class _NoFiles:
    def owned(self) -> list[Path]:
        return []

    stray_copies = backups = owned

    @contextmanager
    def editing_folder(self) -> Iterator[Path]:
        """It goes, with an editor's backups, unless it holds edits that could not be saved."""
        folder = Path(tempfile.mkdtemp(prefix="ltm-"))
        try:
            yield folder
        finally:
            if not any(folder.glob("editing-*.txt")):
                shutil.rmtree(folder, ignore_errors=True)
