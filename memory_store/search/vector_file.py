"""`index.db`: each text's vectors, under a hash of the text. It is only a cache, so a fault in it is never an error."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ltm.memory_store.errors import StoreError
from ltm.memory_store.folder import Folder
from ltm.memory_store.journal import Journal, is_damage
from ltm.memory_store.records import Fact

if TYPE_CHECKING:
    from ltm.memory_store.search.space import Space

_VERSION = 1  # raise it when the same text would be embedded differently
_MODELS_KEPT = 2
_LOCK_SECONDS = 0.05
_TABLES = f"""
BEGIN;
CREATE TABLE models (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, fingerprint BLOB NOT NULL);
CREATE TABLE vectors (model INTEGER NOT NULL, key BLOB NOT NULL, data BLOB NOT NULL, UNIQUE (model, key));
PRAGMA user_version = {_VERSION};
COMMIT;
"""


def key_of(kind: str, text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16, person=kind.encode()).digest()


def load(folder: Folder, space: Space, keys: Sequence[bytes]) -> dict[bytes, bytes]:
    """Those of the keys that are there and whole."""
    uri = f"{folder.index.as_uri()}?mode=ro"
    with suppress(sqlite3.Error, TypeError, ValueError), closing(sqlite3.connect(uri, uri=True, timeout=1)) as db:
        if db.execute("PRAGMA user_version").fetchone()[0] == _VERSION and (model := _model_id(db, space)):
            query = f"SELECT key, data FROM vectors WHERE model = ? AND key IN ({','.join('?' * len(keys))})"
            rows = db.execute(query, (model, *keys))
            return {key: data for key, data in rows if data and len(data) % len(space.fingerprint) == 0}
    return {}


def save(folder: Folder, space: Space, vectors: Mapping[bytes, bytes], are_still_kept: Callable[[], bool]) -> None:
    """`are_still_kept` is asked under the lock, so that no vector is written after its text was erased."""
    with suppress(OSError, StoreError, sqlite3.Error), folder.locked(_LOCK_SECONDS):
        if not are_still_kept():
            return
        with _opened(folder.index) as db, db:
            model = _model_id(db, space) or _add_model(db, space)
            rows = ((model, key, data) for key, data in vectors.items())
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)


def prune(folder: Folder, journal: Journal, facts: Sequence[Fact]) -> None:
    """Leave only the vectors of these facts and of the journal's messages. The lock must be held."""
    if not folder.index.exists():
        return
    kept = {key_of("fact", fact.text) for fact in facts}
    kept |= {key_of("message", message.text) for _, message in journal.messages.after(0)}
    try:
        with _opened(folder.index) as db:
            with db:
                doomed = [(row,) for row, key in db.execute("SELECT rowid, key FROM vectors") if key not in kept]
                db.executemany("DELETE FROM vectors WHERE rowid = ?", doomed)
            db.execute("VACUUM")
    except sqlite3.Error:
        _delete(folder.index)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """For writing. A file that is damaged, or of another version, is deleted, and the next write starts anew."""
    if not path.exists():
        path.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(path, timeout=5)) as db:
            db.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                db.executescript(_TABLES)
            elif version != _VERSION:
                raise sqlite3.DatabaseError("unsupported file format")
            yield db
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            _delete(path)
        raise


def _delete(path: Path) -> None:
    for each in (path, path.with_name(f"{path.name}-journal")):
        each.unlink(missing_ok=True)


def _model_id(db: sqlite3.Connection, space: Space) -> int | None:
    rows = db.execute("SELECT id, fingerprint FROM models WHERE name = ?", (space.embedder.name,))
    return next((int(id_) for id_, data in rows.fetchall() if space.is_model_of(data)), None)


def _add_model(db: sqlite3.Connection, space: Space) -> int:
    row = (space.embedder.name, space.fingerprint)
    model = db.execute("INSERT INTO models (name, fingerprint) VALUES (?, ?)", row).lastrowid or 0
    db.execute("DELETE FROM models WHERE id <= ?", (model - _MODELS_KEPT,))
    db.execute("DELETE FROM vectors WHERE model <= ?", (model - _MODELS_KEPT,))
    return model
