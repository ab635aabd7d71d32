"""The table of the proxy's responses, from which a client may go on by `previous_response_id`."""

import time
from typing import NamedTuple

from ltm.memory_store.backends.sql import Db

DAYS_KEPT = 30
_CHARS_KEPT = 100_000_000


class StoredResponse(NamedTuple):
    id: str
    chain: str
    """The id of the first response of its conversation."""
    previous: str | None
    items: str
    """The ids of its output, with spaces between them."""
    said: str | None
    """The words in it, for erasure to search."""
    turn: str | None
    """Its input and the response, as JSON. None if they are too private for the store."""


class ResponsesTable:
    def __init__(self, db: Db) -> None:
        self._db = db

    def chain_of(self, response_id: str) -> list[StoredResponse]:
        """All of its conversation, with every branch."""
        rows = self._db.execute(
            "SELECT at, id, chain, previous, items, said, turn FROM responses "
            "WHERE chain = (SELECT chain FROM responses WHERE id = ?)",
            (response_id,),
        ).fetchall()
        return [StoredResponse(*row[1:]) for row in rows] if any(row[0] > _oldest_kept() for row in rows) else []

    def by_item(self) -> dict[str, str]:
        """The id of the response that each item belongs to."""
        rows = self._db.execute("SELECT id, items FROM responses")
        return {item: response_id for response_id, items in rows for item in items.split()}

    def texts(self) -> list[str]:
        return [said for (said,) in self._db.execute("SELECT said FROM responses ORDER BY at, id") if said]

    def add(self, response: StoredResponse) -> None:
        """Conversations go whole, the idlest first, since half of one is of no use."""
        chains = "SELECT chain, max(at), sum(size) FROM responses GROUP BY chain ORDER BY 2 DESC"
        previous = self._db.execute("SELECT id FROM responses WHERE id = ?", (response.previous or "",)).fetchone()
        if response.previous and not previous:  # it was erased meanwhile
            return
        with self._db:
            self._db.execute(
                "INSERT INTO responses (id, chain, previous, items, said, turn, at, size) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (*response, time.time(), len(response.turn or "")),
            )
            total = 0
            for chain, at, size in self._db.execute(chains).fetchall():
                total += size
                if at <= _oldest_kept() or total > _CHARS_KEPT:
                    self._db.execute("DELETE FROM responses WHERE chain = ?", (chain,))

    def delete(self, response_id: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM responses WHERE id = ?", (response_id,))

    def erase(self) -> None:
        """All of them: any reply or tool call may repeat a fact, in any words."""
        with self._db:
            self._db.execute("DELETE FROM responses")


def _oldest_kept() -> float:
    return time.time() - DAYS_KEPT * 86_400
