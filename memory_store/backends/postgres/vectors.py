"""Vectors as pgvector's `halfvec`, a row for each passage. They are ranked in the process, as a folder's are."""

from __future__ import annotations

import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import proxy

from ltm.memory_store.backends.postgres.dialect import Transaction
from ltm.memory_store.backends.vector_cache import MODELS_KEPT, Model, VectorCache, stored_model
from ltm.memory_store.errors import StoreError

if TYPE_CHECKING:
    from ltm.memory_store.backends.postgres.storage import PostgresStorage

_LOCK_SECONDS = 1
_HEADER = struct.Struct(">hh")  # of a halfvec on the wire: its width, and a zero; big-endian numbers follow


class VectorRows(VectorCache):
    def __init__(self, storage: PostgresStorage) -> None:
        self._storage: PostgresStorage = proxy(storage)  # no cycle, so an idle user's memory is freed at once

    def load(self, model: Model, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """A database that is away is an error: without it, every text would be embedded again for nothing."""
        query = "SELECT key, passage, vector FROM vectors WHERE model = $1 AND key = ANY($2)"
        passages = defaultdict(list)
        with self._storage.reading() as db:
            rows = db.connection.execute(query, (_model_id(db, model), list(keys)), binary=True).fetchall()
        for key, _, vector in sorted(rows):
            passages[key].append(vector[_HEADER.size :])
        return {key: _swapped(b"".join(each)) for key, each in passages.items()}

    def save(self, model: Model, vectors: Mapping[bytes, bytes], are_still_kept: Callable[[], bool]) -> None:
        with suppress(StoreError), self._storage.locked(_LOCK_SECONDS) as db:
            if not are_still_kept():
                return
            db.execute("SET LOCAL synchronous_commit = off")
            model_id = _model_id(db, model) or _add_model(db, model)
            db.execute("DELETE FROM vectors WHERE model = ? AND key = ANY(?)", (model_id, list(vectors)))
            command = "COPY all_vectors (model, key, passage, vector) FROM STDIN (FORMAT BINARY)"
            with db.connection.cursor().copy(command) as copy:
                copy.set_types(["int8", "bytea", "int2", "bytea"])
                for key, data in vectors.items():
                    for passage, vector in enumerate(_halfvecs(data, len(model.fingerprint))):
                        copy.write_row((model_id, key, passage, vector))

    def prune(self, kept: Collection[bytes]) -> None:
        with self._storage.locked() as db:
            doomed = [key for (key,) in db.execute("SELECT DISTINCT key FROM vectors") if key not in kept]
            db.execute("DELETE FROM vectors WHERE key = ANY(?)", [doomed])

    def models(self) -> list[Model]:
        with self._storage.reading() as db:
            return [stored_model(*row) for row in db.execute("SELECT name, fingerprint FROM models ORDER BY id")]


def _model_id(db: Transaction, model: Model) -> int | None:
    rows = db.execute("SELECT id, fingerprint FROM models WHERE name = ?", [model.name])
    return next((int(id_) for id_, data in rows if model.matches(data)), None)


def _add_model(db: Transaction, model: Model) -> int:
    model_id = db.execute("INSERT INTO models (name, fingerprint) VALUES (?, ?) RETURNING id", model[:2]).fetchone()[0]
    db.execute(f"DELETE FROM models WHERE id NOT IN (SELECT id FROM models ORDER BY id DESC LIMIT {MODELS_KEPT})")
    db.execute("DELETE FROM vectors WHERE model NOT IN (SELECT id FROM models)")
    return int(model_id)


def _halfvecs(data: bytes, size: int) -> Iterator[bytes]:
    return (_HEADER.pack(size // 2, 0) + _swapped(data[start : start + size]) for start in range(0, len(data), size))


def _swapped(data: bytes) -> bytes:
    numbers = array("H", data)
    numbers.byteswap()
    return numbers.tobytes()
