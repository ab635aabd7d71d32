"""The SQLite database beside a memory file: ids, dates, sources and history.

It is a log of edits. A fact's present state is its newest edit, so taking a change back is deleting its rows.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from ltm.memory_store.errors import StoreError
from ltm.memory_store.job_log import JobLog
from ltm.memory_store.message_log import MessageLog
from ltm.memory_store.records import Change, Edit, Fact, Origin, Reason
from ltm.memory_store.schema import MIGRATIONS, stored_time

_FACT = "fact_id, after, learned_at, source, replaces"
_NO_END = 2**63 - 1


class Entry(NamedTuple):
    """An edit with what is needed to reverse it."""

    fact_id: str
    before: str | None
    after: Fact | None
    position: int | None = None
    reason: Reason | None = None

    @property
    def edit(self) -> Edit:
        return Edit(self.fact_id, self.before, self.after.text if self.after else None, self.reason)


class Retirement(NamedTuple):
    """A text that a fact once had, and how it went."""

    fact_id: str
    text: str
    source: str | None
    at: datetime
    origin: Origin
    said: str | None


def is_damage(error: sqlite3.DatabaseError) -> bool:
    """Whether the database itself is at fault, and not the disk or another process."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    signs = ("no such table", "no such column", "Could not decode", "unsupported file format")
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith(signs)


@contextmanager
def open_journal(path: Path, *, scratch_copy: bool = False) -> Iterator["Journal"]:
    """Open for one operation: no connection outlives the lock, so a replaced database is never missed."""
    if not scratch_copy and not path.exists():
        path.touch(mode=0o600)
    with closing(sqlite3.connect(":memory:" if scratch_copy else path, timeout=30)) as db:
        if scratch_copy and path.exists():
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as original:
                original.backup(db)
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{path} has format version {version}, from a newer ltm; this one reads up to {len(MIGRATIONS)}. "
                "Upgrade ltm. Nothing was changed."
            )
        db.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;")
        migrate(db, version)
        yield Journal(db)


def migrate(db: sqlite3.Connection, version: int = 0) -> None:
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")


@contextmanager
def peek_at_journal(path: Path) -> Iterator["Journal"]:
    """One consistent view, with no write and no migration. Raises sqlite3.Error if that cannot be had."""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=1)) as db:
        db.execute("BEGIN")
        if db.execute("PRAGMA user_version").fetchone()[0] != len(MIGRATIONS):
            raise sqlite3.OperationalError("another format version")
        yield Journal(db)


