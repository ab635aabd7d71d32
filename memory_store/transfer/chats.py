"""Turns OpenAI-style messages into a conversation. The importers of other programs' chats first put theirs so."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.language.off_the_record import OffTheRecord
from ltm.memory_store.messages.conversations import checked_name, new_id, speaker_of
from ltm.memory_store.records import Message, with_offset
from ltm.memory_store.transfer.dates import UnclearDateError, read_time
from ltm.memory_store.transfer.items import Chat, Item, Skipped

_NOT_SPOKEN = ("system", "developer", "tool", "function")
_TIME_FIELDS = ("at", "timestamp", "create_time", "created_at")
_CITATION = re.compile(r"【[\d:]+†[^】]{0,200}】")


def is_message(item: object) -> bool:
    return isinstance(item, dict) and (
        ("role" in item and ("content" in item or "tool_calls" in item) and "memory" not in item)
        or {"speaker", "text"} <= item.keys()
    )


def branch_to(leaf: object, nodes: Mapping[Any, Any], parent: str) -> list[Any]:
    """Each edit and each regenerated reply starts a branch of a tree. These are the keys from its root to one leaf."""
    keys: dict[Any, None] = {}
    while leaf in nodes and leaf not in keys:
        keys[leaf] = None
        leaf = nodes[leaf].get(parent)
    return list(reversed(keys))


def read_conversation(
    about: Mapping[str, Any], items: Iterable[Any], *, has_unique_ids: bool = False, is_our_export: bool = False
) -> Iterator[Item]:
    """`about` may have an id, a title and a time."""
    at, chain, off_the_record, now = _time(about, "it"), b"", OffTheRecord(), with_offset()
    title = _clean(about["title"])[: limits.NAME_CHARS] if isinstance(about.get("title"), str) else ""
    stated = [about.get(name) for name in ("session", "conversation_id", "id")]
    messages: list[Message] = []
    for number, item in enumerate(items, 1):
        if not is_message(item):
            raise InvalidInputError(f"message {number} has no `role` and `content`.")
        speaker, text = speaker_of(item, number), _text(item.get("text", item.get("content")), number)
        at = _time(item, f"message {number}") or at
        stated += [item.get("session")] if number == 1 else []
        if (speaker in _NOT_SPOKEN and not is_our_export) or not text:
            yield Skipped("system or tool messages, or ones without text")
            continue
        # What an earlier ltm kept comes back whole.
        if not is_our_export and not off_the_record.admits(speaker, text):
            yield Skipped("off the record, or a reply to that")
            title = ""  # it may have been made from that
            continue
        # Ids that follow from the content let the same file, or a longer version of it, be imported again.
        chain = hashlib.blake2b(chain + json.dumps([speaker, text]).encode(), digest_size=6).digest()
        message_id = checked_name(item.get("id") or f"m{chain.hex()}", f"the id of message {number}")
        when, dated = limits.checked_time(at or now, f"the time of message {number}"), bool(at and item.get("dated", 1))
        summary = _clean(item["summary"]) if isinstance(item.get("summary"), str) else ""
        for part, start in enumerate(range(0, len(text), limits.MESSAGE_CHARS), 1):
            part_id, piece = f"{message_id}#{part}" if start else message_id, text[start : start + limits.MESSAGE_CHARS]
            messages.append(Message(part_id, "", speaker, piece, when, summary or None, dated))
    if not messages:
        yield Skipped("conversations with nothing to keep")
        return
    session = next((checked_name(name, "its id") for name in stated if name not in (None, "")), None)
    yield Chat(session, title, messages, is_our_export and about.get("partition") is True, has_unique_ids)


def read_chat(items: Sequence[Any], at: datetime) -> list[Message]:
    """The spoken messages of one conversation that a program hands over. `at` is for those without a time."""
    messages = []
    for number, item in enumerate(items, 1):
        if not is_message(item := dict(item) if isinstance(item, Mapping) else item):
            raise InvalidInputError(
                f"Message {number} must be a dict with `role` and `content`, or `speaker` and `text`."
            )
        speaker, text = speaker_of(item, number), _text(item.get("text", item.get("content")), number)
        stated = item["at"] if isinstance(item.get("at"), datetime) else _time(item, f"Message {number}")
        at = limits.checked_time(stated or at, f"The time of message {number}")
        if text and speaker not in _NOT_SPOKEN:
            text = limits.checked_text(text, f"Message {number}", limits.MESSAGE_CHARS)
            messages.append(Message(new_id("m"), "", speaker, text, at))
    return messages


def _text(content: object, number: int) -> str:
    """The words of a message, which may come in parts beside images and sound."""
    if content is not None and not isinstance(content, str | list):
        raise InvalidInputError(f"the content of message {number} is neither text nor a list of parts.")
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return _clean(_CITATION.sub("", "\n".join(text for text in texts if isinstance(text, str) and text)))


def _clean(text: str) -> str:
    return limits.storable(text).replace("\ufeff", "").strip()


def _time(item: Mapping[str, Any], what: str) -> datetime | None:
    stamp = next((item[name] for name in _TIME_FIELDS if item.get(name)), None)
    try:
        return None if stamp is None else read_time(stamp)
    except UnclearDateError as error:
        raise InvalidInputError(f"{what} has the time {str(stamp)[:50]!r}, which {error}.") from None
