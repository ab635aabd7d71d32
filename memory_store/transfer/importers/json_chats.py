"""Conversations in JSON: lists of OpenAI-style messages, ChatGPT's, and those in our own export."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.language.off_the_record import OffTheRecord
from ltm.memory_store.messages.conversations import ImportedConversation, checked_name, new_id, speaker_of
from ltm.memory_store.records import Message, with_offset
from ltm.memory_store.transfer.importers.base import Imported, Source
from ltm.memory_store.transfer.importers.chatgpt import shown_branch

_LIST_FIELDS = ("messages", "chat_history")
_NOT_SPOKEN = ("system", "developer", "tool", "function")
_TIME_FIELDS = ("at", "timestamp", "create_time", "created_at")
_CITATION = re.compile("\ue200(?:cite|filecite|navlist|i)\ue202[^\ue200\ue201]{0,500}\ue201|【[\\d:]+†[^】]{0,200}】")
_ITEMS_SNIFFED = 5
_MILLISECONDS_FROM = 10**11


def read(source: Source) -> Imported | None:
    items = source.json_items or []
    if any(map(is_conversation, items[:_ITEMS_SNIFFED])):
        return read_conversations(items)
    return read_conversations([items]) if is_conversation(items) else None


def is_message(item: object) -> bool:
    return isinstance(item, dict) and (
        ("role" in item and ("content" in item or "tool_calls" in item) and "memory" not in item)
        or {"speaker", "text"} <= item.keys()
    )


def is_conversation(item: object) -> bool:
    if isinstance(item, dict):
        return "mapping" in item or any(isinstance(item.get(name), list) for name in _LIST_FIELDS)
    return isinstance(item, list) and any(map(is_message, item[:_ITEMS_SNIFFED]))


def read_conversations(conversations: Iterable[Any], *, is_our_export: bool = False) -> Imported:
    found, left_out, now = Imported(), Counter[str](), with_offset()
    for number, item in enumerate(conversations, 1):
        try:
            if item != [] and not is_conversation(item):
                raise InvalidInputError("it has no `messages` and no `mapping`.")
            conversation = item if isinstance(item, dict) else {"messages": item}
            found.conversations += filter(None, [_read_one(conversation, left_out, now, is_our_export)])
        except InvalidInputError as error:
            raise InvalidInputError(f"in conversation {number}: {error}") from None
        except (AttributeError, KeyError, TypeError):
            raise InvalidInputError(f"conversation {number} is not laid out as ChatGPT exports it.") from None
    found.notes += (f"Left out, as {reason}: {count:,}." for reason, count in left_out.items() if count)
    return found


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


def _read_one(
    conversation: dict[str, Any], left_out: Counter[str], now: datetime, is_our_export: bool
) -> ImportedConversation | None:
    if "mapping" in conversation:
        items = list(shown_branch(conversation, left_out))
    else:
        items = next(conversation[name] for name in _LIST_FIELDS if isinstance(conversation.get(name), list))
    at, chain, off_the_record = _time(conversation, "it"), b"", OffTheRecord()
    messages: list[Message] = []
    for number, item in enumerate(items, 1):
        if not is_message(item):
            raise InvalidInputError(f"message {number} has no `role` and `content`.")
        speaker, text = speaker_of(item, number), _text(item.get("text", item.get("content")), number)
        at = _time(item, f"message {number}") or at
        if (speaker in _NOT_SPOKEN and not is_our_export) or not text:
            left_out["system or tool messages, or ones without text"] += 1
            continue
        # What an earlier ltm kept comes back whole.
        if not is_our_export and not off_the_record.admits(speaker, text):
            left_out["off the record, or a reply to that"] += 1
            conversation = conversation | {"title": None}  # it may have been made from that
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
        return None
    stated = [conversation.get(name) for name in ("session", "conversation_id", "id")] + [items[0].get("session")]
    session = next((checked_name(name, "its id") for name in stated if name not in (None, "")), None)
    title = _clean(conversation["title"])[: limits.NAME_CHARS] if isinstance(conversation.get("title"), str) else ""
    return ImportedConversation(session, title, messages, is_our_export and conversation.get("partition") is True)


def _text(content: object, number: int) -> str:
    """The words of a message, which may come in parts beside images and sound."""
    if content is not None and not isinstance(content, str | list):
        raise InvalidInputError(f"the content of message {number} is neither text nor a list of parts.")
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return _clean(_CITATION.sub("", "\n".join(text for text in texts if isinstance(text, str) and text)))


def _clean(text: str) -> str:
    """JSON can hold NUL and half an emoji, which no database takes."""
    return text.replace("\0", "").replace("\ufeff", "").encode(errors="replace").decode().strip()


def _time(item: dict[str, Any], what: str) -> datetime | None:
    stamp = next((item[name] for name in _TIME_FIELDS if item.get(name)), None)
    try:
        if isinstance(stamp, int | float):
            return datetime.fromtimestamp(stamp / 1000 if stamp > _MILLISECONDS_FROM else stamp, UTC).astimezone()
        return None if stamp is None else datetime.fromisoformat(stamp.strip())
    except (AttributeError, OSError, OverflowError, ValueError):
        raise InvalidInputError(f"{what} has the time {str(stamp)[:50]!r}, which is not ISO or Unix time.") from None
