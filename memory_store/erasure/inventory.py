"""Everything of one user's that holds words, read at one moment, and which of it quotes which."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from ltm.memory_store.backends.base import Storage
from ltm.memory_store.errors import StoreError
from ltm.memory_store.facts.journal import Journal, Quote
from ltm.memory_store.language.budget import CUT
from ltm.memory_store.language.words import content
from ltm.memory_store.messages.input_history import InputHistory
from ltm.memory_store.messages.queue_table import Job
from ltm.memory_store.messages.role_history import RedisHistory
from ltm.memory_store.records import ANY_SESSION, ARTIFACTS, ASSISTANT, USER, Change, Fact, Message, MessageKey

_SAME_TURN, _SAME_CHAT = timedelta(minutes=15), timedelta(days=1)


@dataclass(frozen=True)
class Inventory:
    facts: list[Fact]
    changes: list[Change]
    quotes: list[Quote]
    messages: list[Message]
    undone: set[str]
    """The texts of those that an undo put out of the sight of search."""
    of_roles: set[str]
    """The sessions in which the one who replies goes by a role's name."""
    titles: dict[str, str]
    jobs: list[Job]
    responses: list[str]
    typed: list[str]
    files: list[Path]
    backups: list[Path]

    @classmethod
    def read(cls, storage: Storage, journal: Journal, facts: list[Fact], *, in_redis: bool = True) -> "Inventory":
        log, of_redis = journal.messages, []
        for server in redis_servers(storage, journal) if in_redis else ():
            with suppress(StoreError):  # erasing it there will fail too, and say so
                of_redis += server.everything()
        undone = log.undone()
        return cls(
            facts,
            journal.changes(),
            journal.quotes(),
            [message for _, message in log.after(0)] + undone + of_redis,
            {message.text for message in undone},
            log.partitions() | {message.session for message in of_redis},
            log.titles(),
            [job for job in journal.jobs.all() if job.said],
            journal.responses.texts(),
            InputHistory(storage).read(),
            storage.files.stray_copies(),
            storage.files.backups(),
        )

    def quoted_in(self, quote: Quote) -> list[Message]:
        """By their ids. Where those were never recorded, as in an import, by their text and time."""
        if quote.sources is None:
            return list(self._nearest_in_time(quote.text, quote.at))
        if not quote.sources:  # a program may have kept, in a call of its own, what it had learned from
            return self._by_text.get(quote.text, []) if stands_alone(quote.text) else []
        return [
            m for session, id_ in quote.sources for m in self._by_id.get(id_, ()) if session in (m.session, ANY_SESSION)
        ]

    def replies_to(self, message: Message) -> Iterator[Message]:
        reply = None if self.is_a_reply(message) else self.following.get(message.key)
        while reply and self.is_a_reply(reply):
            yield reply
            reply = self.following.get(reply.key)

    def is_a_reply(self, message: Message) -> bool:
        return message.speaker == ASSISTANT or (message.session in self.of_roles and message.speaker != USER)

    @cached_property
    def following(self) -> dict[MessageKey, Message]:
        return {before.key: message for message, before in with_previous(self.messages) if before}

    @cached_property
    def previous(self) -> dict[MessageKey, Message]:
        return {message.key: before for message, before in with_previous(self.messages) if before}

    def _nearest_in_time(self, said: str, at: datetime) -> Iterable[Message]:
        """History keeps the start and the end of a long message, and joins those that were learned from together."""
        if CUT in said:
            start = said.partition(CUT)[0]
            return [message for message in self.messages if message.text.startswith(start)]
        is_one = said in self._by_text
        found = []
        for text in [said] if is_one else set(filter(stands_alone, said.splitlines())):
            twins = [message for message in self._by_text.get(text, ()) if not self.is_a_reply(message)]
            nearest = min(twins, key=lambda message: abs(message.at - at), default=None)
            if nearest and abs(nearest.at - at) <= (_SAME_TURN if is_one else _SAME_CHAT):
                found += [twin for twin in twins if (twin.id, twin.at) == (nearest.id, nearest.at)]
        return found

    @cached_property
    def _by_id(self) -> dict[str, list[Message]]:
        return _grouped((message.id, message) for message in self.messages)

    @cached_property
    def _by_text(self) -> dict[str, list[Message]]:
        return _grouped((message.text, message) for message in self.messages)


def with_previous(messages: Sequence[Message]) -> Iterator[tuple[Message, Message | None]]:
    last: dict[str, Message] = {}
    for message in messages:
        yield message, None if message.session.endswith(ARTIFACTS) else last.get(message.session)
        last[message.session] = message


def stands_alone(text: str) -> bool:
    """Unlike "yes" and "Thanks!", which mean something else in each conversation."""
    return bool(content(text)) and (len(text.split()) > 1 or not text.isascii())


def redis_servers(storage: Storage, journal: Journal) -> list[RedisHistory]:
    return [RedisHistory(url, user, storage, is_noted=True) for url, user in journal.messages.redis_servers()]


def _grouped(pairs: Iterable[tuple[str, Message]]) -> dict[str, list[Message]]:
    groups = defaultdict(list)
    for name, message in pairs:
        groups[name].append(message)
    return groups
