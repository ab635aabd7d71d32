"""The folder that holds every user's memory, and their tokens."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ltm.memory_store import files
from ltm.memory_store.backends.base import Backend
from ltm.memory_store.backends.folder.storage import FolderStorage
from ltm.memory_store.backends.folder.user_files import NAME_FILE, WAITING
from ltm.memory_store.errors import StoreError

_VERSION = 1
_TABLES = """
CREATE TABLE IF NOT EXISTS tokens (
    id TEXT PRIMARY KEY, user_name TEXT NOT NULL, name TEXT, created_at TEXT NOT NULL, hash TEXT NOT NULL UNIQUE
)
"""


class FolderBackend(Backend):
    def __init__(self, path: Path) -> None:
        self._path, self.location = path, str(path)

    def open(self, user: str, *, read_only: bool, notify: Callable[[str], None]) -> FolderStorage:
        return FolderStorage(self._path, user, read_only=read_only, notify=notify)

    def users(self) -> list[str]:
        inside = self._path / "users"
        try:
            folders = [self._path, *(sorted(inside.iterdir()) if inside.exists() else ())]
            used = [path for path in folders if (path / "MemFile.txt").is_symlink() or _holds_a_memory(path)]
        except OSError as error:
            raise StoreError(f"Cannot read {error.filename}: {error.strerror}.") from error
        return [files.DEFAULT_USER if path == self._path else self._owner_of(path) for path in used]

    def _owner_of(self, folder: Path) -> str:
        from urllib.parse import unquote

        user = files.read_bytes(folder / NAME_FILE, missing_ok=True).decode(errors="replace") or unquote(folder.name)
        if files.user_folder(self._path, user) != folder:
            raise StoreError(f"{folder} holds a memory, but is not named as any user's folder is. Move it away.")
        return user

    def close(self) -> None:
        """Nothing stays open."""

    def users_with_queued_messages(self) -> list[str]:
        users = []
        for mark in (self._path / WAITING).glob("*"):
            with suppress(OSError, UnicodeError):  # it was just removed
                users.append(mark.read_text(encoding="utf-8"))
        return [user for user in users if user]

    def stamp_of_tokens(self) -> object:
        return files.stamp(self._path / "tokens.db")

    @contextmanager
    def tokens_table(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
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
                db.execute("PRAGMA synchronous = EXTRA")
                yield db
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot use {path}: {getattr(error, 'strerror', None) or error}.") from error


def _holds_a_memory(folder: Path) -> bool:
    return (folder / "MemFile.txt").exists() or (folder / "memory.db").exists()
