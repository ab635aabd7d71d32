"""The tokens that let a program act for one user. Only a hash of each is kept."""

import hashlib
import secrets
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime

from ltm.memory_store import files, limits
from ltm.memory_store.backends.base import Backend
from ltm.memory_store.backends.sql import Db
from ltm.memory_store.errors import NotFoundError, ReadOnlyError, StoreError
from ltm.memory_store.messages.conversations import new_id
from ltm.memory_store.records import with_offset

_COLUMNS = "id, user_name, name, created_at"


@dataclass(frozen=True, slots=True)
class ApiToken:
    id: str
    user: str
    name: str | None
    created_at: datetime


def new_secret() -> str:
    return "ltm_" + secrets.token_urlsafe(32)


class ApiTokens:
    def __init__(self, backend: Backend, *, read_only: bool = False) -> None:
        self._backend, self._read_only = backend, read_only
        self._seen: tuple[object, dict[str, str]] = (None, {})

    def create(self, user: str, name: str | None) -> tuple[ApiToken, str]:
        name = None if name is None else limits.checked_text(name, "The token's name", limits.NAME_CHARS)
        token, secret = ApiToken(new_id("t"), files.checked_user(user), name, with_offset()), new_secret()
        row = (token.id, token.user, token.name, token.created_at.isoformat(), _hash(secret))
        with self._writing() as db:
            db.execute(f"INSERT INTO tokens ({_COLUMNS}, hash) VALUES (?, ?, ?, ?, ?)", row)
        return token, secret

    def all(self) -> list[ApiToken]:
        with self._backend.tokens_table() as db:
            rows = db.execute(f"SELECT {_COLUMNS} FROM tokens").fetchall()
        tokens = (ApiToken(id_, user, name, datetime.fromisoformat(at)) for id_, user, name, at in rows)
        return sorted(tokens, key=lambda token: token.created_at)

    def revoke(self, id_or_secret: str) -> ApiToken:
        named = limits.checked_text(id_or_secret, "The token's id", limits.NAME_CHARS)
        with self._writing() as db:
            where = "FROM tokens WHERE id = ? OR hash = ?"
            row = db.execute(f"SELECT {_COLUMNS} {where}", (named, _hash(named))).fetchone()
            if row is None:
                raise NotFoundError("No token has that id. ltm token list shows them.")
            db.execute(f"DELETE {where}", (named, _hash(named)))
        return ApiToken(row[0], row[1], row[2], datetime.fromisoformat(row[3]))

    def user_of(self, secret: str) -> str | None:
        stamp = self._backend.stamp_of_tokens()
        with self._backend.tokens_table() as db:
            row = db.execute("SELECT user_name FROM tokens WHERE hash = ?", (_hash(secret),)).fetchone()
        if row and stamp:
            seen = self._seen
            self._seen = seen = seen if seen[0] == stamp else (stamp, {})
            seen[1][_hash(secret)] = row[0]
        return str(row[0]) if row else None

    def known_user_of(self, secret: str) -> str | None:
        """Without waiting: an earlier answer of `user_of`, if no token has changed since."""
        stamp, users = self._seen
        return users.get(_hash(secret)) if stamp and stamp == self._backend.stamp_of_tokens() else None

    def copy_to(self, other: "ApiTokens", users: Collection[str], *, replace: bool) -> int:
        rows = {row for row in self._rows() if row[1] in users}
        with other._writing() as db:
            db.executemany("DELETE FROM tokens WHERE user_name = ?", [(user,) for user in users if replace])
            db.executemany(f"INSERT INTO tokens ({_COLUMNS}, hash) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)
        if not rows <= other._rows():
            raise StoreError(f"{other._backend.location} has other tokens with the same ids.")
        return len(rows)

    def _writing(self) -> AbstractContextManager[Db]:
        if self._read_only:
            raise ReadOnlyError
        return self._backend.tokens_table(writing=True)

    def _rows(self) -> set[tuple[str, ...]]:
        with self._backend.tokens_table() as db:
            return set(db.execute(f"SELECT {_COLUMNS}, hash FROM tokens"))


def _hash(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
