"""Runs the journal's SQL, which is written for SQLite, within one PostgreSQL transaction."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

from ltm.memory_store.backends.postgres.connections import Connection
from ltm.memory_store.backends.sql import Rows, storable


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.has_written = False

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Rows:
        cursor = self.connection.execute(_translated(sql), storable(parameters) or None)
        self.has_written |= cursor.description is None and cursor.rowcount > 0
        return cursor

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        listed = list(map(storable, rows))
        if len(listed) == 1:
            self.execute(sql, listed[0])
        elif listed:
            self.connection.cursor().executemany(_translated(sql), listed)
            self.has_written = True

    def __enter__(self) -> None:
        """All of it is one transaction already."""

    def __exit__(self, *exception: object) -> None:
        pass


@lru_cache(maxsize=256)
def _translated(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(numbers)}", sql).replace(" LIKE ", " ILIKE ")
