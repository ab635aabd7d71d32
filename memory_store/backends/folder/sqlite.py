"""Opens the SQLite database beside a memory file."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ltm.memory_store.backends.folder.schema import MIGRATIONS, VERSION
from ltm.memory_store.errors import StoreError
from ltm.memory_store.facts.journal import Journal, Quote


class _FileJournal(Journal):
    def erase(self, texts: Iterable[str], quotes: Sequence[Quote]) -> None:
        super().erase(texts, quotes)
        self._db.execute("VACUUM")  # free pages may still hold them


def is_damage(error: sqlite3.DatabaseError) -> bool:
    """Whether the database itself is at fault, and not the disk or another process."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    signs = ("no such table", "no such column", "Could not decode", "unsupported file format")
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith(signs)


@contextmanager
def open_journal(path: Path, *, scratch_copy: bool = False) -> Iterator[Journal]:
    """Open for one operation: no connection outlives the lock, so a replaced database is never missed."""
    if not scratch_copy and not path.exists():
        path.touch(mode=0o600)
    with closing(sqlite3.connect(":memory:" if scratch_copy else path, timeout=30)) as db:
        if scratch_copy and path.exists():
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as original:
                original.backup(db)
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise StoreError(
                f"{path} has format version {version}, from a newer ltm; this one reads up to {VERSION}. "
                "Upgrade ltm. Nothing was changed."
            )
        if version and version not in MIGRATIONS:
            raise StoreError(
                f"{path} has format version {version}, which no release of ltm wrote. Nothing was changed. "
                "Move it away to go on with the facts in MemFile.txt, without their history."
            )
        db.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;")
        migrate(db, version)
        yield _FileJournal(db)


def migrate(db: sqlite3.Connection, version: int = 0) -> None:
    """All at once, so that a crash leaves the file as the earlier ltm can read it."""
    if scripts := "".join(script for number, script in MIGRATIONS.items() if number > version):
        db.executescript(f"BEGIN; {scripts} PRAGMA user_version = {VERSION}; COMMIT;")


@contextmanager
def peek_at_journal(path: Path) -> Iterator[Journal]:
    """One consistent view, with no write and no migration. Raises sqlite3.Error if that cannot be had."""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=1)) as db:
        db.execute("BEGIN")
        if db.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            raise sqlite3.OperationalError("another format version")
        yield Journal(db)
