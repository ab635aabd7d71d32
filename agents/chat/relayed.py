"""Fits another program's conversation to the embedded model, as the chat does its own."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from autogen_core.models import LLMMessage, SystemMessage

from ltm.agents.chat.choosing import SmallModelChooser
from ltm.agents.chat.framing import SmallModelFraming
from ltm.agents.chat.window import ContextWindow, Exchange
from ltm.agents.dependencies import Dependencies
from ltm.memory_store.language.budget import shortened
from ltm.memory_store.records import Fact, Line, MessageHit
from ltm.models.chat.hints import Hints

_EXCHANGES_READ = 50


class FittedPrompt(NamedTuple):
    messages: list[LLMMessage]
    hints: Hints
    facts_shown: list[Fact]
    quoted: list[MessageHit]


def fit_prompt(
    deps: Dependencies, lines: Sequence[Line], query: str | None, system: str, context: int, reserved: int
) -> FittedPrompt:
    """`lines` end with the user's. Without a `query`, nothing is recalled."""
    exchanges: list[Exchange] = []
    for speaker, text in lines:
        if speaker == "user":
            exchanges.append(Exchange(text))
        elif exchanges:
            exchanges[-1].reply = f"{exchanges[-1].reply}\n\n{text}".strip()
    framing = SmallModelFraming(deps.prompts, date.today(), shortened(system, context // 4) or None)
    window = ContextWindow([], exchanges[-_EXCHANGES_READ:])
    if query is not None:
        budget, newest = context // 7, exchanges[-1]
        chooser = SmallModelChooser(deps.recall, framing.today)
        window.opening = chooser.opening(budget)
        newest.recalled = chooser.recall(query, window.seen(), budget)
    prefix = () if system else (SystemMessage(content=framing.instructions),)
    hints = Hints("conversing", prefix, adapted=query is not None)
    messages = window.messages(framing, context - reserved)
    return FittedPrompt(messages, hints, window.facts(), exchanges[-1].recalled.quoted)
