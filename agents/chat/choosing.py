"""Chooses what a model is shown from memory beside a message."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import zip_longest

from ltm.agents.chat.framing import Framing
from ltm.agents.chat.recalled import Recalled, Seen
from ltm.agents.dependencies import Dependencies
from ltm.memory_store import limits
from ltm.memory_store.language.budget import all_fit, within_budget
from ltm.memory_store.language.voice import is_question, own_sentences
from ltm.memory_store.language.words import content, topics
from ltm.memory_store.records import ASSISTANT, Fact, Message, MessageHit
from ltm.memory_store.search.query import parse
from ltm.memory_store.search.recall import Recall

_READ_CHARS = 1_000
OUTSIDE_BUDGET = 1_000
"""The tokens that memory may take in another program's prompt."""


@dataclass(frozen=True)
class Context:
    """What memory has for one message in another program's prompt."""

    recalled: Recalled
    text: str


class Chooser:
    """For a model that can look things up by itself."""

    most_facts, most_messages, recap_lines = 10, 4, 12

    def __init__(self, recall: Recall, today: date, this_chat: Collection[str] = ()) -> None:
        """`this_chat` holds the ids of the messages said since it began, which are not of the last conversation."""
        self._recall, self._today, self._this_chat = recall, today, this_chat

    def opening(self, facts: list[Fact], budget: int) -> list[Fact]:
        """What a conversation opens with."""
        return facts if all_fit(facts, budget) else self._standing(budget)

    def choose(self, said: str, facts: list[Fact], seen: Seen, budget: int) -> Recalled:
        """While memory is small, what the model has not seen; after that, the part of it relevant to the message."""
        searches = not self._recall.is_small_talk(said, self._today)
        if not all_fit(facts, budget):
            facts = self._standing(budget) + (self._related(said) if searches else [])
        recalled = self._with_the_past(said, facts, seen, replies=True) if searches else Recalled(facts)
        recalled.facts = [fact for fact in recalled.facts if fact.text not in seen.facts]
        return recalled.within(budget)

    def look_up(self, hint: str, facts: list[Fact], budget: int) -> Recalled:
        """Asked for by the model, so corrected messages come too, marked as such."""
        if not hint.strip():
            return Recalled(within_budget({f.id: f for f in self._recall.standing() + facts[::-1]}.values(), budget))
        found, closed = self._recall.facts(hint, 2 * self.most_facts, self._today), self._recall.partitions()
        messages = self._recall.messages(hint, 2 * self.most_messages, self._today, lambda m: m.session not in closed)
        return self._with_later_facts(found, messages, self._recap(hint, closed, ())).within(budget)

    def _related(self, said: str) -> list[Fact]:
        """A closing question is also searched for alone, since the sentences before it would drown it out."""
        closing = [sentence for sentence in own_sentences(said)[1:][-1:] if is_question(sentence)]
        found = [self._recall.facts(text, self.most_facts, self._today) for text in (*closing, said)]
        in_turns = {hit.id: hit for hits in zip_longest(*found) for hit in hits if hit}
        return list(in_turns.values())[: self.most_facts]

    def _standing(self, budget: int) -> list[Fact]:
        return within_budget(self._recall.standing(), budget)

    def _with_the_past(self, said: str, facts: Sequence[Fact], seen: Seen, *, replies: bool) -> Recalled:
        known, closed = content(said).union(*(content(fact.text) for fact in facts)), self._recall.partitions()
        recap = self._recap(said, closed, seen.messages)
        in_recap = {hit.key for hit in recap}

        def is_wanted(hit: MessageHit) -> bool:
            if hit.session in closed or hit.key in in_recap:
                return False
            # An earlier asking of the same question matches best, and tells nothing.
            is_usable = not hit.outdated and hit.text not in seen.messages and (replies or hit.speaker != ASSISTANT)
            return is_usable and len(topics(hit.text[:_READ_CHARS]) - known) > (hit.speaker == ASSISTANT)

        messages = self._recall.messages(said, self.most_messages, self._today, is_wanted)
        return self._with_later_facts(facts, messages, recap)

    def _recap(self, said: str, closed: Collection[str], seen: Collection[str]) -> list[MessageHit]:
        def is_past(message: Message) -> bool:
            # Another program's chat is known only by its words.
            is_now = message.id in self._this_chat if self._this_chat else message.text in seen
            return not is_now and message.session not in closed

        return self._recall.recap(said, self.recap_lines, self._today, is_past)

    def _with_later_facts(self, facts: Sequence[Fact], messages: list[MessageHit], recap: list[MessageHit]) -> Recalled:
        """A message never comes without the fact that may have replaced what it says."""
        later = {hit.key: fact for hit in recap + messages if (fact := self._recall.later_fact(hit))}
        distinct = {fact.id: fact for fact in (*later.values(), *facts)}
        return Recalled(list(distinct.values()), messages, [], recap, frozenset(later))


class SmallModelChooser(Chooser):
    """A small model reads slowly, so it gets little. It overlooks what is far back, so the best comes again."""

    most_facts, most_messages, recap_lines = 6, 2, 5

    def opening(self, facts: list[Fact], budget: int) -> list[Fact]:
        return self._standing(budget)

    def choose(self, said: str, facts: list[Fact], seen: Seen, budget: int) -> Recalled:
        missing = [fact for fact in self._standing(budget) if fact.text not in seen.facts]
        if self._recall.is_small_talk(said, self._today):
            return Recalled(missing).within(budget)
        related = self._related(said) + (facts if len(facts) <= self.most_facts else [])
        # Its own earlier replies are often wrong, so it gets them only when they are asked about.
        recalled = self._with_the_past(said, related, seen, replies=parse(said, self._today).speakers == [ASSISTANT])
        best = {fact.id for fact in related[:3]}
        wanted = [fact for fact in recalled.facts if fact.text not in seen.facts or fact.id in best]
        recalled.facts = list({fact.id: fact for fact in missing + wanted}.values())
        return recalled.within(budget)


def context_for(deps: Dependencies, message: str, seen: Collection[str], *, off_the_record: bool = False) -> Context:
    """`seen` holds the messages that the prompt has already."""
    today, about = date.today(), message[: limits.MESSAGE_CHARS] or "Hi"
    recalled = Chooser(deps.recall, today).choose(about, deps.store.facts(), Seen(set(), set(seen)), OUTSIDE_BUDGET)
    block = Framing(deps.prompts, today).block(recalled) if recalled else ""
    return Context(recalled, "\n\n".join(filter(None, [block, deps.prompts("off_the_record") * off_the_record])))
