"""Claude's data export: conversations, and its memories of the user and of their projects."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from ltm.memory_store.transfer.chats import branch_to, read_conversation
from ltm.memory_store.transfer.dates import past_time
from ltm.memory_store.transfer.finding import NotReadError
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import NOT_SHOWN, Account, Item, Skipped
from ltm.memory_store.transfer.notes.facts import facts_in
from ltm.memory_store.transfer.notes.titles import title_of_a_path
from ltm.memory_store.transfer.source import Source

_MEMORY_FIELDS = ("conversations_memory", "project_memories", "memory_files")
_facts_in = partial(facts_in, is_markdown=True, has_filler=False)


class Claude(Importer):
    name = "Claude's export"
    has_ids_of_its_own = True

    def __init__(self) -> None:
        self._memories: list[Any] = []
        self._project_names: dict[str, str] = {}

    def recognises(self, source: Source) -> bool:
        if source.has("data_files", "total_files"):
            raise NotReadError("it only lists the links to Claude's export. Download those files, and import them.")
        return any(map(source.has, ("chat_messages", *_MEMORY_FIELDS))) or source.has("uuid", "prompt_template")

    def read(self, source: Source) -> Iterator[Item]:
        return self.each(source.items(), "item", self._read)

    def finish(self) -> Iterator[Item]:
        """Another file has the projects' names."""
        return self.each(self._memories, "memory", self._facts)

    def _read(self, item: Any) -> Iterator[Item]:
        if "chat_messages" in item:
            yield from _conversation(item)
        elif item.keys() & _MEMORY_FIELDS:
            self._memories.append(item)
        else:
            self._project_names[item["uuid"]] = item["name"]
            yield from (
                Account.of((item.get("creator") or {}).get("uuid")),
                Skipped("projects' documents and instructions", item["name"]),
            )

    def _facts(self, memory: Any) -> Iterator[Item]:
        yield Account.of(memory.get("account_uuid"))
        yield from _facts_in(memory.get("conversations_memory") or "")
        for project, text in (memory.get("project_memories") or {}).items():
            yield from _facts_in(text or "", title=self._project(project))
        for file in memory.get("memory_files") or ():
            path = PurePosixPath(file["path"])
            project = self._project(path.parts[2]) if path.parts[1:2] == ("projects",) else ""
            title = ": ".join(filter(None, [project, title_of_a_path([path.stem])]))
            yield from _facts_in(file["content"], title=title, at=past_time(file.get("updated_at")))

    def _project(self, uuid: str) -> str:
        return f"Project {self._project_names.get(uuid) or uuid[:8]}"


def _conversation(conversation: Any) -> Iterator[Item]:
    yield Account.of((conversation.get("account") or {}).get("uuid"))
    messages = conversation["chat_messages"]
    nodes = {message.get("uuid"): message for message in messages}
    if any(message.get("parent_message_uuid") in nodes.keys() - {None} for message in messages[1:2] + messages[-1:]):
        newest = max(reversed(messages), key=lambda message: message.get("created_at") or "")
        messages = [nodes[key] for key in branch_to(newest["uuid"], nodes, "parent_message_uuid")]
        yield Skipped(NOT_SHOWN, times=len(nodes) - len(messages))
    about = {"id": conversation.get("uuid"), "title": conversation.get("name"), "at": conversation.get("created_at")}
    yield from read_conversation(about, map(_message, messages), has_unique_ids=True)


def _message(message: Any) -> dict[str, Any]:
    """`text` has the model's thinking and tools in it too, so it counts only where there are no such blocks."""
    blocks = message.get("content") or []
    content = [block for block in blocks if block.get("type") in ("text", "voice_note")]
    if not content and (not blocks or message["sender"] == "human"):
        content = message.get("text")
    return {"id": message.get("uuid"), "role": message["sender"], "content": content, "at": message.get("created_at")}
