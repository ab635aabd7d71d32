"""The database that holds every user's and space's memory, and their tokens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ltm.memory_store.backends.base import Backend, StorageReader
from ltm.memory_store.backends.postgres.connections import Connections
from ltm.memory_store.backends.postgres.dialect import Transaction
from ltm.memory_store.backends.postgres.storage import PostgresStorage
from ltm.memory_store.owners import Owner
from ltm.memory_store.records import Fact

_WAITING = """
    SELECT name FROM ltm.users WHERE is_space = 0 AND id IN (SELECT owner FROM ltm.all_jobs WHERE state = 'waiting')
        AND NOT EXISTS (SELECT FROM ltm.all_turns WHERE owner = users.id AND until > now())
"""


class PostgresBackend(Backend):
    def __init__(self, url: str) -> None:
        self._connections = Connections(url)
        self.location = self._connections.location

    def open(self, owner: Owner, *, read_only: bool, notify: Callable[[str], None]) -> PostgresStorage:
        return PostgresStorage(self._connections, owner, read_only=read_only)

    def owners(self) -> list[Owner]:
        rows = self._connections.query("SELECT name, is_space FROM ltm.users ORDER BY is_space, id")
        return [Owner(name, bool(is_space)) for name, is_space in rows]

    def facts_of(self, storages: Sequence[StorageReader]) -> list[list[Fact]]:
        own = [storage for storage in storages if isinstance(storage, PostgresStorage)]
        if len(own) < max(len(storages), 2):
            return super().facts_of(storages)
        names = [storage.owner.name for storage in own]
        marks = ", ".join(f"${number + 1}" for number in range(len(names)))
        query = f"SELECT name, is_space, revision FROM ltm.users WHERE name IN ({marks})"
        revisions = {Owner(name, bool(kind)): each for name, kind, each in self._connections.query(query, names)}
        return [storage.facts_at(revisions.get(storage.owner, b"")) for storage in own]

    def users_with_queued_messages(self) -> list[str]:
        return [name for (name,) in self._connections.query(_WAITING)]

    @contextmanager
    def tokens_table(self, *, writing: bool = False) -> Iterator[Transaction]:
        with self._connections.transaction(writing=writing) as connection:
            yield Transaction(connection)

    def identity(self) -> str:
        """The microsecond at which its schema was made, which a dump keeps."""
        query = "SELECT (extract(epoch FROM at) * 1000000)::bigint FROM ltm.migrations WHERE number = 1"
        return str(self._connections.query(query)[0][0])

    def is_up_to_date(self) -> bool:
        return self._connections.is_up_to_date()

    def check(self, *, writing: bool = False) -> None:
        self._connections.query("DELETE FROM ltm.all_vectors WHERE false" if writing else "SELECT 1")

    def close(self) -> None:
        self._connections.close()
