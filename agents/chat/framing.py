"""What goes beside a message, and in what words: one way for models that call tools, and one for small models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby, zip_longest
from typing import Literal

from autogen_core.models import AssistantMessage, LLMMessage, UserMessage

from ltm.memory_store.language.budget import all_fit, estimate_tokens, within_budget
from ltm.memory_store.language.cues import what_to_forget
from ltm.memory_store.language.questions import asks_of_memory
from ltm.memory_store.language.voice import clauses, is_personal, is_question, own_sentences
from ltm.memory_store.language.words import content, shared, stem, stems, topics
from ltm.memory_store.records import ASSISTANT, Fact, MessageHit
from ltm.memory_store.search.query import parse
from ltm.memory_store.search.recall import Recall
from ltm.prompts import Prompts, as_data

Purpose = Literal["statement", "request", "recall", "overview", "unknown", "forget"]

_QUOTE_OVERHEAD = 16
_READ_CHARS = 1_000
_ASKS_FOR_ALL = re.compile(r"(what do you (know|remember)|do you (know|remember) anything) about ", re.IGNORECASE)
_ASKS_YES_OR_NO = re.compile(r"(am|was|have|do) i\b", re.IGNORECASE)
_OF_ASKING = stems("know remember tell told whats far")
_ASKS_FOR_HELP = re.compile(
    r"\b(help|need|suggest|recommend|advice|ideas?|tips?|(give|tell|show|find|write|plan|remind) me)\b", re.IGNORECASE
)
# A sentence about one member is too far from the group's name for search to find it.
_GROUPS = {
    stem("family"): stems(
        "wife husband partner son daughter child children grandchildren mother father mum dad sister brother"
    ),
    stem("pet"): stems("dog cat puppy kitten rabbit parrot hamster horse"),
}
_NEWEST_READ = 2_000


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


class Framing:
    """For a model that can look things up by itself."""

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
        for day, facts in groupby(sorted(recalled.facts, key=_day), _day):
            lines += [f"Noted on {day}:", *(f"- {as_data(fact.text)}" for fact in facts)]
        lines += ["From earlier conversations:"] if recalled.messages else []
        lines += [f"- {_quoted(hit)}" for hit in sorted(recalled.messages, key=lambda hit: hit.at)]
        lines += ["Your scratch pad:", *(f"- {as_data(note)}" for note in recalled.notes)] if recalled.notes else []
        return self._prompts(self.memory_prompt, facts="\n".join(lines))

    def message(self, said: str, recalled: Recalled, purpose: Purpose) -> str:
        return f"{self.block(recalled)}\n\n{said}" if recalled else said

    def choose(self, said: str, facts: list[Fact], seen: Seen, budget: int) -> tuple[Recalled, Purpose]:
        """While memory is small, what the model has not seen; after that, the part of it that bears on the message."""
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


class SmallModelFraming(Framing):
    """A small model copies tags, overlooks a fact that is far from the question, and guesses unless told not to.

    It also reads slowly, and a date is ten of its tokens.
    """

    system_prompt, memory_prompt = "small_system", "small_memory"
    most_facts, most_messages = 4, 2

    def first_messages(self) -> list[LLMMessage]:
        # Without a greeting behind it, it takes a short first message for the start of a story.
        greeting = AssistantMessage(content=self._prompts("small_greeting"), source="ConversingAgent")
        return [UserMessage(content="Hi", source="user"), greeting] if self._is_the_assistant else []

    def block(self, recalled: Recalled) -> str:
        return self._prompts(self.memory_prompt, facts="\n".join(f"- {as_data(fact.text)}" for fact in recalled.facts))

    def message(self, said: str, recalled: Recalled, purpose: Purpose) -> str:
        if not recalled and purpose not in ("unknown", "forget"):
            return said
        notes = [
            f"{as_data(fact.text).rstrip('.')}{'' if _day(fact) == self.today else f' (noted {_day(fact)})'}."
            for fact in recalled.facts
        ]
        notes += [*map(_quoted, recalled.messages), *(f'Earlier in this chat: "{as_data(n)}"' for n in recalled.notes)]
        name = "role_request" if not self._is_the_assistant and purpose not in ("unknown", "forget") else purpose
        return self._prompts(f"small_{'request' if name == 'statement' else name}", said=said, notes=" ".join(notes))

    def choose(self, said: str, facts: list[Fact], seen: Seen, budget: int) -> tuple[Recalled, Purpose]:
        parts = [part for sentence in own_sentences(said) for part in clauses(sentence)]
        asks = any(map(is_question, [said, *parts]))
        if len(parts) == 1 and what_to_forget(said):  # or it recites what is to go
            return Recalled(), "forget"
        if is_personal(said) and not asks and not _ASKS_FOR_HELP.search(said):
            return Recalled(), "statement"
        is_recall = asks_of_memory(said)
        related = self._related(said)
        query = parse(said, self.today)
        in_question = content(said) - _OF_ASKING
        asked_about = topics(said) - _OF_ASKING
        for group, members in _GROUPS.items():
            if group in asked_about:
                related += [fact for fact in facts[: -_NEWEST_READ - 1 : -1] if members & content(fact.text)]
        is_found = any(shared(asked_about, content(fact.text)) for fact in related)
        messages = []
        if is_recall or (asks and query.kind == "personal") or not query.is_english:
            # Its own earlier replies are often wrong, so it gets them only when they are asked about.
            messages = self._past_messages(said, related, seen, replies=query.speakers == [ASSISTANT])
        # "Who am I?" is about all of memory, and a loose match in a tiny one may be only part of the answer.
        is_partly_found = bool(related) and not is_found and len(facts) <= self.most_facts
        if is_recall and not messages and (is_partly_found or not in_question):
            related += facts[: -self.most_facts - 1 : -1]
        missing = [fact for fact in self._standing(budget) if fact.text not in seen.facts]
        chosen = list({fact.id: fact for fact in missing + related[: self.most_facts]}.values())
        recalled = Recalled(chosen, messages).within(budget if messages or missing else budget // 2)
        if is_recall and is_found and (_one_covers(recalled.facts, in_question) or _ASKS_YES_OR_NO.match(said)):
            # Left a way out, it may say that it does not know, or deny what it has just read.
            return recalled, "overview" if _ASKS_FOR_ALL.match(said) else "request"
        if related or messages or not is_recall:
            return recalled, "recall" if is_recall else "request"
        return recalled, "statement" if shared(topics(said), content(seen.talked_of)) else "unknown"


def _one_covers(facts: list[Fact], words: frozenset[str]) -> bool:
    return any(shared(words, content(fact.text)) == words for fact in facts)


def _day(fact: Fact) -> date:
    return fact.learned_at.date()


def _quoted(hit: MessageHit) -> str:
    who = f"the {hit.speaker}" if hit.speaker in ("user", ASSISTANT) else as_data(hit.speaker)
    return f'On {hit.at.date()} {who} said{" (no longer true)" if hit.outdated else ""}: "{as_data(hit.passage)}"'
