"""Finds the facts and messages that are relevant to a text. Every search first catches up with the store."""

import threading
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from itertools import chain

from ltm.memory_store.backends.base import StorageReader
from ltm.memory_store.facts.labels import ANY, Filter
from ltm.memory_store.language.budget import all_fit, within_budget
from ltm.memory_store.language.secrets import holds_a_secret
from ltm.memory_store.records import ASSISTANT, Fact, FactHit, Message, MessageHit
from ltm.memory_store.search import kinds
from ltm.memory_store.search.facts import FactIndex, Strictness, rank
from ltm.memory_store.search.meaning import Index, Meaning
from ltm.memory_store.search.messages import MessageCache, MessageIndex
from ltm.memory_store.search.query import Query, parse
from ltm.memory_store.search.recap import recap, start_of
from ltm.memory_store.search.source import FactSource
from ltm.memory_store.search.stale import StaleMessages

_RUNNERS_UP = 0.15  # how far behind the best hit; set on the tuning cases
_WORKING_SET_HITS = 60
_SURELY_SMALL_TALK = 0.8
_MAY_ASK_FOR_A_RECAP = 0.2  # a needless recap costs a few lines, and a missing one the answer
_ON_A_SUBJECT, _SAME_SUBJECT, _SAME_WORDS = 5, 0.28, 0.02
_SPELLINGS_COMPARED = 1_000
ReadFacts = Callable[[Sequence[StorageReader]], list[list[Fact]]]


def _oldest_first(ranked: Sequence[Fact], count: int, budget: int) -> list[Fact]:
    distinct = {fact.id: fact for fact in ranked}.values()
    return sorted(within_budget(distinct, budget)[:count], key=lambda fact: fact.learned_at)


def _by_shared_letters(text: str, facts: Sequence[Fact]) -> list[Fact]:
    """For a language that the embedding model does not know. Of equals, the newer comes first."""
    said = text[:2_000].casefold()
    runs = {said[start : start + 4] for start in range(len(said) - 3)}

    def shared(fact: Fact) -> int:
        own = fact.text[:300].casefold()
        return len(runs.intersection(own[start : start + 4] for start in range(len(own) - 3)))

    return sorted(facts, key=shared)[::-1]


