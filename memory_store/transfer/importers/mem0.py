"""mem0's memories: what `get_all`, `add` or `history` gives, the platform's pages, and OpenMemory's export."""

from collections.abc import Iterator
from typing import Any

from ltm.memory_store.transfer.dates import past_time
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import DELETED, EMPTY, Account, Item, Note, Skipped
from ltm.memory_store.transfer.rows import read_row
from ltm.memory_store.transfer.source import Source

_KEYS_OF_AN_ITEM = (("memory", "id"), ("memory", "user_id"), ("memory_id", "event"), ("memories", "export_meta"))


class Mem0(Importer):
    name = "mem0's JSON"

    def __init__(self) -> None:
        self._rows: list[tuple[str, dict[str, Any]]] = []
        self._promised = self._pages_after = self._pages_before = 0

    def recognises(self, source: Source) -> bool:
        is_a_page = any(isinstance(item, dict) and isinstance(item.get("results"), list) for item in source.first_items)
        return is_a_page or any(source.has(*keys) for keys in _KEYS_OF_AN_ITEM)

    def read(self, source: Source) -> Iterator[Item]:
        rows: list[dict[str, Any]] = []

        def gather(item: Any) -> Iterator[Item]:
            for row in _of_open_memory(item) if "export_meta" in item else item.get("results", [item]):
                rows.append({"user_id": item.get("user_id")} | ({"memory": row} if isinstance(row, str) else row))
            self._promised = max(self._promised, int(count) if (count := str(item.get("count"))).isdecimal() else 0)
            self._pages_after += bool(item.get("next"))
            self._pages_before += bool(item.get("previous"))
            if isinstance(relations := item.get("relations"), list):
                yield Skipped("relations, which repeat the memories", times=len(relations))

        yield from self.each(source.items(), "item", gather)
        self._rows += ((f"item {number} of {source.path.name}", row) for number, row in enumerate(rows, 1))

    def finish(self) -> Iterator[Item]:
        """Another file may tell what became of a memory, or whose it is."""
        rows = [row for _, row in self._rows]
        last_events = {_key(row): row for row in sorted((row for row in rows if row.get("event")), key=_in_order)}
        owners = {_key(row): row["user_id"] for row in rows if row["user_id"] and _key(row)}
        for where, row in self._rows:
            fields = {"memory": row.get("new_memory")} | row | {"user_id": row["user_id"] or owners.get(_key(row))}
            last = last_events.get(_key(row), row) if _key(row) else row
            if last is not row and (row.get("event") or last["event"] == "DELETE"):
                yield from (Account.of(fields["user_id"]), Skipped(DELETED))
            elif fields["memory"] == "":
                yield Skipped(EMPTY)
            else:
                yield from read_row(fields, where)
        if self._promised > len(rows) or self._pages_after != self._pages_before:
            held = f"{len(rows):,} of {self._promised:,} memories" if self._promised else "only some of the memories"
            yield Account(None)
            yield Note(f"Pages are missing: this holds {held}. Fetch the other pages from mem0, and import them too")


def _key(row: dict[str, Any]) -> str:
    return str(row.get("memory_id") or row.get("id") or "")


def _in_order(event: dict[str, Any]) -> tuple[bool, float]:
    """Nothing follows a deletion. An update keeps the `created_at` of the memory."""
    at = past_time(event.get("updated_at") or event.get("created_at"))
    return event["event"] == "DELETE", at.timestamp() if at else 0


def _of_open_memory(export: Any) -> Iterator[Any]:
    names = {category["id"]: category["name"] for category in export.get("categories") or ()}
    for row in export["memories"]:
        tags = [names[each] for each in row.get("category_ids") or () if each in names]
        yield row | {"user_id": export["user"]["user_id"], "tags": tags}
