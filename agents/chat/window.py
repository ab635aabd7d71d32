"""What the ConversingAgent's model is shown: one system message, then as much of the conversation as fits.

A small model reads slowly and can reuse what it has read, so earlier text is only ever cut, never rewritten or added
to: facts that are new or are relevant to a message go beside that message.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from autogen_core.models import AssistantMessage, LLMMessage, SystemMessage, UserMessage

from ltm.agents.chat.framing import Framing
from ltm.agents.chat.recalled import Recalled, Seen
from ltm.memory_store.errors import ModelError
from ltm.memory_store.language.budget import estimate_tokens, shortened, within_budget
from ltm.memory_store.records import Fact, Line, Message

_MESSAGE_OVERHEAD = 6
_LEAST_ROOM = 32
"""For a message of a few words."""


@dataclass
class Exchange:
    said: str
    recalled: Recalled = field(default_factory=Recalled)
    reply: str = ""
    by_the_user: bool = True
    """False if another agent of a team spoke in it."""


class ContextWindow:
    def __init__(self, opening: Sequence[Fact], exchanges: list[Exchange]) -> None:
        self.opening = list(opening)
        self.exchanges = exchanges

    def keep_only(self, facts: Sequence[Fact], is_current: Callable[[Message], bool], notes: Sequence[str]) -> None:
        """Drop whatever has been forgotten, replaced or erased since it was shown."""
        current = {(fact.space, fact.text, fact.expires) for fact in facts}
        self.opening = [fact for fact in self.opening if (fact.space, fact.text, fact.expires) in current]
        for recalled in (exchange.recalled for exchange in self.exchanges):
            recalled.facts = [fact for fact in recalled.facts if (fact.space, fact.text, fact.expires) in current]
            recalled.messages = list(filter(is_current, recalled.messages))
            recalled.recap = list(filter(is_current, recalled.recap))
            recalled.notes = [note for note in recalled.notes if note in notes]

    def facts(self) -> list[Fact]:
        return [*self.opening, *(fact for exchange in self.exchanges for fact in exchange.recalled.facts)]

    def seen(self) -> Seen:
        spoken = [text.strip() for exchange in self.exchanges for text in (exchange.said, exchange.reply)]
        quoted = [hit.text for exchange in self.exchanges for hit in exchange.recalled.messages]
        quoted += [note for exchange in self.exchanges for note in exchange.recalled.notes]
        return Seen({fact.text for fact in self.facts()}, {*spoken, *quoted})

    def earlier_lines(self, exchanges: int) -> list[Line]:
        before_newest = [exchange for exchange in self.exchanges[-exchanges - 1 : -1] if exchange.by_the_user]
        return [line for e in before_newest for line in (Line("user", e.said), Line("assistant", e.reply)) if line.text]

    def messages(self, framing: Framing, budget: int) -> list[LLMMessage]:
        def text(exchange: Exchange) -> str:
            return framing.message(exchange.said, exchange.recalled)

        def cost(*exchanges: Exchange) -> int:
            return sum(estimate_tokens(text(each) + each.reply) + 2 * _MESSAGE_OVERHEAD for each in exchanges)

        system = f"{framing.instructions}\n\nToday is {framing.today:%A, %Y-%m-%d}."
        if opening := within_budget(self.opening, budget // 2):
            system += f"\n\n{framing.block(Recalled(opening))}"
        messages: list[LLMMessage] = [SystemMessage(content=system)]
        room = budget - sum(estimate_tokens(str(message.content)) + _MESSAGE_OVERHEAD for message in messages)
        if room < _LEAST_ROOM:
            raise ModelError(
                "The prompt, with its tools and what they gave, does not fit the model's context: it is about "
                f"{_LEAST_ROOM - room:,} tokens too long. Shorten it, or raise --context."
            )
        for newest in self.exchanges[-1:]:
            newest.recalled = newest.recalled.within(room // 3)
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
