"""Facts in JSON: a list of texts or of objects, alone or under a key."""

from collections.abc import Iterator

from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.importers.json_chats import read_any
from ltm.memory_store.transfer.items import Item
from ltm.memory_store.transfer.rows import TEXT_FIELDS, field_name, read_row
from ltm.memory_store.transfer.source import Source

_LIST_FIELDS = ("facts", "memories")  # a list under `results` is mem0's


class JsonFacts(Importer):
    name = "facts in JSON"

    def recognises(self, source: Source) -> bool:
        known = {*TEXT_FIELDS, *_LIST_FIELDS, "conversations"}
        return (source.is_json and not source.first_items) or any(
            isinstance(item, str) or (isinstance(item, dict) and known.intersection(map(field_name, item)))
            for item in source.first_items
        )

    def read(self, source: Source) -> Iterator[Item]:
        for number, item in enumerate(source.items(), 1):
            lists = {name: v for name, v in item.items() if isinstance(v, list)} if isinstance(item, dict) else {}
            if not lists.keys() & {*_LIST_FIELDS, "conversations"}:
                yield from read_row(item, f"item {number}")
                continue
            for place, row in enumerate(next((lists[name] for name in _LIST_FIELDS if name in lists), []), 1):
                owned = {"user_id": item.get("user_id")} | (row if isinstance(row, dict) else {"text": row})
                yield from read_row(owned, f"item {place}")
            chats = (chat if isinstance(chat, dict) else {"messages": chat} for chat in lists.get("conversations", []))
            yield from self.each([{"user_id": item.get("user_id")} | chat for chat in chats], "conversation", read_any)
