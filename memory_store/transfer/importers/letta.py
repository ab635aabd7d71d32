"""Letta's agent files: the memory blocks about the user, and the agent's conversation."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ltm.memory_store.records import Fact
from ltm.memory_store.transfer.chats import read_conversation
from ltm.memory_store.transfer.dates import past_time
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import AGENTS_OWN, FILLER, Item, Skipped
from ltm.memory_store.transfer.json_stream import parse_json_items
from ltm.memory_store.transfer.notes.facts import facts_in
from ltm.memory_store.transfer.rows import field_name
from ltm.memory_store.transfer.source import Source

_ABOUT_THE_USER = {"user", "customer", "preferences", "custom"}
_BESIDE_THOSE = {"about", "context", "details", "facts", "info", "instructions", "memory", "profile", "system"}
# A new agent's block describes a made-up student, and agents leave those lines in place.
_OF_THE_DEMO = ("Taste of the Himalayas", "PhD student at UC Berkeley", "First name: Chad", "Gender: Male")
_NOT_TYPED = ("<system-reminder>", "[This is an automated system message")


class Letta(Importer):
    name = "a Letta agent file"

    def recognises(self, source: Source) -> bool:
        return source.suffix == ".af" or source.has("agents", "blocks") or source.has("core_memory")

    def read(self, source: Source) -> Iterator[Item]:
        return self.each(source.items(), "item", _read)


def _read(file: Any) -> Iterator[Item]:
    if isinstance(file, str):  # some versions encode it twice
        file = parse_json_items(file)[0]
    agents = file.get("agents", [file])
    blocks = [
        *file.get("blocks", ()),
        *(b for a in agents for b in a.get("core_memory") or a.get("memory_blocks") or ()),
    ]
    for block in blocks:
        yield from _block(block)
    names = Counter[str]()
    for agent in (agent for agent in agents if agent["messages"]):
        # The older agents think aloud in their text, and speak through a tool.
        thinks_aloud = (agent.get("agent_type") or "memgpt" * any(map(_sent, agent["messages"]))).startswith("memgpt")
        has_spoken, messages = False, []
        for message in agent["messages"]:
            text = (
                _typed(message) if message["role"] == "user" else _sent(message) or _text(message) * (not thinks_aloud)
            )
            has_spoken |= message["role"] == "user" and bool(text)  # before that, the agent only starts up
            role = message["role"] if has_spoken and message["role"] in ("user", "assistant") else "system"
            at = _in_utc(message.get("created_at"))
            messages.append({"id": at, "role": role, "content": text, "at": at})  # its ids change with each export
        names[name := agent.get("name") or "agent"] += 1
        yield from read_conversation({"id": f"letta-{name}-{names[name]}", "title": name}, messages)


def _block(block: Any) -> Iterator[Item]:
    label, text = block["label"], block["value"] or ""
    words = set(field_name(label.replace("/", " ")).split("_"))
    if "human" not in words and not (words & _ABOUT_THE_USER and words <= _ABOUT_THE_USER | _BESIDE_THOSE):
        yield Skipped(AGENTS_OWN, f"the block {label}")
        return
    at, is_the_demo = past_time(_in_utc(block.get("updated_at"))), _OF_THE_DEMO[0] in text
    for item in facts_in(text, is_markdown=False, has_filler=True):
        if isinstance(item, Fact) and is_the_demo and any(each in item.text for each in _OF_THE_DEMO):
            yield Skipped(FILLER, item.text)
        else:
            yield replace(item, learned_at=at) if at and isinstance(item, Fact) else item


def _text(message: Any) -> str:
    content = message.get("content") or message.get("text") or ""
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content if p.get("type") == "text")


def _typed(message: Any) -> str:
    """Logins, heartbeats and alerts come in the user's name too."""
    text = _text(message)
    with suppress(RecursionError, ValueError):
        if isinstance(event := json.loads(text), dict) and {"type", "time"} <= event.keys():
            return str(event["message"]) if event["type"] == "user_message" else ""
    if text.startswith(_NOT_TYPED):
        return text.rpartition("</system-reminder>")[2] if "</system-reminder>" in text else ""
    return text


def _sent(message: Any) -> str:
    texts = []
    for call in (call["function"] for call in message.get("tool_calls") or ()):
        with suppress(RecursionError, ValueError):  # a model's arguments may be cut off
            texts += [json.loads(call["arguments"]).get("message") or ""] if call["name"] == "send_message" else []
    return "\n".join(texts)


def _in_utc(stamp: Any) -> Any:
    """The older form writes UTC without saying so."""
    with suppress(TypeError, ValueError):
        when = datetime.fromisoformat(stamp)
        return (when if when.tzinfo else when.replace(tzinfo=UTC)).isoformat()
    return stamp