class Journal:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.messages = MessageLog(db)
        self.jobs = JobLog(db)

    def revision(self) -> bytes:
        """Differs after every write, so that a reader knows whether what it holds is current."""
        return bytes(self._db.execute("SELECT max(revision) FROM state").fetchone()[0] or b"")

    def last_change_id(self) -> int:
        """A number is never given twice, also after its change was erased."""
        return int(self._db.execute("SELECT coalesce(max(last_change), 0) FROM state").fetchone()[0])

    def current_facts(self) -> list[Fact]:
        newest = "SELECT max(id) FROM edits GROUP BY fact_id"
        rows = self._db.execute(f"SELECT {_FACT} FROM edits WHERE id IN ({newest}) AND after IS NOT NULL ORDER BY id")
        return [_fact(*row) for row in rows]

    def removed_facts(self) -> dict[str, str]:
        """The last text of each fact that is gone, with its id."""
        newest = "SELECT max(id) FROM edits GROUP BY fact_id"
        return dict(self._db.execute(f"SELECT before, fact_id FROM edits WHERE id IN ({newest}) AND after IS NULL"))

    def retirements(self) -> list[Retirement]:
        """Every removal and replacement, oldest first, also if undone; but not where reflection only moved words."""
        rows = self._db.execute(
            """
            SELECT fact_id, before, at, origin, said,
                (SELECT source FROM edits old WHERE old.fact_id = edits.fact_id AND old.after = edits.before)
            FROM edits JOIN changes ON changes.id = change_id
            WHERE before IS NOT NULL AND coalesce(reason, '') NOT IN ('duplicate', 'split')
                AND NOT EXISTS (SELECT 1 FROM changes undone WHERE undone.id = changes.undoes AND origin = 'reflection')
            ORDER BY edits.id
            """
        )
        return [Retirement(id_, text, source, stored_time(at), *cause) for id_, text, at, *cause, source in rows]

    def pins(self) -> dict[str, bool]:
        """The facts that the user has pinned (True) or unpinned (False), by id."""
        return {fact_id: bool(pinned) for fact_id, pinned in self._db.execute("SELECT * FROM pins ORDER BY rowid")}

    def set_pins(self, pins: Mapping[str, bool]) -> None:
        with self._writing():
            self._db.executemany("INSERT OR REPLACE INTO pins VALUES (?, ?)", pins.items())

    def knows(self, fact_id: str) -> bool:
        return self._db.execute("SELECT 1 FROM edits WHERE fact_id = ?", (fact_id,)).fetchone() is not None

    def fact_before(self, fact_id: str, change_id: int) -> Fact | None:
        """The fact as it last stood before that change."""
        row = self._db.execute(
            f"SELECT {_FACT} FROM edits WHERE fact_id = ? AND change_id < ? AND after IS NOT NULL ORDER BY id DESC",
            (fact_id, change_id),
        ).fetchone()
        return _fact(*row) if row else None

    def entries(self, change_id: int | None = None) -> Iterator[tuple[int, Entry]]:
        """Each entry with its change's id, oldest first."""
        where, arguments = ("WHERE change_id = ?", [change_id]) if change_id else ("", [])
        query = f"SELECT change_id, before, position, {_FACT} FROM edits {where} ORDER BY id"
        for change, before, position, *fact in self._db.execute(query, arguments):
            yield change, Entry(fact[0], before, None if fact[1] is None else _fact(*fact), position)

    def changes(self, limit: int | None = None, before: int | None = None) -> list[Change]:
        """The newest changes, or the newest before that one, oldest first."""
        query = "SELECT id, at, origin, said, undoes, author FROM changes WHERE id < ? ORDER BY id DESC LIMIT ?"
        rows = self._db.execute(query, (before or _NO_END, limit or _NO_END)).fetchall()[::-1]
        edits = defaultdict(list)
        query = (
            "SELECT change_id, fact_id, before, after, reason FROM edits WHERE change_id BETWEEN ? AND ? ORDER BY id"
        )
        for change_id, *edit in self._db.execute(query, (rows[0][0], rows[-1][0])) if rows else ():
            edits[change_id].append(Edit(*edit))
        return [Change(id_, stored_time(at), origin, tuple(edits[id_]), *rest) for id_, at, origin, *rest in rows]

    def imported_change_ids(self) -> set[int]:
        return {row[0] for row in self._db.execute("SELECT id FROM changes WHERE imported_by IS NOT NULL")}

    def record(self, change: Change, entries: Sequence[Entry], past: Sequence[Change] = ()) -> None:
        """Write a change. `past` is history that an import brings along; it takes the ids just before."""
        ids = {old.id: change.id - len(past) + index for index, old in enumerate(past)}
        with self._writing():
            self._db.execute("UPDATE state SET last_change = ?", (change.id,))
            for old in past:
                renumbered = replace(old, id=ids[old.id], undoes=ids.get(old.undoes or 0))
                self._insert(renumbered, (_past_entry(old, edit) for edit in old.edits), imported_by=change.id)
            self._insert(change, entries)

    def discard(self, change_id: int) -> None:
        """Take back a change whose file never got written."""
        ids = "SELECT id FROM changes WHERE ?1 IN (id, imported_by)"
        with self._writing():
            self._db.execute(f"DELETE FROM edits WHERE change_id IN ({ids})", (change_id,))
            self._db.execute(f"DELETE FROM changes WHERE id IN ({ids})", (change_id,))

    def erase(self, texts: Iterable[str], messages: Iterable[str]) -> None:
        """Remove these fact texts and messages from every row, then from the free pages."""
        with self._writing():
            self._db.execute("CREATE TEMP TABLE doomed (text TEXT PRIMARY KEY)")
            self._db.executemany("INSERT OR IGNORE INTO doomed VALUES (?)", [(text,) for text in texts])
            self._db.execute("UPDATE edits SET after = NULL, source = NULL, replaces = NULL WHERE after IN doomed")
            self._db.execute("UPDATE edits SET before = NULL WHERE before IN doomed")
            self._db.execute("UPDATE edits SET replaces = NULL WHERE replaces IN doomed")
            self._db.executemany("INSERT OR IGNORE INTO doomed VALUES (?)", [(text,) for text in messages])
            self._db.execute("UPDATE edits SET source = NULL WHERE source IN doomed")
            self._db.execute("UPDATE changes SET said = NULL WHERE said IN doomed")
            self._db.execute("DELETE FROM edits WHERE before IS NULL AND after IS NULL")
            self._db.execute("DELETE FROM changes WHERE id NOT IN (SELECT change_id FROM edits)")
            self._db.execute("UPDATE changes SET undoes = NULL WHERE undoes NOT IN (SELECT id FROM changes)")
            self._db.execute("DELETE FROM pins WHERE fact_id NOT IN (SELECT fact_id FROM edits)")
            self._db.execute("DROP TABLE doomed")
        self._db.execute("VACUUM")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._db:
            self._db.execute("UPDATE state SET revision = randomblob(8)")
            yield

    def _insert(self, change: Change, entries: Iterable[Entry], imported_by: int | None = None) -> None:
        row = (change.id, change.at.isoformat(), change.origin, change.said, change.undoes, imported_by, change.by)
        self._db.execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        self._db.executemany(
            f"INSERT INTO edits (change_id, before, position, reason, {_FACT}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((change.id, e.before, e.position, e.reason, e.fact_id, *_columns(e.after)) for e in entries),
        )


def _fact(fact_id: str, text: str, learned_at: str, source: str | None, replaces: str | None) -> Fact:
    return Fact(fact_id, text, stored_time(learned_at), source, replaces)


def _columns(fact: Fact | None) -> tuple[Any, ...]:
    return (fact.text, fact.learned_at.isoformat(), fact.source, fact.replaces) if fact else (None,) * 4


def _past_entry(change: Change, edit: Edit) -> Entry:
    after = Fact(edit.fact_id, edit.after, change.at, change.said, edit.before) if edit.after else None
    return Entry(edit.fact_id, edit.before, after, reason=edit.reason)
