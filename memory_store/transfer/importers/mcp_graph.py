"""The knowledge graph of the MCP memory server: its file, or what `read_graph` gives."""

from collections.abc import Iterator
from typing import Any

from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import AGENTS_OWN, EMPTY, Item, Skipped
from ltm.memory_store.transfer.json_stream import parse_json_items
from ltm.memory_store.transfer.rows import TIME_FIELDS, field_name, read_row
from ltm.memory_store.transfer.source import Source

_THE_USER = ("default_user", "user")
_THE_AGENT = ("assistant", "agent", "default_agent")


class McpGraph(Importer):
    name = "the MCP memory server's graph"

    def recognises(self, source: Source) -> bool:
        is_a_graph = source.has("entities") or any(map(_in_a_tools_result, source.first_items))
        return is_a_graph or source.has("name", "observations") or source.has("relationType")

    def read(self, source: Source) -> Iterator[Item]:
        return self.each(source.items(), "item", _read)


def _read(item: Any) -> Iterator[Item]:
    if text := _in_a_tools_result(item):
        yield from _read(parse_json_items(text)[0])
    elif "entities" in item:
        for each in (*item["entities"], *item.get("relations", ())):
            yield from _read(each)
    elif "relationType" in item:
        first, second = (_name(item.get(end) or item[f"{end}_entity"]) for end in ("from", "to"))
        yield from _fact(item, f"{first} {field_name(item['relationType']).replace('_', ' ')} {second}")
    elif item.get("type") != "_aim":  # the first line of one fork's file
        yield from _entity(item)


def _in_a_tools_result(item: Any) -> str | None:
    match item:
        case {"type": "text", "text": str(text)} | {"content": [{"text": str(text)}]} if '"entities"' in text[:20]:
            return text
    return None


def _entity(entity: Any) -> Iterator[Item]:
    """An observation has no subject, so each fact opens with the entity."""
    name, kind, observations = _name(entity["name"]), entity.get("entityType"), entity.get("observations") or []
    subject = f"{name} ({kind})" if kind and name != "User" else name
    if not observations:
        yield from _fact(entity, subject) if subject != name else [Skipped(EMPTY, name)]
    for each in [observations] if isinstance(observations, str) else observations:
        fields = each if isinstance(each, dict) else {"text": each}
        text = (fields.get("text") or fields.get("content") or "").strip()
        if not text or field_name(name) in _THE_AGENT:
            yield Skipped(AGENTS_OWN if text else EMPTY, text or name)
        else:
            yield from _fact(entity | fields, f"{subject}: {text}")


def _fact(fields: Any, text: str) -> Iterator[Item]:
    """A `status` or a `role` here is the entity's own, and says nothing of the memory."""
    kept = {name: value for name, value in fields.items() if field_name(name) in (*TIME_FIELDS, "tags", "metadata")}
    return read_row(kept | {"text": text}, "it")


def _name(entity: str) -> str:
    return "User" if field_name(entity) in _THE_USER else entity
