"""What can be done to one user's kept conversations."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ltm.memory_store import limits
from ltm.memory_store.backends.base import Storage
from ltm.memory_store.backends.sql import NO_END
from ltm.memory_store.errors import ConflictError, InvalidInputError
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.records import ASSISTANT, USER, Conversation, Fact, Message, MessageKey

if TYPE_CHECKING:
    from ltm.memory_store.language.secrets import Masker

_ROLES = {"human": USER, "ai": ASSISTANT, "model": ASSISTANT, "bot": ASSISTANT}
_SESSIONS_FOLLOWED = 1_000
_LONGEST_EXCHANGE = 100


def new_id(kind: str) -> str:
    return kind + os.urandom(6).hex()


def checked_name(name: object, what: str) -> str:
    """An id or a speaker. Databases and chat exports often number theirs."""
    is_number = isinstance(name, int) and not isinstance(name, bool)
    return limits.checked_text(str(name) if is_number else name, what, limits.NAME_CHARS)


def speaker_of(item: Mapping[str, Any], number: int) -> str:
    """A speaker as given, except that a chat's two sides go by one name each."""
    key = "role" if "role" in item and "speaker" not in item else "speaker"
    speaker = checked_name(item.get(key), f"The `{key}` of message {number}")
    plain = unicodedata.normalize("NFKC", speaker).casefold().rstrip(".:")
    return _ROLES.get(plain, plain) if "speaker" not in item or plain in (USER, ASSISTANT) else speaker


