"""A pool of connections to PostgreSQL, and the transactions that run on them."""

import logging
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from ltm.memory_store.backends.base import LOCK_SECONDS
from ltm.memory_store.backends.postgres.schema import bring_up_to_date, is_up_to_date, require_known
from ltm.memory_store.errors import InvalidInputError, LtmError, StoreError

Connection = psycopg.Connection[Any]
MOST_CONNECTIONS = 10
_MOST_WRITERS = 7  # they may all be waiting for locks
_WAIT_SECONDS, _POLL_SECONDS = 30, 0.1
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

logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())  # its failures reach the caller as errors


class Connections:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # its message may quote the password
            raise InvalidInputError(
                "--store or LTM_STORE has a part that PostgreSQL does not know, or a % that is not written as %25."
            ) from None
        self._parameters: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "UTF8", "autocommit": True}
        place = ":".join(str(given[name]) for name in ("host", "port") if name in given)
        self.location = f"postgresql://{place}/{given.get('dbname', '')}"
        self._lock = threading.Lock()
        self._last_failure: deque[tuple[float, Exception]] = deque(maxlen=1)
        self._pool: ConnectionPool[Connection] | None = None
        self._close_pool: Callable[[], object] = lambda: None
        self._process, self._writers = os.getpid(), threading.Semaphore(_MOST_WRITERS)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """One statement that may safely be run twice."""
        with self._opened_by(sql, parameters) as cursor:
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self, *, writing: bool, lock_seconds: float = LOCK_SECONDS) -> Iterator[Connection]:
        begin = _WRITE.format(lock_seconds * 1000) if writing else _READ
        with self._as_a_writer() if writing else nullcontext(), self._opened_by(begin) as cursor:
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
            with psycopg.connect(**self._parameters) as connection:
                return is_up_to_date(connection)
        except psycopg.Error as error:
            raise self._explained(error) from None

    def close(self) -> None:
        with self._lock:
            self._close_pool()
            self._pool = None

    @contextmanager
    def _opened_by(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[psycopg.Cursor[Any]]:
        """The first statement is tried twice, in place of the pool's own check, which would cost each a round trip."""
        try:
            for may_retry in (True, False):
                with self._borrowed() as connection:
                    try:
                        cursor = connection.execute(sql, parameters or None)
                    except psycopg.Error:
                        if not (connection.broken and may_retry):
                            raise
                        self.close()  # the database was restarted, so the others are stale too
                        continue
                    yield cursor
                    return
        except psycopg.errors.LockNotAvailable:
            raise StoreError(f"Another process has held this user's lock in {self.location} too long.") from None
        except psycopg.Error as error:
            raise self._explained(error) from None

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        started = time.monotonic()
        while time.monotonic() < started + _WAIT_SECONDS:
            pool = self._open_pool()
            try:
                connection = pool.getconn(_POLL_SECONDS)
            except (PoolTimeout, PoolClosed):
                for failed_at, error in list(self._last_failure):
                    if failed_at >= started:
                        raise self._explained(error) from None
                continue
            try:
                yield connection
            finally:
                pool.putconn(connection)  # it rolls back what was not committed
            return
        raise self._busy()

    def _open_pool(self) -> ConnectionPool[Connection]:
        with self._lock:
            if self._pool is None or self._process != os.getpid():  # after a fork, they are the parent's
                self._process = os.getpid()
                self._pool = ConnectionPool(
                    # A prepared statement would keep the plan that it got while its table was small.
                    kwargs=self._parameters | {"prepare_threshold": None, "cursor_factory": psycopg.RawCursor},
                    connection_class=_reporting_to(self._last_failure),
                    min_size=0,
                    max_size=MOST_CONNECTIONS,
                    reconnect_timeout=0,  # or it would back off for minutes after an outage
                    open=True,
                )
                self._close_pool = weakref.finalize(self, _close, self._pool, self._process)
            return self._pool

    @contextmanager
    def _as_a_writer(self) -> Iterator[None]:
        if not self._writers.acquire(timeout=_WAIT_SECONDS):
            raise self._busy()
        try:
            yield
        finally:
            self._writers.release()

    def _busy(self) -> StoreError:
        return StoreError(f"All connections to {self.location} were busy for {_WAIT_SECONDS} s.")

    def _explained(self, error: Exception) -> StoreError:
        """Only the first line: the details quote rows."""
        if str(error).startswith("index row size"):
            return StoreError("A conversation's id and a message's id together are past the limit of 2,600 bytes.")
        reason = (str(error).splitlines() or [type(error).__name__])[0].rpartition("failed: ")[2]
        reason = " ".join(reason.removeprefix("FATAL:").split()).rstrip(".")
        return StoreError(f"Cannot use {self.location}: {reason}.")


def _reporting_to(failures: deque[tuple[float, Exception]]) -> type[Connection]:
    """The pool connects in the background, so its callers would get a time-out in place of "wrong password"."""

    class Reporting(Connection):
        @classmethod
        def connect(cls, *arguments: Any, **options: Any) -> Any:
            try:
                with ExitStack() as on_failure:
                    connection = on_failure.enter_context(super().connect(*arguments, **options))
                    bring_up_to_date(connection)
                    on_failure.pop_all()
            except (psycopg.Error, LtmError) as error:
                failures.append((time.monotonic(), error))
                raise
            return connection

    return Reporting


def _close(pool: ConnectionPool[Connection], process: int) -> None:
    if process == os.getpid():
        pool.close(timeout=0)
