"""mem0's memories: what `get_all`, `add` or `history` gives, the platform's pages, and OpenMemory's export."""

from collections.abc import Iterator
from typing import Any

from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import DELETED, Account, Item, Note, Skipped
from ltm.memory_store.transfer.rows import read_row
from ltm.memory_store.transfer.source import Source


class Mem0(Importer):
    name = "mem0's JSON"

    def __init__(self) -> None:
        self._rows = self._promised = 0
        self._pages_after = self._pages_before = 0

    def recognises(self, source: Source) -> bool:
        has_results = any(
            isinstance(item, dict) and isinstance(item.get("results"), list) for item in source.first_items
        )
        rows = (("memory", "id"), ("memory", "user_id"), ("memory_id", "event"), ("memories", "export_meta"))
        return has_results or any(source.has(*keys) for keys in rows)

    def read(self, source: Source) -> Iterator[Item]:
        rows: list[Any] = []

        def gather(item: Any) -> Iterator[Item]:
            rows.extend(_of_open_memory(item) if "export_meta" in item else item.get("results", [item]))
            self._promised = max(self._promised, int(count) if (count := str(item.get("count"))).isdecimal() else 0)
            self._pages_after += bool(item.get("next"))
            self._pages_before += bool(item.get("previous"))
            if isinstance(relations := item.get("relations"), list):
                yield Skipped("relations, which repeat the memories", times=len(relations))

        yield from self.each(source.items(), "item", gather)
        self._rows += len(rows)
        last_events = {key: row for row in rows if (key := _memory_of_event(row))}
        for number, row in enumerate(rows, 1):
            if (key := _memory_of_event(row)) and last_events[key] is not row:
                yield from (Account.of(row.get("user_id")), Skipped(DELETED))
            else:
                yield from read_row({"memory": row.get("new_memory")} | row if key else row, f"item {number}")

    def finish(self) -> Iterator[Item]:
        if self._promised > self._rows or self._pages_after != self._pages_before:
            held = f"{self._rows:,} of {self._promised:,} memories" if self._promised else "only some of the memories"
            yield Note(f"Pages are missing: this holds {held}. Fetch the other pages from mem0, and import them too")


def _memory_of_event(row: Any) -> str | None:
    """In a list of events, the last one says what became of a memory."""
    is_an_event = isinstance(row, dict) and row.get("event") and (row.get("memory_id") or row.get("id"))
    return str(is_an_event) if is_an_event else None


def _of_open_memory(export: Any) -> Iterator[Any]:
    names = {category["id"]: category["name"] for category in export.get("categories") or ()}
    for row in export["memories"]:
        tags = [names[each] for each in row.get("category_ids") or () if each in names]
        yield row | {"user_id": export["user"]["user_id"], "tags": tags}
