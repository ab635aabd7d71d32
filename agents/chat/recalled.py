"""What memory gives for one message."""

from dataclasses import dataclass, field

from ltm.memory_store.language.budget import estimate_tokens, within_budget
from ltm.memory_store.records import Fact, MessageHit, MessageKey

_QUOTE_OVERHEAD = 16


@dataclass
class Recalled:
    facts: list[Fact] = field(default_factory=list)
    messages: list[MessageHit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """From the scratch pad."""
    recap: list[MessageHit] = field(default_factory=list)
    """Lines of the last conversation, those that matter most first."""
    doubted: frozenset[MessageKey] = frozenset()
    """The messages on whose subject a fact was learned later."""

    def __bool__(self) -> bool:
        return bool(self.facts or self.messages or self.notes or self.recap)

    @property
    def quoted(self) -> list[MessageHit]:
        return self.recap + self.messages

    def tokens(self) -> int:
        """As `within` counts them, or fewer."""
        texts = [*(fact.text for fact in self.facts), *(hit.passage for hit in self.quoted), *self.notes]
        return sum(estimate_tokens(text) + 2 for text in texts)

    def within(self, budget: int) -> "Recalled":
        """Facts come first, but leave a third of the room to messages if there are any, and two thirds to a recap."""
        facts = within_budget(self.facts, budget * (1 if self.recap else 2 if self.messages else 3) // 3)
        room = budget - sum(estimate_tokens(fact.text) + 2 for fact in facts)
        recap: list[MessageHit] = []
        messages: list[MessageHit] = []
        for hits, kept, overhead in (
            (self.recap, recap, _QUOTE_OVERHEAD // 2),
            (self.messages, messages, _QUOTE_OVERHEAD),
        ):
            for hit in hits:
                if (cost := estimate_tokens(hit.passage) + overhead) <= room:
                    kept.append(hit)
                    room -= cost
        notes = list(self.notes)
        while sum(estimate_tokens(note) + 2 for note in notes) > room:
            del notes[0]
        return Recalled(facts, messages, notes, recap, self.doubted)


@dataclass(frozen=True)
class Seen:
    """What the model has before it already."""

    facts: set[str]
    messages: set[str]
