"""Open WebUI's chats, as one user or the administrator exports them, and its memories."""

import re
from collections.abc import Iterator
from typing import Any

from ltm.memory_store.transfer.chats import branch_to, read_conversation
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import NOT_SHOWN, Account, Item, Skipped
from ltm.memory_store.transfer.rows import read_row
from ltm.memory_store.transfer.source import Source

_FOLDED = re.compile(
    r'<details type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>|\Z)|\A\s*<think>.*?</think>', re.DOTALL
)


class OpenWebUi(Importer):
    name = "Open WebUI's export"
    has_ids_of_its_own = True

    def recognises(self, source: Source) -> bool:
        is_a_memory = source.has("user_id", "content", "updated_at") and not source.has("role")
        return source.has("chat") or source.has("history", "models") or is_a_memory

    def read(self, source: Source) -> Iterator[Item]:
        return self.each(source.items(), "item", lambda row: read_row(row, "it") if "content" in row else _chat(row))


def _chat(row: Any) -> Iterator[Item]:
    if str(row.get("user_id")).startswith("shared-"):
        yield from (Account(None), Skipped("shared copies of conversations"))
        return
    yield Account.of(row.get("user_id"))
    chat = row.get("chat", row)
    history, messages = chat.get("history") or {}, chat.get("messages") or []
    if nodes := history.get("messages"):  # `messages` may lag behind it
        leaf = history.get("currentId") if history.get("currentId") in nodes else next(reversed(nodes))
        messages = [nodes[key] for key in branch_to(leaf, nodes, "parentId")]
        yield Skipped(NOT_SHOWN, times=len(nodes) - len(messages))
    about = {"id": row.get("id"), "title": row.get("title") or chat.get("title")}
    about["at"] = row.get("created_at") or chat.get("timestamp")
    yield from read_conversation(about, map(_message, messages), has_unique_ids=True)


def _message(message: Any) -> dict[str, Any]:
    role, content = message["role"], message.get("content")
    if (message.get("meta") or {}).get("internal"):  # a timer's or another agent's, in the user's name
        role = "system"
    elif role == "assistant" and isinstance(content, str):
        answers = (item["content"] for item in message.get("output") or () if item.get("type") == "message")
        content = _FOLDED.sub("", content).strip() or [part for parts in answers for part in parts]
    return {"id": message.get("id"), "role": role, "content": content, "at": message.get("timestamp")}
