"""`index.db`, the vectors of a memory in a folder."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from weakref import proxy

from ltm.memory_store.backends.base import Storage
from ltm.memory_store.backends.folder.sqlite import is_damage
from ltm.memory_store.backends.vector_cache import MODELS_KEPT, Model, VectorCache, stored_model
from ltm.memory_store.errors import StoreError

_VERSION = 1  # raise it when the same text would be embedded differently
_LOCK_SECONDS = 0.05
_TABLES = f"""
BEGIN;
CREATE TABLE models (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, fingerprint BLOB NOT NULL);
CREATE TABLE vectors (model INTEGER NOT NULL, key BLOB NOT NULL, data BLOB NOT NULL, UNIQUE (model, key));
PRAGMA user_version = {_VERSION};
COMMIT;
"""


class VectorFile(VectorCache):
    def __init__(self, storage: Storage, path: Path) -> None:
        self._storage, self._path = proxy(storage), path  # no cycle, so an idle user's memory is freed at once

    def load(self, model: Model, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with suppress(sqlite3.Error, TypeError, ValueError), self._reading() as db:
            query = f"SELECT key, data FROM vectors WHERE model = ? AND key IN ({','.join('?' * len(keys))})"
            rows = db.execute(query, (_model_id(db, model), *keys))
            return {key: data for key, data in rows if data and len(data) % len(model.fingerprint) == 0}
        return {}

    def save(self, model: Model, vectors: Mapping[bytes, bytes], are_still_kept: Callable[[], bool]) -> None:
        with suppress(StoreError), self._storage.locked(_LOCK_SECONDS):
            if not are_still_kept():
                return
            with _opened(self._path) as db, db:
                model_id = _model_id(db, model) or _add_model(db, model)
                rows = ((model_id, key, data) for key, data in vectors.items())
                db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def prune(self, kept: Collection[bytes]) -> None:
        if not self._path.exists():
            return
        try:
            with _opened(self._path) as db:
                with db:
                    doomed = [(row,) for row, key in db.execute("SELECT rowid, key FROM vectors") if key not in kept]
                    db.executemany("DELETE FROM vectors WHERE rowid = ?", doomed)
                db.execute("VACUUM")
        except sqlite3.Error:
            _delete(self._path)

    def models(self) -> list[Model]:
        with suppress(sqlite3.Error), self._reading() as db:
            return [stored_model(*row) for row in db.execute("SELECT name, fingerprint FROM models ORDER BY id")]
        return []

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True, timeout=1)) as db:
            if db.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
                raise sqlite3.DatabaseError("unsupported file format")
            yield db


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


def _model_id(db: sqlite3.Connection, model: Model) -> int | None:
    rows = db.execute("SELECT id, fingerprint FROM models WHERE name = ?", (model.name,))
    return next((int(id_) for id_, data in rows.fetchall() if model.matches(data)), None)


def _add_model(db: sqlite3.Connection, model: Model) -> int:
    model_id = db.execute("INSERT INTO models (name, fingerprint) VALUES (?, ?)", model[:2]).lastrowid or 0
    db.execute("DELETE FROM models WHERE id <= ?", (model_id - MODELS_KEPT,))
    db.execute("DELETE FROM vectors WHERE model <= ?", (model_id - MODELS_KEPT,))
    return model_id
