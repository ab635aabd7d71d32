"""ChatGPT's data export: conversations, and the saved memories and "about me" that they hold."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ltm.memory_store import files
from ltm.memory_store.records import ASSISTANT, USER
from ltm.memory_store.transfer.chats import branch_to, read_conversation
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.importers.chatgpt_memories import Memories
from ltm.memory_store.transfer.items import NOT_SHOWN, Chat, Item, Note, Skipped
from ltm.memory_store.transfer.source import Source

_SPOKEN_CONTENT = ("text", "multimodal_text")
# Characters of private use stand around citations, names and widgets. A reply that was stopped may end within one.
_MARKER = re.compile("\ue200([^\ue200\ue201\ue20b]*)(?:[\ue201\ue20b]|\\Z)|[\ue200-\ue20b]")
_CITATION = re.compile(
    r"<Cite refs?=[^<>]{0,1000}/>|:(?:chatgpt-content-reference|contentReference\[[\w:]+\])\{index=[\"\d]+\}"
)


class ChatGpt(Importer):
    name = "ChatGPT's export"

    def __init__(self) -> None:
        self._memories, self._has_chats = Memories(), False
        self._files_promised, self._files_read = set[str](), set[str]()

    def recognises(self, source: Source) -> bool:
        return source.has("mapping") or source.has("export_files") or any(map(_wrapped, source.first_items))

    def read(self, source: Source) -> Iterator[Item]:
        self._files_read.add(source.path.name)
        if shard := re.fullmatch(r"conversations-(\d{3})\.json", source.path.name):
            self._files_promised.update(f"conversations-{number:03}.json" for number in range(int(shard[1])))
        items = (each for item in source.items() for each in _wrapped(item) or [item])
        return self.each(items, "conversation", self._manifest if source.has("export_files") else self._read)

    def finish(self) -> Iterator[Item]:
        yield from self._memories.facts()
        for name in sorted(self._files_promised - self._files_read):
            yield Note("Files of the export that are missing here", name)
        if self._has_chats and self._memories.is_empty:
            yield Note(
                "This export holds no saved memories. Copy them from ChatGPT's settings into a file, and import that"
            )

    def _manifest(self, manifest: Any) -> Iterator[Item]:
        shards = manifest.get("logical_files", {}).get("conversations.json", {}).get("files", ())
        self._files_promised.update(map(files.last_part, shards))
        return iter(())

    def _read(self, conversation: Any) -> Iterator[Item]:
        self._has_chats, nodes = True, conversation["mapping"]
        if conversation.get("is_do_not_remember"):
            yield Skipped("conversations that ChatGPT was told not to remember")
            return
        leaf = conversation.get("current_node")
        keys = branch_to(leaf if leaf in nodes else _newest_leaf(nodes), nodes, "parent")
        shown = {key: nodes[key]["message"] for key in keys if nodes[key].get("message")}
        yield Skipped(NOT_SHOWN, times=sum(bool(node.get("message")) for node in nodes.values()) - len(shown))
        messages = [_message(key, message) for key, message in shown.items()]
        found = list(read_conversation(conversation, messages, has_unique_ids=True))
        kept = {message.id.partition("#")[0] for chat in found if isinstance(chat, Chat) for message in chat.messages}
        withheld = {m["id"] for m in messages if m["role"] == USER and "".join(m["content"]).strip()} - kept
        self._memories.read(nodes, list(shown), conversation.get("create_time"), withheld)
        yield from found


def _wrapped(item: Any) -> list[Any]:
    match item:
        case {"conversations": [{"mapping": _}, *_] as conversations}:
            return list(conversations)
    return []


def _newest_leaf(nodes: Any) -> Any:
    parents = {node.get("parent") for node in nodes.values()}
    leaves = [key for key in reversed(nodes) if key not in parents]
    return max(leaves, key=lambda key: (nodes[key].get("message") or {}).get("create_time") or 0, default=None)


def _message(key: str, message: Any) -> dict[str, Any]:
    content, role, about = message.get("content") or {}, message["author"]["role"], message.get("metadata") or {}
    is_spoken = (
        role in (USER, ASSISTANT)
        and content.get("content_type", "text") in _SPOKEN_CONTENT
        and message.get("recipient") in ("all", None)
        and not about.get("is_visually_hidden_from_conversation")
        and about.get("real_author_type") != "automation"
    )
    parts = (part.get("text") if isinstance(part, dict) else part for part in content.get("parts") or ())
    texts = [_CITATION.sub("", _MARKER.sub(_as_shown, part)) for part in parts if is_spoken and part]
    return {"id": key, "role": role, "content": texts, "create_time": message.get("create_time")}


def _as_shown(marker: re.Match[str]) -> str:
    """The words that the user saw in its place."""
    kind, *arguments = (marker[1] or "").split("\ue202")
    with suppress(LookupError, RecursionError, TypeError, ValueError):
        if kind.endswith("entity"):
            return str(json.loads(arguments[0])[1])
        if kind == "products":
            return ", ".join(name for _, name in json.loads(arguments[0])["selections"])
        if kind in ("url", "link_title", "video") and not re.match(r"turn\d", arguments[0]):
            return arguments[0]
    return ""
