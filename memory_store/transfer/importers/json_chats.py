"""Conversations in JSON, as lists of OpenAI-style messages."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import USER
from ltm.memory_store.transfer.chats import is_message, read_conversation
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import Account, Item
from ltm.memory_store.transfer.source import Source

_LIST_FIELDS = ("messages", "chat_history")


class JsonChats(Importer):
    name = "chat messages in JSON"

    def recognises(self, source: Source) -> bool:
        return any(map(_is_conversation, source.first_items)) or any(map(is_message, source.first_items))

    def read(self, source: Source) -> Iterator[Item]:
        is_one = any(map(is_message, source.first_items))
        return self.each([list(source.items())] if is_one else source.items(), "conversation", read_any)


def read_any(conversation: Any) -> Iterator[Item]:
    """A list of messages, or an object that holds one."""
    about = conversation if isinstance(conversation, dict) else {"messages": conversation}
    lists = [about[name] for name in _LIST_FIELDS if isinstance(about.get(name), list)]
    if not lists:
        raise InvalidInputError("it has no `messages`.")
    by_user, user = defaultdict(list), about.get("user_id")
    for message in lists[0]:  # a log of many users' messages; a reply goes with the message before it
        user = message.get("user_id") or user if is_message(message) and message.get("role") == USER else user
        by_user[Account.of(user)].append(message)
    is_mixed = sum(account.name is not None for account in by_user) > 1
    for account, messages in by_user.items() if is_mixed else [(Account.of(user), lists[0])]:
        yield account
        yield from read_conversation(about, messages)


def _is_conversation(item: object) -> bool:
    if isinstance(item, dict):
        return any(isinstance(item.get(name), list) for name in _LIST_FIELDS)
    return isinstance(item, list) and any(map(is_message, item))
