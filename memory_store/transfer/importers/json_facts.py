"""Facts in JSON: a list of texts or of objects, alone or under a key, as mem0 writes them."""

from typing import Any

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.transfer.importers.base import Imported, Source
from ltm.memory_store.transfer.importers.json_chats import read_conversations

_LIST_FIELDS = ("facts", "results", "memories")


def read(source: Source) -> Imported | None:
    items: Any = source.json_items
    if items is None:
        return None
    found = Imported()
    if len(items) == 1 and isinstance(whole := items[0], dict):
        if isinstance(whole.get("conversations"), list):
            found, items = read_conversations(whole["conversations"]), []
        items = next((whole[name] for name in _LIST_FIELDS if name in whole), items)
    add_facts(found, items, limits.FACT_CHARS)
    return found


def add_facts(found: Imported, items: object, limit: int) -> None:
    if not isinstance(items, list):
        raise InvalidInputError("expected a list of facts, alone or under `facts`, `results` or `memories`.")
    owners = sorted({str(item["user_id"]) for item in items if isinstance(item, dict) and item.get("user_id")})
    if len(owners) > 1:
        named = ", ".join(owners[:5])
        raise InvalidInputError(f"it holds the memories of several users ({named}). Export one at a time.")
    for number, item in enumerate(items, 1):
        found.add_fact(item if isinstance(item, dict) else {"text": item}, f"item {number}", limit)
