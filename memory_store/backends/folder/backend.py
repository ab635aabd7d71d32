"""The folder that holds every user's and space's memory, and their tokens."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ltm.memory_store import files
from ltm.memory_store.backends.base import Backend
from ltm.memory_store.backends.folder.storage import FolderStorage
from ltm.memory_store.backends.folder.user_files import NAME_FILE, WAITING, holds_a_memory
from ltm.memory_store.errors import StoreError
from ltm.memory_store.owners import DEFAULT_USER, Owner

# As for memory.db: never edit a released one.
_TOKEN_MIGRATIONS = (
    """CREATE TABLE IF NOT EXISTS tokens (
        id TEXT PRIMARY KEY, user_name TEXT NOT NULL, name TEXT, created_at TEXT NOT NULL, hash TEXT NOT NULL UNIQUE
    )""",
    "ALTER TABLE tokens ADD COLUMN grants TEXT",
)


class FolderBackend(Backend):
    def __init__(self, path: Path, flag: str = "") -> None:
        """`flag` names this folder to a command."""
        self._path, self.folder, self.location, self._flag = path, path, str(path), flag

    def open(self, owner: Owner, *, read_only: bool, notify: Callable[[str], None]) -> FolderStorage:
        return FolderStorage(self._path, owner, self._flag, read_only=read_only, notify=notify)

    def owners(self) -> list[Owner]:
        try:
            found = [Owner(DEFAULT_USER)] if holds_a_memory(self._path) else []
            for inside in filter(Path.exists, (self._path / "users", self._path / "spaces")):
                found += map(self._owner_of, filter(holds_a_memory, sorted(inside.iterdir())))
        except OSError as error:
            raise StoreError(f"Cannot read {error.filename}: {error.strerror}.") from error
        return found

    def _owner_of(self, folder: Path) -> Owner:
        from urllib.parse import unquote

        name = files.read_bytes(folder / NAME_FILE, missing_ok=True).decode(errors="replace") or unquote(folder.name)
        owner = Owner(name, is_space=folder.parent.name == "spaces")
        if files.folder_of(self._path, owner) != folder:
            raise StoreError(
                f"{folder} holds a memory, but is not named as ltm names its folders, in which capitals and "
                "unusual characters are percent-encoded. Rename it, or move it away."
            )
        return owner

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
            with ExitStack() as stack:
                db = stack.enter_context(closing(sqlite3.connect(path if path.exists() else ":memory:", timeout=30)))
                if not writing and _version_of(db, path) < len(_TOKEN_MIGRATIONS):  # a reader changes nothing
                    db.backup(copy := stack.enter_context(closing(sqlite3.connect(":memory:"))))
                    db = copy
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("PRAGMA secure_delete = ON")
                with db:
                    db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    version = _version_of(db, path)
                    for number, statement in enumerate(_TOKEN_MIGRATIONS[version:], version + 1):
                        db.execute(statement)
                        db.execute(f"PRAGMA user_version = {number}")
                    yield db
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot use {path}: {getattr(error, 'strerror', None) or error}.") from error


def _version_of(tokens: sqlite3.Connection, path: Path) -> int:
    version: int = tokens.execute("PRAGMA user_version").fetchone()[0]
    if version > len(_TOKEN_MIGRATIONS):
        raise StoreError(f"{path} has format version {version}, from a newer ltm. Upgrade ltm.")
    return version
