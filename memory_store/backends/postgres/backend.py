"""The database that holds every user's memory, and their tokens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ltm.memory_store.backends.base import Backend
from ltm.memory_store.backends.postgres.connections import Connections
from ltm.memory_store.backends.postgres.dialect import Transaction
from ltm.memory_store.backends.postgres.storage import PostgresStorage

_WAITING = """
    SELECT name FROM ltm.users WHERE id IN (SELECT owner FROM ltm.all_jobs WHERE state = 'waiting')
        AND NOT EXISTS (SELECT FROM ltm.all_turns WHERE owner = users.id AND until > now())
"""


class PostgresBackend(Backend):
    def __init__(self, url: str) -> None:
        self._connections = Connections(url)
        self.location = self._connections.location

    def open(self, user: str, *, read_only: bool, notify: Callable[[str], None]) -> PostgresStorage:
        return PostgresStorage(self._connections, user, read_only=read_only)

    def users(self) -> list[str]:
        return [name for (name,) in self._connections.query("SELECT name FROM ltm.users ORDER BY id")]

    def users_with_queued_messages(self) -> list[str]:
        return [name for (name,) in self._connections.query(_WAITING)]

    @contextmanager
    def tokens_table(self, *, writing: bool = False) -> Iterator[Transaction]:
        with self._connections.transaction(writing=writing) as connection:
            yield Transaction(connection)

    def is_up_to_date(self) -> bool:
        return self._connections.is_up_to_date()

    def check(self, *, writing: bool = False) -> None:
        self._connections.query("DELETE FROM ltm.all_vectors WHERE false" if writing else "SELECT 1")

    def close(self) -> None:
        self._connections.close()
