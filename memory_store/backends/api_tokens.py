"""The tokens that let a program act for one user, and reach some spaces. Only a hash of each is kept."""

import hashlib
import json
import secrets
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime

from ltm.memory_store import limits
from ltm.memory_store.backends.base import Backend
from ltm.memory_store.backends.sql import Db
from ltm.memory_store.errors import NotFoundError, ReadOnlyError, StoreError
from ltm.memory_store.messages.conversations import new_id
from ltm.memory_store.owners import Grants, Owner, checked_user
from ltm.memory_store.records import with_offset

_COLUMNS = "id, user_name, name, created_at, grants"


@dataclass(frozen=True, slots=True)
class ApiToken:
    id: str
    user: str
    name: str | None
    created_at: datetime
    spaces: Grants


def new_secret() -> str:
    return "ltm_" + secrets.token_urlsafe(32)


class ApiTokens:
    def __init__(self, backend: Backend, *, read_only: bool = False) -> None:
        self._backend, self._read_only = backend, read_only
        self._seen: tuple[object, dict[str, ApiToken]] = (None, {})

    def create(self, user: str, name: str | None, spaces: Grants | None = None) -> tuple[ApiToken, str]:
        name = None if name is None else limits.checked_text(name, "The token's name", limits.NAME_CHARS)
        token, secret = ApiToken(new_id("t"), checked_user(user), name, with_offset(), spaces or {}), new_secret()
        with self._writing() as db:
            db.execute(f"INSERT INTO tokens ({_COLUMNS}, hash) VALUES (?, ?, ?, ?, ?, ?)", _row(token, _hash(secret)))
        return token, secret

    def all(self) -> list[ApiToken]:
        return sorted(self._by_hash().values(), key=lambda token: token.created_at)

    def revoke(self, id_or_secret: str) -> ApiToken:
        named = limits.checked_text(id_or_secret, "The token's id", limits.NAME_CHARS)
        with self._writing() as db:
            where = "FROM tokens WHERE id = ? OR hash = ?"
            row = db.execute(f"SELECT {_COLUMNS} {where}", (named, _hash(named))).fetchone()
            if row is None:
                raise NotFoundError("No token has that id. ltm token list shows them.")
            db.execute(f"DELETE {where}", (named, _hash(named)))
        return _token(*row)

    def opening(self, owner: Owner) -> list[ApiToken]:
        """A user's tokens, or those with a grant for a space."""
        return [t for t in self.all() if (owner.name in t.spaces if owner.is_space else owner.name == t.user)]

    def revoke_for(self, owner: Owner) -> None:
        """A user's tokens, or the grants for a space. Otherwise they would open the next memory of that name."""
        if not self.opening(owner):
            return
        with self._writing() as db:
            if not owner.is_space:
                db.execute("DELETE FROM tokens WHERE user_name = ?", (owner.name,))
                return
            for token_id, stored in db.execute("SELECT id, grants FROM tokens WHERE grants IS NOT NULL").fetchall():
                if (grants := json.loads(stored)).pop(owner.name, None):
                    db.execute("UPDATE tokens SET grants = ? WHERE id = ?", (_stored(grants), token_id))

    def find(self, secret: str) -> ApiToken | None:
        stamp = self._backend.stamp_of_tokens()
        with self._backend.tokens_table() as db:
            row = db.execute(f"SELECT {_COLUMNS} FROM tokens WHERE hash = ?", (_hash(secret),)).fetchone()
        if row and stamp:
            seen = self._seen
            self._seen = seen = seen if seen[0] == stamp else (stamp, {})
            seen[1][_hash(secret)] = _token(*row)
        return _token(*row) if row else None

    def known(self, secret: str) -> ApiToken | None:
        """Without waiting: an earlier answer of `find`, if no token has changed since."""
        stamp, tokens = self._seen
        return tokens.get(_hash(secret)) if stamp and stamp == self._backend.stamp_of_tokens() else None

    def copy_to(
        self, other: "ApiTokens", ids: Collection[str], without: Collection[str], *, replacing: Collection[str]
    ) -> None:
        """These tokens, without their grants for those spaces. The users in `replacing` lose their other tokens."""
        wanted = {key: token for key, token in self._by_hash().items() if token.id in ids}
        rows = [
            _row(replace(token, spaces={name: g for name, g in token.spaces.items() if name not in without}), key)
            for key, token in wanted.items()
        ]
        with other._writing() as db:
            db.executemany("DELETE FROM tokens WHERE user_name = ?", [(user,) for user in replacing])
            db.executemany(
                f"INSERT INTO tokens ({_COLUMNS}, hash) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows
            )
        there = {(key, token.id, token.user) for key, token in other._by_hash().items()}
        if any((key, token.id, token.user) not in there for key, token in wanted.items()):
            raise StoreError(f"{other._backend.location} has other tokens with the same ids.")

    def _writing(self) -> AbstractContextManager[Db]:
        if self._read_only:
            raise ReadOnlyError
        return self._backend.tokens_table(writing=True)

    def _by_hash(self) -> dict[str, ApiToken]:
        with self._backend.tokens_table() as db:
            return {key: _token(*row) for key, *row in db.execute(f"SELECT hash, {_COLUMNS} FROM tokens")}


def _token(token_id: str, user: str, name: str | None, created_at: str, grants: str | None) -> ApiToken:
    return ApiToken(token_id, user, name, datetime.fromisoformat(created_at), json.loads(grants or "{}"))


def _row(token: ApiToken, hashed: str) -> tuple[str | None, ...]:
    return token.id, token.user, token.name, token.created_at.isoformat(), _stored(token.spaces), hashed


def _stored(grants: Grants) -> str | None:
    return json.dumps(dict(grants), ensure_ascii=False) if grants else None


def _hash(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
