"""What the ConversingAgent's model is shown: one system message, then as much of the conversation as fits.

A small model reads slowly and can reuse what it has read, so earlier text is only ever cut, never rewritten or added
to: facts that are new or bear on a message go beside that message.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from autogen_core.models import AssistantMessage, LLMMessage, SystemMessage, UserMessage

from ltm.agents.framing import Framing, Purpose
from ltm.agents.model_use import shortened
from ltm.memory_store.recall import estimate_tokens, within_budget
from ltm.memory_store.records import Fact
from ltm.memory_store.turn import Line

_MESSAGE_OVERHEAD = 6
_STANDING = re.compile(r"User's name|\ballerg|\bintoleran|\b(answers|replies|responses)\b", re.IGNORECASE)


@dataclass
class Exchange:
    said: str
    recalled: list[Fact] = field(default_factory=list)
    purpose: Purpose = "statement"
    reply: str = ""


class Context:
    def __init__(self, facts: Sequence[Fact], budget: int) -> None:
        """It opens with all of memory if that fits; otherwise with what must never be missed, then the newest."""
        newest_first = facts[::-1]
        chosen = set(within_budget(sorted(newest_first, key=lambda fact: not _STANDING.search(fact.text)), budget))
        self._opening = [fact for fact in facts if fact in chosen]
        self.exchanges: list[Exchange] = []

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

    def messages(self, framing: Framing, today: date, budget: int) -> list[LLMMessage]:
        def text(exchange: Exchange) -> str:
            return framing.message(exchange.said, exchange.recalled, exchange.purpose)

        def cost(*exchanges: Exchange) -> int:
            return sum(estimate_tokens(text(each) + each.reply) + 2 * _MESSAGE_OVERHEAD for each in exchanges)

        system = f"{framing.instructions}\n\nToday is {today:%A, %Y-%m-%d}."
        if opening := within_budget(self._opening, budget // 2):
            system += f"\n\n{framing.block(opening)}"
        messages: list[LLMMessage] = [SystemMessage(content=system), *framing.first_messages()]
        room = budget - sum(estimate_tokens(str(message.content)) + _MESSAGE_OVERHEAD for message in messages)
        for newest in self.exchanges[-1:]:
            newest.recalled = within_budget(newest.recalled, room // 3)
            newest.said = shortened(newest.said, room - cost(replace(newest, said="")))
        if cost(*self.exchanges) > room:
            # Cut well below the limit, so that the following turns can reuse the same opening.
            while len(self.exchanges) > 1 and cost(*self.exchanges) > room * 2 // 3:
                del self.exchanges[0]
        for exchange in self.exchanges:
            messages.append(UserMessage(content=text(exchange), source="user"))
            if exchange is not self.exchanges[-1]:
                messages.append(AssistantMessage(content=exchange.reply or "…", source="ConversingAgent"))
        return messages
