"""Adds imported conversations to a memory, a batch at a time, without the messages that it has or has deleted."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

from ltm.memory_store.backends.base import Storage
from ltm.memory_store.errors import ConflictError
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.language.secrets import Masker, mask_secrets, same_but_for_masks
from ltm.memory_store.language.secrets.tagger import by_context
from ltm.memory_store.messages.conversations import masked
from ltm.memory_store.messages.table import deletion_key
from ltm.memory_store.records import USER, Message, MessageKey
from ltm.memory_store.transfer.items import ALREADY_KEPT, Chat

_BATCH_CHARS, _BATCH_CHATS = 500_000, 200
_UUID_CHARS = 32


class _Placed(NamedTuple):
    chat: Chat
    session: str
    new: list[Message]
    kept_before: list[Message]
    deleted: int


class MessageMerge:
    """Counts what an import would add. It adds it too, if it is given the number of the import's change."""

    def __init__(
        self,
        storage: Storage,
        *,
        change_id: int | None = None,
        summarized: Callable[[Message], Message] = lambda message: message,
        lists_the_users: bool = False,
    ) -> None:
        self._storage, self._change_id, self._summarized = storage, change_id, summarized
        self._lists_the_users = lists_the_users
        self._batch: list[Chat] = []
        self._batch_chars = 0
        self._counted: set[int] = set()
        self.conversations = self.messages = self.chars = 0
        self.skipped = Counter[str]()
        self.of_the_user: list[MessageKey] = []

    def add(self, chat: Chat) -> None:
        if self._change_id is None:  # nothing is written, so a copy in a later batch would count as new
            if (digest := hash((chat.session, *(m.id for m in chat.messages), chat.messages[0].text))) in self._counted:
                self.skipped[ALREADY_KEPT] += len(chat.messages)
                return
            self._counted.add(digest)
        self._batch.append(chat)
        self._batch_chars += chat.chars
        if self._batch_chars >= _BATCH_CHARS or len(self._batch) >= _BATCH_CHATS:
            self.flush()

    def flush(self) -> None:
        batch, self._batch, self._batch_chars = self._batch, [], 0
        placed = self._storage.peek(lambda journal: _placed(journal, batch)) if batch else []
        if self._change_id and any(each.new for each in placed):
            # Masking is slow, so it is done with no lock held, and only where something is new.
            safe = self._safe([each.chat for each in placed if each.new])
            placed = [each for each in placed if not each.new]
            placed += self._storage.write(lambda journal, _: self._write(journal, safe))
        for each in placed:
            self.conversations += bool(each.new)
            self.messages += len(each.new)
            self.chars += each.chat.chars if each.new else 0
            self.skipped[ALREADY_KEPT] += len(each.kept_before)
            self.skipped["messages deleted or erased before"] += each.deleted
            if self._lists_the_users:
                self.of_the_user += (m.key for m in each.kept_before + each.new if m.speaker == USER)

    def _safe(self, chats: list[Chat]) -> list[Chat]:
        ahead = by_context(message.text for chat in chats for message in chat.messages)
        return [
            chat._replace(
                title=mask_secrets(chat.title),
                messages=masked(map(self._summarized, chat.messages), Masker(read_ahead=ahead)),
            )
            for chat in chats
        ]

    def _write(self, journal: Journal, chats: list[Chat]) -> list[_Placed]:
        if not journal.is_a_standing_import(self._change_id or 0):
            raise ConflictError("The import was undone or erased while it ran, so it has stopped.")
        placed = _placed(journal, chats)
        for each in (each for each in placed if each.chat.is_partition):
            journal.messages.note_partition(each.session)
        # The title may be what was erased.
        titles = {each.session: each.chat.title for each in placed if each.new and each.chat.title and not each.deleted}
        new = [message for each in placed for message in each.new]
        journal.messages.add(new, titles, learned=False, imported_by=self._change_id)
        return placed


def _placed(journal: Journal, chats: list[Chat]) -> list[_Placed]:
    texts_in = cache(lambda session: {m.id: m.text for m in journal.messages.of_session(session)})
    deleted, placed = journal.messages.deleted(), []
    deleted_in: defaultdict[str, set[str]] = defaultdict(set)
    for session, message_id in deleted:
        deleted_in[session].add(message_id)
    # A branch of a conversation is a copy of its messages, with their ids.
    deleted_anywhere = {message_id for _, message_id in deleted if len(message_id) >= _UUID_CHARS}
    for chat in chats:
        session = _session_for(chat, texts_in, deleted_in)
        kept, new, kept_before, gone = texts_in(session), list[Message](), list[Message](), 0
        for message in (replace(message, session=session) for message in chat.messages):
            if not _agrees(chat, message, kept):  # one id, used twice
                message = replace(message, id=f"{message.id}~{_digest(message.text)}")
            if deletion_key(message) in deleted or (chat.has_unique_ids and message.id in deleted_anywhere):
                gone += 1
                continue
            (kept_before if message.id in kept else new).append(message)
            kept[message.id] = message.text
        placed.append(_Placed(chat, session, new, kept_before, gone))
    return placed


def _session_for(chat: Chat, texts_in: Callable[[str], dict[str, str]], deleted_in: Mapping[str, set[str]]) -> str:
    """The session that holds this conversation or an earlier state of it, or else a free one."""
    first = {message.id: message for message in reversed(chat.messages)}
    base = session = chat.session or f"c{_digest(chat.messages[0].id)}"
    if chat.has_unique_ids and len(base) >= _UUID_CHARS:
        return base
    for number in count(2):
        kept = texts_in(session)
        agrees = all(_agrees(chat, message, kept) for message in first.values())
        # Many conversations open with the same "Hi".
        once_held = kept.keys() | deleted_in[session]
        if agrees and (chat.session or once_held <= first.keys() or first.keys() <= once_held):
            break
        session = f"{base}-{number}"
    return session


def _agrees(chat: Chat, message: Message, kept: dict[str, str]) -> bool:
    """An earlier ltm may have left other markup in the same reply."""
    is_known_by_id = chat.has_unique_ids and message.speaker != USER
    return is_known_by_id or same_but_for_masks(kept.get(message.id, message.text), message.text)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()
