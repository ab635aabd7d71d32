"""Connections to PostgreSQL, made when they are needed and then reused.

psycopg's own pool connects in the background, so its callers would get a time-out in place of "wrong password", and it
backs off for minutes after an outage.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from ltm.memory_store.backends.base import LOCK_SECONDS
from ltm.memory_store.backends.postgres.schema import bring_up_to_date, is_up_to_date, require_known
from ltm.memory_store.errors import InvalidInputError, LtmError, StoreError

Connection = psycopg.Connection[Any]
MOST_CONNECTIONS = 10
_MOST_WRITERS = 7  # they may all be waiting for locks
_WAIT_SECONDS = 30
# The URL can override each. With them, a host that has vanished is an error within half a minute.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "application_name": "ltm",
}
# All are local to the transaction, as a pooler such as PgBouncer needs.
# Users differ too much in size for the planner to guess. So each step goes by index, and no join is quadratic.
_SETTINGS = """
    SET LOCAL search_path = ltm; SET LOCAL ltm.owner = 0; SET LOCAL enable_seqscan = off;
    SET LOCAL enable_nestloop = off; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off
"""
_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}"
# A frozen server must not keep a user's lock, nor an old one write after a newer one has migrated.
_WRITE = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SET LOCAL lock_timeout = {{:.0f}};
    SET LOCAL idle_in_transaction_session_timeout = '{LOCK_SECONDS}s'; SELECT FROM ltm.migrations
"""


class Connections:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # its message may quote the password
            raise InvalidInputError(
                "--store or LTM_STORE has a part that PostgreSQL does not know, or a % that is not written as %25."
            ) from None
        self._parameters: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "UTF8"}
        place = ":".join(str(given[name]) for name in ("host", "port") if name in given)
        self.location = f"postgresql://{place}/{given.get('dbname', '')}"
        self._start_afresh()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """One statement that may safely be run twice."""
        with self._opened_by(sql, parameters) as cursor:
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self, *, writing: bool, lock_seconds: float = LOCK_SECONDS) -> Iterator[Connection]:
        begin = _WRITE.format(lock_seconds * 1000) if writing else _READ
        with self._one_of(self._writers) if writing else nullcontext(), self._opened_by(begin) as cursor:
            connection = cursor.connection
            if writing:
                require_known(cursor.set_result(-1).rowcount)
            yield connection
            if connection.info.transaction_status == TransactionStatus.INERROR or connection.closed:
                raise StoreError(f"Cannot use {self.location}: a statement failed. Memory is as it was.")
            try:
                connection.commit()
            except psycopg.OperationalError:
                if writing:
                    raise StoreError(
                        f"The connection to {self.location} broke at the end of a write, which may or may not have "
                        "been saved. Check before you repeat it."
                    ) from None

    def is_up_to_date(self) -> bool:
        try:
            with psycopg.connect(autocommit=True, **self._parameters) as connection:
                return is_up_to_date(connection)
        except psycopg.Error as error:
            raise self._explained(error) from None

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _opened_by(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[psycopg.Cursor[Any]]:
        if self._process != os.getpid():  # after a fork, they are the parent's
            self._start_afresh()
        cursor = None
        with self._one_of(self._free):
            try:
                yield (cursor := self._on_an_idle_one(sql, parameters) or self._on_a_new_one(sql, parameters))
            except psycopg.errors.LockNotAvailable:
                raise StoreError(f"Another process has held this user's lock in {self.location} too long.") from None
            except psycopg.Error as error:
                raise self._explained(error) from None
            finally:
                if cursor:
                    self._put_back(cursor.connection)

    @contextmanager
    def _one_of(self, places: threading.Semaphore) -> Iterator[None]:
        if not places.acquire(timeout=_WAIT_SECONDS):
            raise StoreError(f"All connections to {self.location} were busy for {_WAIT_SECONDS} s.")
        try:
            yield
        finally:
            places.release()

    def _start_afresh(self) -> None:
        self._idle: list[Connection] = []
        self._free, self._writers = threading.Semaphore(MOST_CONNECTIONS), threading.Semaphore(_MOST_WRITERS)
        self._process = os.getpid()

    def _on_an_idle_one(self, sql: str, parameters: Sequence[Any]) -> psycopg.Cursor[Any] | None:
        """None if there is none, or if the database has been restarted since it was made."""
        try:
            connection = self._idle.pop()
        except IndexError:
            return None
        try:
            return connection.execute(sql, parameters or None)
        except psycopg.Error:
            is_stale = connection.broken
            connection.close()
            if not is_stale:
                raise
        self.close()
        return None

    def _on_a_new_one(self, sql: str, parameters: Sequence[Any]) -> psycopg.Cursor[Any]:
        # A prepared statement would keep the plan that it got while its table was small.
        connection = psycopg.connect(
            autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, **self._parameters
        )
        try:
            bring_up_to_date(connection)
            return connection.execute(sql, parameters or None)
        except BaseException as error:
            connection.close()
            if isinstance(error, LtmError):
                raise self._explained(error) from None
            raise

    def _put_back(self, connection: Connection) -> None:
        with suppress(psycopg.Error):
            if connection.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                connection.rollback()
        is_ready = connection.info.transaction_status == TransactionStatus.IDLE
        self._idle.append(connection) if is_ready else connection.close()

    def _explained(self, error: Exception) -> StoreError:
        """Only the first line: the details quote rows."""
        if str(error).startswith("index row size"):
            return StoreError("A conversation's id and a message's id together are past the limit of 2,600 bytes.")
        reason = (str(error).splitlines() or [type(error).__name__])[0].rpartition("failed: ")[2]
        reason = " ".join(reason.removeprefix("FATAL:").split()).rstrip(".")
        return StoreError(f"Cannot use {self.location}: {reason}.")
