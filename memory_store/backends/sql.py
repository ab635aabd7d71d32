"""What the journal needs of a database. Its SQL keeps to what SQLite and PostgreSQL have in common."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Protocol

from ltm.memory_store.errors import StoreError

NO_END = 2**63 - 1


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Db(Protocol):
    """One user's tables. What is written within `with db:` is kept whole or not at all."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Rows: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...
    def __enter__(self) -> object: ...
    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> bool | None: ...


class DamagedRowError(StoreError, sqlite3.DatabaseError):
    """A folder treats it as any other damage to its database."""


def new_revision() -> bytes:
    return os.urandom(8)


def storable(values: Sequence[Any]) -> tuple[Any, ...]:
    """As PostgreSQL keeps them. Its text cannot hold NUL: users' is refused long before, but a model may write one."""
    return tuple(
        v.replace("\0", "\ufffd") if isinstance(v, str) else int(v) if isinstance(v, bool) else v for v in values
    )


def stored_time(stored: str) -> datetime:
    try:
        return datetime.fromisoformat(stored)
    except (TypeError, ValueError) as error:
        raise DamagedRowError("Could not decode a date in the database.") from error
