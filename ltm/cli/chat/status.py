"""What the chat tells about itself: what it recalled, what it spent, and where it goes on from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ltm.cli import output
from ltm.cli.output import Row
from ltm.memory import Memory
from ltm.memory_store.records import Conversation, Usage

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent

_HEADINGS = {
    "prompt": "In the role's prompt:",
    "opening": "Given at the start of this conversation:",
    "earlier": "Recalled earlier in this conversation:",
    "message": "Recalled for your last message:",
    "asked": "Looked up by the model:",
}
_AGENTS = {"conversing": "replies", "manager": "memory"}
_MESSAGES_SHOWN = 4
_CHARS_SHOWN = 400


def recalled_rows(agent: ConversingAgent) -> Iterator[Row]:
    recalled = agent.recalled()
    if not any(recalled.values()):
        yield Row("Nothing was recalled for the last reply." if recalled else "There is no reply yet.", "dim")
    for way, found in recalled.items():
        if found:
            yield Row(_HEADINGS[way], "bold")
            yield from (Row(f"{fact.id}  {fact.learned_at:%Y-%m-%d}  {output.described(fact)}") for fact in found.facts)
            yield from output.message_hit_rows(found.quoted)
            yield from (Row(f"scratch pad: {output.one_line(note)}") for note in found.notes)


def cost_rows(usage: Mapping[str, Usage]) -> Iterator[Row]:
    if not usage:
        yield Row("No tokens have been spent.", "dim")
        return
    for agent, each in usage.items():
        tokens = f"{each.prompt_tokens:,} tokens read, {each.completion_tokens:,} written"
        yield Row(f"{_AGENTS[agent]:8} {tokens}, in {output.counted(each.calls, 'call')}")
    total = sum(each.prompt_tokens + each.completion_tokens for each in usage.values())
    estimated = ", partly estimated because the server did not count them" * any(s.is_estimate for s in usage.values())
    yield Row(f"{'total':8} {total:,} tokens{estimated}", "bold")


def resumed_rows(memory: Memory, conversation: Conversation) -> Iterator[Row]:
    yield Row(f"Going on with {output.conversation_rows([conversation])[0].text}", "bold")
    last = memory.messages(conversation.session)[-2 * _MESSAGES_SHOWN :]
    for message in memory.without_forgotten(last)[-_MESSAGES_SHOWN:]:
        cut = " …" * (len(message.text) > _CHARS_SHOWN)
        yield Row(output.one_line(f"{message.speaker}> {message.text[:_CHARS_SHOWN]}{cut}"), "dim")