class Recall:
    """One user's facts and messages, and the facts of some spaces. What the manager is shown is the user's alone."""

    def __init__(self, own: FactSource, meaning: Meaning) -> None:
        self._own, self._meaning = own, meaning
        self._spaces: Sequence[FactSource] = ()
        self._lock = threading.RLock()
        self._messages = MessageIndex(own.storage)
        self._read: ReadFacts = lambda storages: [storage.facts() for storage in storages]

    def beside(self, spaces: Sequence[FactSource], read: ReadFacts | None = None) -> "Recall":
        """The same user's, with these spaces. `read` may be faster than asking each storage."""
        other = copy(self)
        other._spaces, other._read = spaces, read or self._read
        return other

    def facts(self, text: str, count: int, today: date, where: Filter = ANY) -> list[FactHit]:
        return self._search_facts(parse(text, today), count, today, where=where)

    def unexpired(self, today: date, *, own_only: bool = False) -> list[Fact]:
        """The user's own come first. Callers must not alter the list."""
        own = self._own.unexpired(today)
        return own if own_only or not self._spaces else [*own, *chain(*(s.unexpired(today) for s in self._spaces))]

    def messages(
        self,
        text: str,
        count: int,
        today: date,
        wanted: Callable[[MessageHit], bool] = lambda _: True,
        session: str | None = None,
    ) -> list[MessageHit]:
        with self._lock:
            index = self._messages
            index.refresh()
            if not index.texts:
                return []
            query, asked = self._meaning.understood(parse(text, today, index.speakers), [index])
            return index.search(query, asked, count, self.stale(today), wanted, session)

    def recap(self, text: str, count: int, today: date, is_past: Callable[[Message], bool]) -> list[MessageHit]:
        """Lines of the last conversation, or of the last on the days that it names, if `text` may ask about that."""
        with self._lock:
            index, query = self._messages, parse(text, today)
            index.refresh()
            if not index.texts or self._chances_alone(query)["recap"] < _MAY_ASK_FOR_A_RECAP:
                return []
            lines = recap(index.sittings(query.periods, self.stale(today)), count, is_past)
        return [replace(hit, passage=start_of(hit.text)) for hit in lines]

    def is_small_talk(self, text: str, today: date) -> bool:
        """Search finds a word wherever it stands, but "thanks" in a chat does not ask for that."""
        with self._lock:
            return self._chances_alone(parse(text, today))["chat"] > _SURELY_SMALL_TALK

    def closeness(self, text: str, others: Sequence[str], today: date) -> list[float] | None:
        """How close each of the others is to it in meaning, from about 0 to 1, if the embedding model can tell."""
        return self._meaning.closeness(parse(text, today), others)

    def later_fact(self, hit: MessageHit, today: date, where: Filter = ANY) -> Fact | None:
        """One on the message's subject that was learned after it, and so holds where the two differ."""

        def is_later(fact: Fact) -> bool:
            return (not hit.dated or fact.learned_at > hit.at) and hit.text not in (fact.source or "")

        # What a space says does not outdate what the user said of themselves.
        recall = self if hit.speaker == ASSISTANT else self.beside([])
        if hit.outdated or not any(map(is_later, reversed(recall.unexpired(today)))):
            return None
        query, indexes = replace(parse(hit.passage, hit.at.date()), periods=[]), recall._fact_indexes()
        if not indexes:
            return None
        asked = self._meaning.embedded(query, indexes)
        found = rank(query, [index.signals(query, asked, today, where) for index in indexes], _ON_A_SUBJECT, "any")
        least = _SAME_WORDS if asked is None else _SAME_SUBJECT
        return next((fact for fact in found if fact.score >= least and is_later(fact)), None)

    def nearest(self, text: str, count: int) -> list[str]:
        """The texts of the closest facts and messages, however far, and also of those that search leaves out."""
        query = parse(text, date.today())
        with self._lock:
            index = self._messages
            index.refresh()
            messages = []
            if index.texts:
                _, found = index.signals(query, self._meaning.embedded(query, [index]))
                messages = [index.texts[row] for row in found.relevance.argsort()[: -count - 1 : -1]]
        return messages + [hit.text for hit in self.beside([])._search_facts(query, count, date.min, "lenient")]

    def working_set(self, said: str, earlier: str, count: int, budget: int, today: date) -> list[Fact]:
        """All of memory while it fits, and after that the part relevant to what was `said`, oldest first.

        Weak matches make up the count: a model sees connections that search misses.
        """
        # A reply such as "I sold it" is about what the lines before it name.
        facts, text = self._own.unexpired(today), f"{said}\n{earlier}".strip()

        def found() -> list[FactHit]:
            return [hit for each in {said, text} for hit in self._relevant_to(each, count, today, "strict")]

        if len(facts) <= count and all_fit(facts, budget):
            return self.without_secrets(facts, today, found)
        hits = self._relevant_to(text, min(count, _WORKING_SET_HITS), today)
        rest = _by_shared_letters(said, facts[-_SPELLINGS_COMPARED:]) if len(hits) < count else []
        # "Sorry, it's Braga" shares nothing with the fact that it corrects, which was the last one learned.
        return self.without_secrets(_oldest_first([*hits[:1], *facts[-2:], *hits, *rest], count, budget), today, found)

    def without_secrets(
        self, facts: Sequence[Fact], today: date, relevant: Callable[[], Sequence[Fact]] = tuple
    ) -> list[Fact]:
        """A fact that holds one is no padding: it stays only if it is standing or `relevant`, which is seldom asked."""
        if unwanted := {fact.text for fact in facts if holds_a_secret(fact.text)}:
            unwanted -= {fact.text for fact in (*self.standing(today), *relevant())}
        return [fact for fact in facts if fact.text not in unwanted]

    def likeliest(self, said: str, earlier: str, count: int, budget: int, today: date) -> list[Fact]:
        """A working set with no padding, for a small model, which each fact slows and may mislead."""
        facts, hits = self._own.unexpired(today), self._relevant_to(said, count, today)
        close: list[Fact] = [hit for n, hit in enumerate(hits) if n < 2 or hit.score >= hits[0].score - _RUNNERS_UP]
        if len(close) < 2:
            close += [*_by_shared_letters(said, facts[-_SPELLINGS_COMPARED:])[:2], *facts[-1:]]
        nearby = [*facts[-1:], *self._relevant_to(earlier, 1, today)] if earlier else []
        return _oldest_first([*close[:2], *nearby, *close], count, budget)

    def _relevant_to(self, text: str, count: int, today: date, strictness: Strictness = "any") -> list[FactHit]:
        """The date of some news is not that of the fact which it corrects."""
        query = replace(parse(text, today, by_sentence=True), periods=[])
        return self.beside([])._search_facts(query, count, today, strictness)

    def standing(self, today: date) -> list[Fact]:
        return [fact for source in (self._own, *self._spaces) for fact in source.standing(today)]

    def stale(self, today: date | None = None) -> StaleMessages:
        own = self._own.stale(today := today or date.today())
        return own.beside([space.stale(today) for space in self._spaces]) if self._spaces else own

    def partitions(self) -> set[str]:
        return self._own.storage.peek(lambda journal: journal.messages.partitions())

    @property
    def size(self) -> int:
        """How many texts of the user's it holds in memory."""
        return len(self._own.index.texts) + len(self._messages.texts)

    def load_model(self) -> None:
        """Ahead of the first search, which is the one to report a failure."""
        if self.unexpired(date.today()):
            self._meaning.load_model()

    def catch_up(self) -> None:
        """Index now what the next search would have to."""
        with self._lock:
            self._messages.refresh()
            every: list[Index] = [*self._fact_indexes(), self._messages]
            if indexes := [index for index in every if index.texts]:
                self._meaning.index(indexes)

    def fill_cache(self) -> None:
        """Embed the messages now, as `catch_up` does, but hold none of them in memory."""
        self._meaning.index([MessageCache(self._own.storage)])

    def _fact_indexes(self) -> list[FactIndex]:
        """Those that hold anything, up to date. The user's own comes last, and so wins a tie."""
        sources = [*reversed(self._spaces), self._own]
        for source, facts in zip(sources, self._read([source.storage for source in sources]), strict=True):
            source.index.refresh(facts)
        return [source.index for source in sources if source.index.texts]

    def _search_facts(
        self, query: Query, count: int, today: date, strictness: Strictness = "strict", where: Filter = ANY
    ) -> list[FactHit]:
        if not (indexes := self._fact_indexes()):
            return []
        query, asked = self._meaning.understood(query, indexes)
        return rank(query, [index.signals(query, asked, today, where) for index in indexes], count, strictness)

    def _chances_alone(self, query: Query) -> dict[kinds.Kind, float]:
        self._messages.refresh()
        return self._meaning.chances(query, self._fact_indexes() or [self._messages][: len(self._messages.texts)])
