"""Every row that is kept for one user, for moving it between a folder and a database."""

from typing import Any, NamedTuple

from ltm.memory_store.backends.sql import Db, new_revision

# Each table's columns, and the one that orders its rows. That one's values are each database's own affair.
COLUMNS = {
    "changes": ("id, at, origin, said, undoes, imported_by, author, sources, messages, part_of", "id"),
    "edits": (
        "change_id, fact_id, before, after, position, learned_at, source, replaces, reason, tags, metadata, expires",
        "id",
    ),
    "pins": ("fact_id, pinned", "rowid"),
    "messages": ("id, session, speaker, text, at, summary, dated, learned, imported_by", "number"),
    "undone_messages": ("id, session, speaker, text, at, summary, dated, learned, imported_by", "number"),
    "jobs": ("id, said, at, asked, state, attempts, error, outcome, due, claim, after_change, author", "number"),
    "responses": ("id, chain, previous, at, size, items, said, turn", "at, id"),
    "deleted_messages": ("session, id", None),
    "erased": ("fact_id, first_change, last_change, at", None),
    "hidden": ("session, id, verdict", None),
    "titles": ("session, title", None),
    "partitions": ("session", None),
    "owed": ("session, id, author", None),
    "summaries": ("session, text, folded, at", None),
    "elsewhere": ('url, "user"', None),
}


class Dump(NamedTuple):
    last_change: int
    rows: dict[str, list[tuple[Any, ...]]]


class Tables:
    def __init__(self, db: Db) -> None:
        self._db = db

    def dump(self) -> Dump:
        rows = {}
        for table, (columns, order) in COLUMNS.items():
            found = self._db.execute(f"SELECT {columns} FROM {table}" + (f" ORDER BY {order}" if order else ""))
            rows[table] = found.fetchall() if order else sorted(found)
        return Dump(self._db.execute("SELECT coalesce(max(last_change), 0) FROM state").fetchone()[0], rows)

    def replace(self, dump: Dump) -> None:
        state = (new_revision(), new_revision(), dump.last_change)
        with self._db:
            self._db.execute("UPDATE state SET revision = ?, message_revision = ?, last_change = ?", state)
            for table, (columns, _) in COLUMNS.items():
                marks = ", ".join("?" for _ in columns.split(","))
                self._db.execute(f"DELETE FROM {table}")
                self._db.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", dump.rows[table])
