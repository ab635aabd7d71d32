"""The folder that holds every user's memory, and what belongs to no single one of them."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ltm.memory_store import files
from ltm.memory_store.errors import StoreError
from ltm.memory_store.folder import WAITING, Folder

_VERSION = 1
_TABLES = """
CREATE TABLE IF NOT EXISTS tokens (
    id TEXT PRIMARY KEY, user_name TEXT NOT NULL, name TEXT, created_at TEXT NOT NULL, hash TEXT NOT NULL UNIQUE
)
"""


class Home:
    def __init__(self, path: Path) -> None:
        self._path = path

    def open(self, user: str, *, read_only: bool, notify: Callable[[str], None]) -> Folder:
        return Folder(self._path, user, read_only=read_only, notify=notify)

    def waiting(self) -> list[str]:
        """The users who may have messages to learn from."""
        users = []
        for mark in (self._path / WAITING).glob("*"):
            with suppress(OSError, UnicodeError):  # it was just removed
                users.append(mark.read_text(encoding="utf-8"))
        return [user for user in users if user]

    @contextmanager
    def shared(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction on the table of tokens."""
        path = self._path / "tokens.db"
        try:
            if writing:
                files.make_private_folder(self._path)
                path.touch(mode=0o600)
            with closing(sqlite3.connect(path if path.exists() else ":memory:", timeout=30)) as db, db:
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > _VERSION:
                    raise StoreError(f"{path} has format version {version}, from a newer ltm. Upgrade ltm.")
                if version == 0:
                    db.executescript(f"{_TABLES}; PRAGMA user_version = {_VERSION};")
                yield db
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot use {path}: {getattr(error, 'strerror', None) or error}.") from error
