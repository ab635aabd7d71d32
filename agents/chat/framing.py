"""What goes beside a message, and in what words, for a model that can look things up by itself."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby, zip_longest
from typing import Literal

from autogen_core.models import LLMMessage

from ltm.agents.dependencies import Dependencies
from ltm.memory_store import limits
from ltm.memory_store.language.budget import all_fit, estimate_tokens, within_budget
from ltm.memory_store.language.voice import is_question, own_sentences
from ltm.memory_store.language.words import content, topics
from ltm.memory_store.records import ASSISTANT, Fact, MessageHit
from ltm.memory_store.search.recall import Recall
from ltm.prompts import Prompts, as_data

Purpose = Literal["statement", "request", "recall", "overview", "unknown", "forget"]

_QUOTE_OVERHEAD = 16
_READ_CHARS = 1_000
OUTSIDE_BUDGET = 1_000
"""The tokens that memory may take in another program's prompt."""


@dataclass
class Recalled:
    facts: list[Fact] = field(default_factory=list)
    messages: list[MessageHit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """From the scratch pad."""

    def __bool__(self) -> bool:
        return bool(self.facts or self.messages or self.notes)

    def within(self, budget: int) -> "Recalled":
        """Facts come first, but leave a third of the room to messages if there are any."""
        facts = within_budget(self.facts, budget * 2 // 3 if self.messages else budget)
        room, messages = budget - sum(estimate_tokens(fact.text) + 2 for fact in facts), []
        for hit in self.messages:
            if (cost := estimate_tokens(hit.passage) + _QUOTE_OVERHEAD) <= room:
                messages.append(hit)
                room -= cost
        notes = list(self.notes)
        while sum(estimate_tokens(note) + 2 for note in notes) > room:
            del notes[0]
        return Recalled(facts, messages, notes)


@dataclass(frozen=True)
class Seen:
    """What the model has before it already."""

    facts: set[str]
    messages: set[str]
    talked_of: str


@dataclass(frozen=True)
class Context:
    """What memory has for one message in another program's prompt."""

    recalled: Recalled
    text: str


class Framing:
    system_prompt, memory_prompt = "conversing", "memory_block"
    most_facts, most_messages = 10, 4

    def __init__(self, prompts: Prompts, recall: Recall, today: date, instructions: str | None = None) -> None:
        self._prompts, self._recall, self.today = prompts, recall, today
        self.instructions = instructions or prompts(self.system_prompt)
        self._is_the_assistant = instructions is None

    def first_messages(self) -> list[LLMMessage]:
        return []

    def block(self, recalled: Recalled) -> str:
        lines = []
        for day, facts in groupby(sorted(recalled.facts, key=day_of), day_of):
            lines += [f"Noted on {day}:", *(f"- {as_data(fact.text)}" for fact in facts)]
        lines += ["From earlier conversations:"] if recalled.messages else []
        lines += [f"- {quoted(hit)}" for hit in sorted(recalled.messages, key=lambda hit: hit.at)]
        lines += ["Your scratch pad:", *(f"- {as_data(note)}" for note in recalled.notes)] if recalled.notes else []
        return self._prompts(self.memory_prompt, facts="\n".join(lines))

    def message(self, said: str, recalled: Recalled, purpose: Purpose) -> str:
        return f"{self.block(recalled)}\n\n{said}" if recalled else said

    def choose(self, said: str, facts: list[Fact], seen: Seen, budget: int) -> tuple[Recalled, Purpose]:
        """While memory is small, what the model has not seen; after that, the part of it relevant to the message."""
        if not all_fit(facts, budget):
            facts = [*self._standing(budget), *self._related(said)]
        unseen = list({fact.id: fact for fact in facts if fact.text not in seen.facts}.values())
        return Recalled(unseen, self._past_messages(said, facts, seen)).within(budget), "statement"

    def look_up(self, hint: str, facts: list[Fact], budget: int) -> Recalled:
        """Asked for by the model, so corrected messages come too, marked as such."""
        if not hint.strip():
            return Recalled(within_budget({f.id: f for f in self._recall.standing() + facts[::-1]}.values(), budget))
        found = self._recall.facts(hint, 2 * self.most_facts, self.today)
        closed = self._recall.partitions()
        messages = self._recall.messages(
            hint, 2 * self.most_messages, self.today, lambda hit: hit.session not in closed
        )
        return Recalled([*found], messages).within(budget)

    def _related(self, said: str) -> list[Fact]:
        """A closing question is also searched for alone, since the sentences before it would drown it out."""
        closing = [sentence for sentence in own_sentences(said)[1:][-1:] if is_question(sentence)]
        found = [self._recall.facts(text, self.most_facts, self.today) for text in (*closing, said)]
        in_turns = {hit.id: hit for hits in zip_longest(*found) for hit in hits if hit}
        return list(in_turns.values())[: self.most_facts]

    def _standing(self, budget: int) -> list[Fact]:
        return within_budget(self._recall.standing(), budget)

    def _past_messages(self, said: str, facts: Sequence[Fact], seen: Seen, *, replies: bool = True) -> list[MessageHit]:
        known = content(said).union(*(content(fact.text) for fact in facts))

        closed = self._recall.partitions()

        def is_wanted(hit: MessageHit) -> bool:
            if hit.session in closed:
                return False
            # An earlier asking of the same question matches best, and tells nothing.
            is_usable = not hit.outdated and hit.text not in seen.messages and (replies or hit.speaker != ASSISTANT)
            return is_usable and len(topics(hit.text[:_READ_CHARS]) - known) > (hit.speaker == ASSISTANT)

        return self._recall.messages(said, self.most_messages, self.today, is_wanted)


def context_for(deps: Dependencies, message: str, seen: Collection[str], *, off_the_record: bool = False) -> Context:
    """`seen` holds the messages that the prompt has already."""
    framing, about = Framing(deps.prompts, deps.recall, date.today()), message[: limits.MESSAGE_CHARS] or "Hi"
    recalled, _ = framing.choose(about, deps.store.facts(), Seen(set(), set(seen), ""), OUTSIDE_BUDGET)
    parts = [framing.block(recalled) if recalled else "", deps.prompts("off_the_record") if off_the_record else ""]
    return Context(recalled, "\n\n".join(filter(None, parts)))


def day_of(fact: Fact) -> date:
    return fact.learned_at.date()


def quoted(hit: MessageHit) -> str:
    who = f"the {hit.speaker}" if hit.speaker in ("user", ASSISTANT) else as_data(hit.speaker)
    return f'On {hit.at.date()} {who} said{" (no longer true)" if hit.outdated else ""}: "{as_data(hit.passage)}"'
