"""Chooses what a model is shown from memory beside a message."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from itertools import zip_longest

from ltm import telemetry
from ltm.agents.chat.framing import Framing
from ltm.agents.chat.recalled import Recalled, Seen
from ltm.memory_store.facts.labels import ANY, Filter, detached
from ltm.memory_store.language.budget import all_fit, estimate_tokens, within_budget
from ltm.memory_store.language.secrets import holds_a_secret
from ltm.memory_store.language.voice import is_question, own_sentences
from ltm.memory_store.language.words import content, topics
from ltm.memory_store.records import ASSISTANT, Context, Fact, Message, MessageHit
from ltm.memory_store.search.query import parse
from ltm.memory_store.search.recall import Recall
from ltm.memory_store.search.standing import allergies_first
from ltm.prompts import Prompts

_READ_CHARS = 1_000


class Chooser:
    """For a model that can look things up by itself."""

    most_facts, most_messages, recap_lines = 10, 4, 12

    def __init__(
        self, recall: Recall, today: date, this_chat: Collection[str] = (), *, where: Filter = ANY, quotes: bool = True
    ) -> None:
        """`this_chat` holds the ids of the messages said since it began, which are not of the last conversation."""
        self._recall, self.today, self._this_chat, self._where = recall, today, this_chat, where
        self._quotes = quotes and not where.keys  # a message has no tags

    def opening(self, budget: int) -> list[Fact]:
        """What a conversation opens with."""
        return self.facts_for("", budget)

    def facts_for(self, said: str, budget: int) -> list[Fact]:
        """All while memory is small; after that, the standing ones and those relevant to the message."""
        if all_fit(facts := self._unexpired(), budget):
            return distinct(
                self._recall.without_secrets(facts, self.today, lambda: self._related(said) if said else [])
            )
        own = self._unexpired(own_only=True)  # a large space must not crowd out the little that is known of the user
        related = self._related(said) if said else []
        rest = self._recall.without_secrets(own, self.today) if all_fit(own, budget // 2) else []
        return distinct([*self._standing(budget), *related, *rest])

    def recall(self, said: str, seen: Seen, budget: int) -> Recalled:
        with telemetry.span("ltm.recall") as counts:
            recalled = self.choose(said, seen, budget)
            counts.update({"ltm.facts": len(recalled.facts), "ltm.messages": len(recalled.quoted)})
        return recalled

    def choose(self, said: str, seen: Seen, budget: int) -> Recalled:
        """What the model has not seen of those facts, and what earlier conversations add."""
        every = self._unexpired()
        # Judging the message loads a model.
        has_a_choice = self._quotes or not all_fit(every, budget) or any(holds_a_secret(fact.text) for fact in every)
        searches = bool(said) and has_a_choice and not self._recall.is_small_talk(said, self.today)
        facts = self.facts_for(said if searches else "", budget)
        recalled = self._with_the_past(said, facts, seen, replies=True) if searches else Recalled(facts)
        recalled.facts = [fact for fact in recalled.facts if fact.text not in seen.facts]
        return recalled.within(budget)

    @telemetry.span("ltm.search")
    def look_up(self, hint: str, budget: int) -> Recalled:
        """Asked for by the model, so corrected messages come too, marked as such."""
        if not hint.strip():
            newest_first = [*self._unexpired(own_only=True)[::-1], *self._unexpired()[::-1]]
            fitting = within_budget(distinct([*self._standing(budget), *newest_first]), budget)
            return Recalled(self._recall.without_secrets(fitting, self.today))
        found, closed = self._recall.facts(hint, 2 * self.most_facts, self.today), self._recall.partitions()
        messages = self._recall.messages(hint, 2 * self.most_messages, self.today, lambda m: m.session not in closed)
        return self._with_later_facts(found, messages, self._recap(hint, closed, ())).within(budget)

    def _unexpired(self, *, own_only: bool = False) -> list[Fact]:
        return self._where.among(self._recall.unexpired(self.today, own_only=own_only))

    def _related(self, said: str) -> list[Fact]:
        """A closing question is also searched for alone, since the sentences before it would drown it out."""
        closing = [sentence for sentence in own_sentences(said)[1:][-1:] if is_question(sentence)]
        found = [self._recall.facts(text, self.most_facts, self.today, self._where) for text in (*closing, said)]
        return distinct(hit for hits in zip_longest(*found) for hit in hits if hit)[: self.most_facts]

    def _standing(self, budget: int) -> list[Fact]:
        facts = distinct(self._where.among(self._recall.standing(self.today)))
        # Beside a recap, facts get only a third of the room.
        return within_budget(facts if all_fit(facts, budget // 3) else allergies_first(facts), budget)

    def _with_the_past(self, said: str, facts: Sequence[Fact], seen: Seen, *, replies: bool) -> Recalled:
        if not self._quotes:
            return Recalled(list(facts))
        known, closed = content(said).union(*(content(fact.text) for fact in facts)), self._recall.partitions()
        recap = self._recap(said, closed, seen.messages)
        in_recap = {hit.key for hit in recap}

        def is_wanted(hit: MessageHit) -> bool:
            if hit.session in closed or hit.key in in_recap or not self._where.covers(hit.at):
                return False
            # An earlier asking of the same question matches best, and tells nothing.
            is_usable = not hit.outdated and hit.text not in seen.messages and (replies or hit.speaker != ASSISTANT)
            return is_usable and len(topics(hit.text[:_READ_CHARS]) - known) > (hit.speaker == ASSISTANT)

        messages = self._recall.messages(said, self.most_messages, self.today, is_wanted)
        return self._with_later_facts(facts, messages, recap)

    def _recap(self, said: str, closed: Collection[str], seen: Collection[str]) -> list[MessageHit]:
        def is_past(message: Message) -> bool:
            # Another program's chat is known only by its words.
            is_now = message.id in self._this_chat if self._this_chat else message.text in seen
            return not is_now and message.session not in closed and self._where.covers(message.at)

        return self._recall.recap(said, self.recap_lines, self.today, is_past)

    def _with_later_facts(self, facts: Sequence[Fact], messages: list[MessageHit], recap: list[MessageHit]) -> Recalled:
        """A message never comes without the fact that may have replaced what it says."""
        later = {
            hit.key: fact for hit in recap + messages if (fact := self._recall.later_fact(hit, self.today, self._where))
        }
        return Recalled(distinct([*later.values(), *facts]), messages, [], recap, frozenset(later))


class SmallModelChooser(Chooser):
    """A small model reads slowly, so it gets little. It overlooks what is far back, so the best comes again."""

    most_facts, most_messages, recap_lines = 6, 2, 5

    def opening(self, budget: int) -> list[Fact]:
        return self._standing(budget)

    def choose(self, said: str, seen: Seen, budget: int) -> Recalled:
        missing = [fact for fact in self._standing(budget) if fact.text not in seen.facts]
        if self._recall.is_small_talk(said, self.today):
            return Recalled(missing).within(budget)
        few = next(
            (each for each in (self._unexpired(), self._unexpired(own_only=True)) if len(each) <= self.most_facts), []
        )
        related = self._related(said) + self._recall.without_secrets(few, self.today)
        # Its own earlier replies are often wrong, so it gets them only when they are asked about.
        recalled = self._with_the_past(said, related, seen, replies=parse(said, self.today).speakers == [ASSISTANT])
        best = {fact.text for fact in related[:3]}
        wanted = [fact for fact in recalled.facts if fact.text not in seen.facts or fact.text in best]
        recalled.facts = distinct(missing + wanted)
        return recalled.within(budget)


def context_for(chooser: Chooser, prompts: Prompts, message: str, seen: set[str], budget: int) -> Context:
    """`seen` holds the messages that the prompt has already."""
    framing, room = Framing(prompts, chooser.today), budget
    while room > 0 and (recalled := chooser.choose(message, Seen(set(), seen), room)):
        if (tokens := estimate_tokens(text := framing.block(recalled))) <= budget:
            return Context(text, tuple(detached(f, f.space) for f in recalled.facts), tuple(recalled.quoted), tokens)
        # Dates and headings took the rest. Cutting the end off would drop what may matter most.
        used = recalled.tokens()
        room = min(room - 1, max(used - (tokens - budget), used * 3 // 4))
    return Context("", (), (), 0)


def distinct(facts: Iterable[Fact]) -> list[Fact]:
    """By their text, since two memories may hold the same one, or the same id."""
    first: dict[str, Fact] = {}
    for fact in facts:
        first.setdefault(fact.text, fact)
    return list(first.values())
