"""The right to work on one user's queue, as a lease that its holder keeps renewing.

It needs no connection while a model thinks, outlasts a restart of the database, and lapses whether its server was
killed, cut off or frozen. A server that wakes up late cannot write, since the job's claim has passed on.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ltm.memory_store.backends.postgres.connections import Connections
from ltm.memory_store.errors import StoreError
from ltm.memory_store.owners import Owner

LEASE_SECONDS = 10
_RENEWALS_PER_LEASE = 5
_UNTIL = "now() + make_interval(secs => $3)"
_TAKE = f"""
    INSERT INTO ltm.all_turns AS turn (owner, holder, until) SELECT id, $2, {_UNTIL} FROM ltm.users
        WHERE name = $1 AND is_space = $4
    ON CONFLICT (owner) DO UPDATE SET holder = $2, until = {_UNTIL} WHERE turn.until < now() OR turn.holder = $2
    RETURNING owner
"""
_OURS = "WHERE owner = $1 AND holder = $2"


class RowLease:
    def __init__(self, connections: Connections, owner: Owner) -> None:
        self._query, self._owner = connections.query, owner

    @contextmanager
    def hold(self) -> Iterator[bool]:
        holder, ended = os.urandom(8).hex(), threading.Event()
        taken = self._query(_TAKE, [self._owner.name, holder, LEASE_SECONDS, int(self._owner.is_space)])
        if not taken:
            yield False
            return
        ours = [taken[0][0], holder]

        def renew() -> None:
            while not ended.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
                with suppress(StoreError):
                    self._query(f"UPDATE ltm.all_turns SET until = {_UNTIL} {_OURS}", [*ours, LEASE_SECONDS])

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield True
        finally:
            ended.set()
            with suppress(StoreError):
                self._query(f"DELETE FROM ltm.all_turns {_OURS}", ours)

    def mark_waiting(self, is_waiting: bool) -> None:
        """An index on the jobs already tells."""
