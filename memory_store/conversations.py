"""What can be done to one user's kept conversations."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError
from ltm.memory_store.folder import Folder
from ltm.memory_store.journal import Journal
from ltm.memory_store.message_log import MessageKey
from ltm.memory_store.records import Conversation, Fact, Message, Outcome


def new_id(kind: str) -> str:
    return kind + os.urandom(6).hex()


def checked_name(name: object, what: str) -> str:
    """An id or a speaker. Databases and chat exports often number theirs."""
    is_number = isinstance(name, int) and not isinstance(name, bool)
    return limits.checked_text(str(name) if is_number else name, what, limits.NAME_CHARS)


def checked_messages(given: Iterable[Mapping[str, Any]], session: str) -> list[Message]:
    """Messages from mappings with `speaker` and `text`, or `role` and `content`. Blank ones are left out."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidInputError("Give a list of messages, each a dict with `speaker` and `text`.")
    messages = []
    for number, item in enumerate(given, 1):
        if not isinstance(item, Mapping):
            raise InvalidInputError(f"Message {number} must be a dict with `speaker` and `text`.")
        text, at = item.get("text", item.get("content")), item.get("at")
        if isinstance(text, str) and not text.replace("\ufeff", "").strip():
            continue
        try:
            at = datetime.fromisoformat(at) if isinstance(at, str) else at
        except ValueError:
            raise InvalidInputError(f"The `at` of message {number} is not an ISO date or time: {at!r:.50}.") from None
        messages.append(
            Message(
                new_id("m") if item.get("id") is None else checked_name(item["id"], f"The `id` of message {number}"),
                session,
                checked_name(item.get("speaker", item.get("role")), f"The `speaker` of message {number}"),
                limits.checked_text(text, f"The `text` of message {number}", limits.MESSAGE_CHARS),
                limits.checked_time(at, f"The `at` of message {number}"),
            )
        )
    return messages


class Conversations:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def keep(self, messages: Sequence[Message], *, learned: bool = False) -> list[Message]:
        """Keep all or none, with secrets masked, and return those that were new."""
        return self._add(messages, {}, _refuse_clash, learned=learned)

    def take_in(self, messages: Sequence[Message], titles: Mapping[str, str], *, dry_run: bool) -> Outcome:
        clashes: list[Message] = []
        new = self._add(messages, titles, clashes.append, dry_run=dry_run)
        skipped = {
            "already kept": len(messages) - len(new) - len(clashes),
            "kept before with another text": len(clashes),
        }
        notes = (f"Messages skipped, as {reason}: {count:,}." for reason, count in skipped.items() if count)
        return Outcome(notes=tuple(notes), messages=len(new))

    def all(self) -> list[Conversation]:
        return self._folder.peek(lambda journal: journal.messages.conversations())

    def messages(self, session: str, *, skip: int = 0, limit: int = -1, newest_first: bool = False) -> list[Message]:
        return self._folder.peek(
            lambda journal: journal.messages.of_session(session, skip=skip, limit=limit, newest_first=newest_first)
        )

    def before(self, message: Message, count: int) -> list[Message]:
        return self._folder.peek(lambda journal: journal.messages.before(message, count))

    def has(self, message: Message) -> bool:
        return self._folder.peek(lambda journal: journal.messages.find(message.session, message.id)) is not None

    def count(self, session: str) -> int:
        return self._folder.peek(lambda journal: journal.messages.count(session))

    def not_learned(self, messages: Iterable[Message]) -> list[Message]:
        """The kept form of those of `messages` that no facts have been learned from."""

        def action(journal: Journal) -> list[Message]:
            learned = journal.messages.learned()
            keys = dict.fromkeys((message.session, message.id) for message in messages)
            return [kept for key in keys if key not in learned and (kept := journal.messages.find(*key))]

        return self._folder.peek(action)

    def mark_learned(self, message: Message) -> None:
        self._folder.write(lambda journal, _: journal.messages.mark_learned([(message.session, message.id)]))

    def delete(self, session: str, message_id: str | None = None) -> int:
        """Remove one message or a whole session, with their vectors, for good. Returns how many went."""
        from ltm.memory_store.search.vector_file import prune

        def action(journal: Journal, facts: list[Fact]) -> int:
            found = [message.id for message in journal.messages.of_session(session) if message_id in (None, message.id)]
            if not found:
                what = "conversation" if message_id is None else f'message "{message_id}" in the conversation'
                raise NotFoundError(f'There is no {what} "{session}".')
            journal.messages.delete((session, each) for each in found)
            prune(self._folder, journal, facts)
            journal.messages.compact()
            return len(found)

        return self._folder.write(action)

    def _add(
        self,
        messages: Sequence[Message],
        titles: Mapping[str, str],
        on_clash: Callable[[Message], None],
        *,
        learned: bool = False,
        dry_run: bool = False,
    ) -> list[Message]:
        from ltm.memory_store.language.secrets import mask_secrets

        masked = list(_masked(messages))

        def action(journal: Journal, _: list[Fact]) -> list[Message]:
            new: dict[MessageKey, Message] = {}
            for message in masked:
                key = (message.session, message.id)
                twin = new.get(key) or journal.messages.find(*key)
                if twin is None:
                    new[key] = message
                elif twin.text != message.text:
                    on_clash(message)
            sessions = {session for session, _ in new}
            if new and not dry_run:
                named = {session: mask_secrets(title) for session, title in titles.items() if session in sessions}
                journal.messages.add(list(new.values()), named, learned=learned)
            return list(new.values())

        return (self._folder.read if dry_run else self._folder.write)(action) if masked else []


def _masked(messages: Iterable[Message]) -> Iterator[Message]:
    """A reply can repeat a secret without its label, so each one found is masked for the rest of its session."""
    from ltm.memory_store.language.secrets import mask_secrets, secrets_in

    found: defaultdict[str, set[str]] = defaultdict(set)
    for message in messages:
        secrets = found[message.session]
        secrets.update(secrets_in(message.text))
        text = mask_secrets(message.text, secrets) if secrets else message.text
        yield replace(message, text=text, summary=message.summary and mask_secrets(message.summary, secrets))


def _refuse_clash(message: Message) -> None:
    raise InvalidInputError(
        f'The id "{message.id}" belongs to another message of the session "{message.session}". Nothing was kept.'
    )
