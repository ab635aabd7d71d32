"""Where a role's message history is kept: in the user's own database, or in Redis."""

import json
import os
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from typing import Any, Protocol
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ltm.memory_store.backends.base import Storage
from ltm.memory_store.errors import StoreError, needs_extra
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.language.secrets import Masker
from ltm.memory_store.messages.conversations import masked
from ltm.memory_store.messages.table import Summary
from ltm.memory_store.records import Fact, Message, MessageKey
from ltm.memory_store.store import Store

_TIMEOUT_SECONDS = 10
_ADD_ONCE = """
for i = 1, #ARGV, 2 do
    if redis.call('SADD', KEYS[2], ARGV[i]) == 1 then redis.call('RPUSH', KEYS[1], ARGV[i + 1]) end
end
"""
_SET_IF_IN_PLACE = """
local last = redis.call('LINDEX', KEYS[1], ARGV[1])
if last and cjson.decode(last).id == ARGV[2] then redis.call('SET', KEYS[2], ARGV[3]) end
"""
# A password is never written down, so erasure in this process uses the URL that a role was given.
_with_credentials: dict[str, str] = {}


class History(Protocol):
    def add(self, messages: Sequence[Message]) -> None:
        """Each id is kept once, so agents that share a session can all add what they heard."""

    def after(self, session: str, skipped: int) -> list[Message]: ...

    def last(self, session: str, count: int) -> list[Message]: ...

    def summary(self, session: str) -> Summary | None: ...

    def set_summary(self, last_folded: Message, summary: Summary) -> None:
        """Unless a message that it stands for was erased while it was being written."""


class OwnHistory:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, messages: Sequence[Message]) -> None:
        conversations = self._store.conversations
        for session in {message.session for message in messages}:
            conversations.note_partition(session)
        conversations.keep([message for message in messages if not conversations.has(message)], learned=True)

    def after(self, session: str, skipped: int) -> list[Message]:
        return self._store.conversations.messages(session, skip=skipped)

    def last(self, session: str, count: int) -> list[Message]:
        return self._store.conversations.messages(session, limit=count, newest_first=True)[::-1]

    def summary(self, session: str) -> Summary | None:
        return self._store.storage.peek(lambda journal: journal.messages.summary(session))

    def set_summary(self, last_folded: Message, summary: Summary) -> None:
        def action(journal: Journal, _: list[Fact]) -> None:
            if journal.messages.of_session(last_folded.session, skip=summary.folded - 1, limit=1) == [last_folded]:
                journal.messages.set_summary(last_folded.session, summary)

        self._store.storage.write(action)


class RedisHistory:
    def __init__(self, url: str, user: str, storage: Storage, *, is_noted: bool = False) -> None:
        """With `is_noted`, `user` is a name that the journal has for this server, and is taken as it is."""
        parts = urlsplit(url)
        name = f"{parts.username}@" if parts.username else ""
        query = urlencode([pair for pair in parse_qsl(parts.query) if "password" not in pair[0]])
        self.url = parts._replace(netloc=name + parts.netloc.rpartition("@")[2], query=query).geturl()
        if url != self.url:
            _with_credentials[self.url] = url
        self._user, self._storage, self._is_noted = user, storage, is_noted
        self._masker = Masker()

    @property
    def prefix(self) -> str:
        """Read each time, since another process may have written first, or erased the memory with its name."""
        return _prefix(self._user if self._is_noted else self._storage.peek(self._name))

    def _name(self, journal: Journal) -> str:
        """Other memories may have a user of this name, so a random ending is added. Older ones noted it bare.

        It is the same on every server, since two addresses may lead to one.
        """
        noted = (name for _, name in journal.messages.redis_servers() if self._user in (name, name.rpartition("~")[0]))
        return min(noted, default=f"{self._user}~{secrets.token_hex(8)}")

    def add(self, messages: Sequence[Message]) -> None:
        if not messages:
            return

        def note(journal: Journal, _: list[Fact]) -> str:
            journal.messages.note_redis_server(self.url, name := self._name(journal))  # also for erasure
            return _prefix(name)

        prefix = self._storage.write(note)
        rows = [(m.id, json.dumps(asdict(m), default=str, ensure_ascii=False)) for m in masked(messages, self._masker)]
        keys = [_key(prefix, messages[0].session, part) for part in ("messages", "ids")]
        with self._connected() as redis:
            redis.eval(_ADD_ONCE, 2, *keys, *(value for row in rows for value in row))

    def after(self, session: str, skipped: int) -> list[Message]:
        with self._connected() as redis:
            return list(map(_message, redis.lrange(_key(self.prefix, session, "messages"), skipped, -1)))

    def last(self, session: str, count: int) -> list[Message]:
        return self.after(session, -count)

    def summary(self, session: str) -> Summary | None:
        with self._connected() as redis:
            text, folded, at = json.loads(redis.get(_key(self.prefix, session, "summary")) or '["", 0, ""]')
        return Summary(text, folded, datetime.fromisoformat(at)) if folded else None

    def set_summary(self, last_folded: Message, summary: Summary) -> None:
        keys = [_key(self.prefix, last_folded.session, part) for part in ("messages", "summary")]
        stored = json.dumps(summary, default=str, ensure_ascii=False)
        with self._connected() as redis:
            redis.eval(_SET_IF_IN_PLACE, 2, *keys, summary.folded - 1, last_folded.id, stored)

    def everything(self) -> list[Message]:
        with self._connected() as redis:
            keys = sorted(set(redis.scan_iter(f"{self.prefix}*:messages")))
            return [_message(row) for key in keys for row in redis.lrange(key, 0, -1)]

    def erase(self, messages: Collection[MessageKey] | None) -> None:
        """These messages, and every summary. With None, all of the user's keys."""
        with self._connected() as redis:
            for key in set(redis.scan_iter(f"{self.prefix}*:messages")) if messages else ():
                for row in (row for row in redis.lrange(key, 0, -1) if _message(row).key in (messages or ())):
                    redis.lrem(key, 0, row)
            for key in set(redis.scan_iter(f"{self.prefix}*{'' if messages is None else ':summary'}")):
                redis.delete(key)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            import redis
        except ImportError:
            raise StoreError(needs_extra("History in Redis", "redis")) from None
        url = _with_credentials.get(self.url, self.url)
        options: dict[str, Any] = {"password": os.environ.get("LTM_REDIS_PASSWORD"), "decode_responses": True}
        try:
            with redis.Redis.from_url(url, socket_timeout=_TIMEOUT_SECONDS, **options) as client:
                yield client
        except redis.AuthenticationError as error:
            raise StoreError(f"Redis at {self.url} refuses the password. Set LTM_REDIS_PASSWORD.") from error
        except (redis.RedisError, ValueError) as error:
            raise StoreError(f"Cannot use Redis at {self.url}: {str(error).rstrip('.')}.") from error


def _prefix(name: str) -> str:
    return f"ltm:{quote(name, safe='')}:"


def _key(prefix: str, session: str, part: str) -> str:
    return f"{prefix}{quote(session, safe='')}:{part}"


def _message(row: str) -> Message:
    fields = json.loads(row)
    return Message(**fields | {"at": datetime.fromisoformat(fields["at"])})