def checked_messages(given: Iterable[Mapping[str, Any]], session: str) -> list[Message]:
    """Messages from mappings with `speaker` and `text`, or `role` and `content`. Blank ones are left out."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidInputError("Give a list of messages, each a dict with `speaker` and `text`.")
    messages = []
    for number, item in enumerate(given, 1):
        if not isinstance(item, Mapping):
            raise InvalidInputError(f"Message {number} must be a dict with `speaker` and `text`.")
        text = item.get("text", item.get("content"))
        if isinstance(text, str) and not text.replace("\ufeff", "").strip():
            continue
        messages.append(
            Message(
                new_id("m") if item.get("id") is None else checked_name(item["id"], f"The `id` of message {number}"),
                session,
                speaker_of(item, number),
                limits.checked_text(text, f"The `text` of message {number}", limits.MESSAGE_CHARS),
                limits.checked_time(item.get("at"), f"The `at` of message {number}"),
            )
        )
    return messages


class _Follower:
    """What this process knows of one conversation, and never writes down."""

    def __init__(self) -> None:
        from ltm.memory_store.language.off_the_record import OffTheRecord
        from ltm.memory_store.language.secrets import Masker

        self.masker, self.private = Masker(), OffTheRecord()
        self.last_withheld = ""


class Conversations:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.notify: Callable[[str], None] = lambda _: None
        self._following = lru_cache(_SESSIONS_FOLLOWED)(lambda session: _Follower())

    def off_the_record(self, messages: Sequence[Message]) -> set[str]:
        """The ids of those of a session's next messages that may not be kept. A reply may come in a later call."""
        return {m.id for m in messages if not self._following(m.session).private.admits(m.speaker, m.text)}

    def keep(
        self,
        messages: Sequence[Message],
        *,
        learned: bool = False,
        pending_for: str | None = None,
        shown: Iterable[str] = (),
        facts_seen: Sequence[str] = (),
        before: str = "",
        withheld: Collection[str] = (),
        notify: Callable[[str], None] | None = None,
    ) -> list[Message]:
        """Keep all or none of one session's messages, with secrets masked, and return those that were new.

        With `owed_to`, that role is still to learn from them. `shown` is what else the speakers have seen. If one
        of `facts_seen` has been erased since, nothing is kept, for the messages may well repeat it. What is not kept
        may still ask for a secret: `before` is the message before these, and `withheld` the ids of those to leave out.
        A bare "Don't save that" takes out the exchange before it, which `notify` is told.
        """
        from ltm.memory_store.language.off_the_record import TAKEN_BACK
        from ltm.memory_store.language.secrets import same_but_for_masks

        if not messages:
            return []
        session = messages[0].session
        follower, last = self._following(session), self.messages(session, limit=1, newest_first=True)
        follower.masker.note(shown)
        follower.masker.follow(before or follower.last_withheld or (last[0].text if last else ""))
        safe = masked(messages, follower.masker)
        follower.last_withheld = safe[-1].text if safe[-1].id in withheld else ""
        if not (safe := [message for message in safe if message.id not in withheld]):
            return []
        taken_back, unwanted = self._taken_back(safe, last)

        def action(journal: Journal, facts: list[Fact]) -> list[Message]:
            _require_not_erased(journal, facts, facts_seen)
            new: dict[str, Message] = {}
            kept = journal.messages.among(session, [message.id for message in safe])
            for message in safe:
                twin = new.get(message.id) or kept.get(message.id)
                if twin is None:
                    new[message.id] = message
                elif not same_but_for_masks(twin.text, message.text):
                    raise InvalidInputError(
                        f'The id "{message.id}" belongs to another message of "{session}". Nothing was kept.'
                    )
            wanted = [message for message in new.values() if message.id not in unwanted]
            journal.messages.add(wanted, {}, learned=learned, pending_for=pending_for)
            return wanted

        added = self._storage.write(action)
        if taken_back:
            from ltm.memory_store.erasure.erase import take_back

            take_back(self._storage, taken_back)
            for message in taken_back:
                if message.speaker == USER:
                    follower.private.withhold(message.text)
            (notify or self.notify)(TAKEN_BACK)
        return added

    def _taken_back(self, messages: list[Message], last: list[Message]) -> tuple[list[Message], set[str]]:
        """The exchanges that these messages take back; and their ids, with those of the replies to such a request.

        The request itself is kept, so that a second one takes nothing more.
        """
        from ltm.memory_store.language.off_the_record import points_back

        requests = [message for message in (*last, *messages) if points_back(message.text)]
        if not requests:
            return [], set()
        session, ids = messages[0].session, {message.id for message in messages}
        is_a_roles = session in self.partitions()

        def is_a_reply(message: Message) -> bool:
            return message.speaker == ASSISTANT or (is_a_roles and message.speaker != USER)

        earlier: list[Message] = []
        if not any(request.id in ids and self.has(request) for request in requests):  # or this is a call made again
            for message in self.messages(session, limit=_LONGEST_EXCHANGE, newest_first=True):
                earlier[:0] = [] if message.id in ids else [message]
                if not is_a_reply(message):
                    break
        going: list[Message] = []
        exchange: list[Message] = []
        replies, follows_a_request = set(), False
        for message in (*earlier, *messages):
            if not is_a_reply(message):
                follows_a_request = points_back(message.text)
                going += exchange if follows_a_request else []
                exchange = [] if follows_a_request else [message]
            elif follows_a_request:  # it may well say what it will not save
                replies.add(message.id)
            else:
                exchange.append(message)
        return going, replies.union(message.id for message in going)

    def require_not_erased(self, facts_seen: Sequence[str]) -> None:
        """For messages that are to be kept elsewhere."""
        if facts_seen:
            self._storage.read(lambda journal, facts: _require_not_erased(journal, facts, facts_seen))

    def all(self) -> list[Conversation]:
        return self._storage.peek(lambda journal: journal.messages.conversations())

    def messages(
        self, session: str, *, skip: int = 0, limit: int = NO_END, newest_first: bool = False
    ) -> list[Message]:
        return self._storage.peek(
            lambda journal: journal.messages.of_session(session, skip=skip, limit=limit, newest_first=newest_first)
        )

    def before(self, message: Message, count: int) -> list[Message]:
        return self._storage.peek(lambda journal: journal.messages.before(message, count))

    def has(self, message: Message) -> bool:
        return self._storage.peek(lambda journal: journal.messages.find(message.session, message.id)) is not None

    def drop_reply_to(self, heard: Message) -> None:
        """If it ends its conversation, so that another can take its place."""

        def action(journal: Journal, _: list[Fact]) -> None:
            last = journal.messages.of_session(heard.session, limit=2, newest_first=True)
            if len(last) == 2 and last[0].speaker == ASSISTANT and last[1].id == heard.id:
                journal.messages.delete(last[:1])

        self._storage.write(action)

    def count(self, session: str) -> int:
        return self._storage.peek(lambda journal: journal.messages.count(session))

    def not_learned(self, keys: Iterable[MessageKey]) -> list[Message]:
        """Those of these messages that no facts have been learned from."""

        def action(journal: Journal) -> list[Message]:
            learned = journal.messages.learned()
            return [kept for key in dict.fromkeys(keys) if key not in learned and (kept := journal.messages.find(*key))]

        return self._storage.peek(action)

    def mark_learned(self, messages: Sequence[Message]) -> None:
        self._storage.write(lambda journal, _: journal.messages.mark_learned([(m.session, m.id) for m in messages]))

    def pending(self) -> dict[Message, str]:
        return self._storage.peek(lambda journal: journal.messages.pending())

    def partitions(self) -> set[str]:
        return self._storage.peek(lambda journal: journal.messages.partitions())

    def note_partition(self, session: str) -> None:
        if session not in self.partitions():
            self._storage.write(lambda journal, _: journal.messages.note_partition(session))

    def put(self, message: Message) -> None:
        from ltm.memory_store.language.secrets import Masker

        self.note_partition(message.session)
        self._storage.write(lambda journal, _: journal.messages.put(*masked([message], Masker())))


def masked(messages: Iterable[Message], masker: Masker) -> list[Message]:
    safe = []
    for message in messages:
        text = masker.mask(message.text, is_reply=message.speaker != USER)
        safe.append(
            replace(message, text=text, summary=message.summary and copy(masker).mask(message.summary, is_reply=True))
        )
    return safe


def any_erased(journal: Journal, facts: list[Fact], seen: Sequence[str]) -> bool:
    return bool(seen) and not all(map(journal.has_held, set(seen).difference(fact.text for fact in facts)))


def _require_not_erased(journal: Journal, facts: list[Fact], seen: Sequence[str]) -> None:
    if any_erased(journal, facts, seen):
        raise ConflictError("A fact was erased while it was being answered.")
