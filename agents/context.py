"""What the ConversingAgent's model is shown: one system message, then as much of the conversation as fits.

A small model reads slowly and can reuse what it has read, so earlier text is only ever cut, never rewritten or added
to: facts that are new or bear on a message go beside that message.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from autogen_core.models import AssistantMessage, LLMMessage, SystemMessage, UserMessage
from ltm.agents.model_use import shortened
from ltm.memory_store.recall import estimate_tokens, within_budget
from ltm.memory_store.records import Fact
from ltm.memory_store.turn import Line
from ltm.prompts import Prompts, as_data

_MESSAGE_OVERHEAD = 6
_STANDING = re.compile(r"User's name|\ballerg|\bintoleran|\b(answers|replies|responses)\b", re.IGNORECASE)


@dataclass
class Exchange:
    said: str
    recalled: list[Fact] = field(default_factory=list)
    reply: str = ""


class Context:
    def __init__(self, prompts: Prompts) -> None:
        self.exchanges: list[Exchange] = []
        self._prompts = prompts
        self._opening: list[Fact] = []

    def open_with(self, facts: Sequence[Fact], budget: int) -> None:
        """All of memory if it fits; otherwise what must never be missed, then the newest."""
        by_need = sorted(reversed(facts), key=lambda fact: not _STANDING.search(fact.text))
        chosen = set(within_budget(by_need, budget))
        self._opening = [fact for fact in facts if fact in chosen]

    def keep_only(self, facts: Sequence[Fact]) -> None:
        """Drop whatever has been forgotten or replaced since it was shown."""
        current = {fact.text for fact in facts}
        for shown in (self._opening, *(exchange.recalled for exchange in self.exchanges)):
            shown[:] = [fact for fact in shown if fact.text in current]

    def shown(self) -> set[str]:
        return {fact.text for facts in (self._opening, *(e.recalled for e in self.exchanges)) for fact in facts}

    def earlier_lines(self, exchanges: int) -> list[Line]:
        before_newest = self.exchanges[-exchanges - 1 : -1]
        return [line for e in before_newest for line in (Line("user", e.said), Line("assistant", e.reply)) if line.text]

    def messages(self, instructions: str, today: date, budget: int) -> list[LLMMessage]:
        system = f"{instructions}\n\nToday is {today:%A, %Y-%m-%d}."
        if opening := within_budget(self._opening, budget // 2):
            system += f"\n\n{self.block(opening)}"
        room = budget - estimate_tokens(system) - _MESSAGE_OVERHEAD
        if self.exchanges:
            newest = self.exchanges[-1]
            newest.recalled = within_budget(newest.recalled, room // 3)
            newest.said = shortened(newest.said, room - self._cost(Exchange("", newest.recalled)) - _MESSAGE_OVERHEAD)
        if sum(map(self._cost, self.exchanges)) > room:
            # Cut well below the limit, so that the following turns can reuse the same opening.
            while len(self.exchanges) > 1 and sum(map(self._cost, self.exchanges)) > room * 2 // 3:
                del self.exchanges[0]
        messages: list[LLMMessage] = [SystemMessage(content=system)]
        for exchange in self.exchanges:
            messages.append(UserMessage(content=self._user_text(exchange), source="user"))
            if exchange is not self.exchanges[-1]:
                messages.append(AssistantMessage(content=exchange.reply or "…", source="ConversingAgent"))
        return messages

    def block(self, facts: Sequence[Fact]) -> str:
        return self._prompts("memory_block", facts="\n".join(f"- {as_data(fact.text)}" for fact in facts))

    def _user_text(self, exchange: Exchange) -> str:
        return f"{self.block(exchange.recalled)}\n\n{exchange.said}" if exchange.recalled else exchange.said

    def _cost(self, exchange: Exchange) -> int:
        return estimate_tokens(self._user_text(exchange)) + estimate_tokens(exchange.reply) + 2 * _MESSAGE_OVERHEAD
