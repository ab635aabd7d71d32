"""Finds the facts and messages that are relevant to a text. Every search first catches up with the store."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from ltm.memory_store.backends.base import StorageReader
from ltm.memory_store.errors import ModelError
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.language.budget import all_fit, within_budget
from ltm.memory_store.language.words import is_english
from ltm.memory_store.records import Fact, FactHit, Message, MessageHit, Progress
from ltm.memory_store.search import kinds
from ltm.memory_store.search.embedder import Vectors
from ltm.memory_store.search.facts import FactIndex, Strictness
from ltm.memory_store.search.messages import MessageIndex
from ltm.memory_store.search.query import Query, parse
from ltm.memory_store.search.recap import recap, start_of
from ltm.memory_store.search.stale import StaleMessages
from ltm.memory_store.search.standing import Standing
from ltm.memory_store.search.vector_space import ModelChangedError, SharedVectorSpace, VectorSpace

_RUNNERS_UP = 0.15  # how far behind the best hit; set on the tuning cases
_WORKING_SET_HITS = 60
_PERSONAL_FAVOURED, _SURELY_SMALL_TALK = 3, 0.8
_MAY_ASK_FOR_A_RECAP = 0.2  # a needless recap costs a few lines, and a missing one the answer
_ON_A_SUBJECT, _SAME_SUBJECT, _SAME_WORDS = 5, 0.28, 0.02
_SPELLINGS_COMPARED = 1_000
_TEXTS_SAMPLED = 50
_SLOW_FAILURE_SECONDS, _REST_SECONDS = 1.5, 60
_OTHER_LANGUAGE = (
    "Much of this memory is not in English, so it is searched by words alone. "
    "To search it by meaning too, use --embeddings multilingual or LTM_EMBEDDINGS=multilingual."
)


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
    def __init__(
        self,
        storage: StorageReader,
        vector_space: SharedVectorSpace | None,
        notify: Callable[[str], None],
        progress: Progress,
    ) -> None:
        self._storage, self._vector_space, self._notify, self._progress = storage, vector_space, notify, progress
        self._lock = threading.RLock()
        self._facts, self._messages = FactIndex(storage), MessageIndex(storage)
        self._standing = Standing()
        self._last_standing: tuple[list[Fact], list[Fact]] | None = None
        self._last_stale: tuple[list[Fact], list[Message], StaleMessages] | None = None
        self._last_asked: tuple[VectorSpace, Sequence[str], Vectors] | None = None
        self._resting_until = 0.0
        self._warnings: set[str] = set()

    def facts(self, text: str, count: int, today: date) -> list[FactHit]:
        return self._search_facts(parse(text, today), count)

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
            query, asked = self._understood(parse(text, today, index.speakers), index)
            return index.search(query, asked, count, self.stale(), wanted, session)

    def recap(self, text: str, count: int, today: date, is_past: Callable[[Message], bool]) -> list[MessageHit]:
        """Lines of the last conversation, or of the last on the days that it names, if `text` may ask about that."""
        with self._lock:
            index, query = self._messages, parse(text, today)
            index.refresh()
            if not index.texts or self._chances_alone(query)["recap"] < _MAY_ASK_FOR_A_RECAP:
                return []
            lines = recap(index.sittings(query.periods, self.stale()), count, is_past)
        return [replace(hit, passage=start_of(hit.text)) for hit in lines]

    def is_small_talk(self, text: str, today: date) -> bool:
        """Search finds a word wherever it stands, but "thanks" in a chat does not ask for that."""
        with self._lock:
            return self._chances_alone(parse(text, today))["chat"] > _SURELY_SMALL_TALK

    def later_fact(self, hit: MessageHit) -> Fact | None:
        """One on the message's subject that was learned after it, and so holds where the two differ."""

        def is_later(fact: Fact) -> bool:
            return (not hit.dated or fact.learned_at > hit.at) and hit.text not in (fact.source or "")

        if hit.outdated or not any(map(is_later, reversed(self._storage.facts()))):
            return None
        query = replace(parse(hit.passage, hit.at.date()), periods=[])
        with self._lock:
            self._facts.refresh()
            asked = self._embedded(query, self._facts)
            found = self._facts.search(query, asked, _ON_A_SUBJECT, strictness="any")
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
                _, found = index.signals(query, self._embedded(query, index))
                messages = [index.texts[row] for row in found.relevance.argsort()[: -count - 1 : -1]]
        return messages + [hit.text for hit in self._search_facts(query, count, "lenient")]

    def working_set(self, said: str, earlier: str, count: int, budget: int, today: date) -> list[Fact]:
        """All of memory while it fits, and after that the part relevant to what was `said`, oldest first.

        Weak matches make up the count: a model sees connections that search misses.
        """
        facts = self._storage.facts()
        if len(facts) <= count and all_fit(facts, budget):
            return list(facts)
        # A reply such as "I sold it" is about what the lines before it name.
        hits = self._relevant_to(f"{said}\n{earlier}".strip(), min(count, _WORKING_SET_HITS), today)
        rest = _by_shared_letters(said, facts[-_SPELLINGS_COMPARED:]) if len(hits) < count else []
        # "Sorry, it's Braga" shares nothing with the fact that it corrects, which was the last one learned.
        return _oldest_first([*hits[:1], *facts[-2:], *hits, *rest], count, budget)

    def likeliest(self, said: str, earlier: str, count: int, budget: int, today: date) -> list[Fact]:
        """A working set with no padding, for a small model, which each fact slows and may mislead."""
        facts, hits = self._storage.facts(), self._relevant_to(said, count, today)
        close: list[Fact] = [hit for n, hit in enumerate(hits) if n < 2 or hit.score >= hits[0].score - _RUNNERS_UP]
        if len(close) < 2:
            close += [*_by_shared_letters(said, facts[-_SPELLINGS_COMPARED:])[:2], *facts[-1:]]
        nearby = [*facts[-1:], *self._relevant_to(earlier, 1, today)] if earlier else []
        return _oldest_first([*close[:2], *nearby, *close], count, budget)

    def _relevant_to(self, text: str, count: int, today: date) -> list[FactHit]:
        """The date of some news is not that of the fact which it corrects."""
        query = replace(parse(text, today, by_sentence=True), periods=[])
        return self._search_facts(query, count, "any")

    def standing(self) -> list[Fact]:
        facts, last = self._storage.facts(), self._last_standing
        if last is None or last[0] is not facts:
            last = self._last_standing = (facts, self._standing.among(facts, self._storage.peek(Journal.pins)))
        return last[1]

    def stale(self) -> StaleMessages:
        facts, last = self._storage.facts(), self._last_stale
        requests = self._storage.peek(lambda journal: journal.messages.may_ask_to_forget())
        if last is None or last[0] is not facts or last[1] != requests:
            stale = self._storage.peek(lambda journal: StaleMessages.read(journal, facts))
            last = self._last_stale = (facts, requests, stale)
        return last[2]

    def partitions(self) -> set[str]:
        return self._storage.peek(lambda journal: journal.messages.partitions())

    @property
    def size(self) -> int:
        """How many texts it holds in memory."""
        return len(self._facts.texts) + len(self._messages.texts)

    def load_model(self) -> None:
        """Ahead of the first search, which is the one to report a failure."""
        if self._vector_space and self._is_by_the_english_model and self._storage.facts():
            with suppress(ModelError):
                self._vector_space.current()

    def catch_up(self) -> None:
        """Index now what the next search would have to."""
        with self._lock:
            for index in (self._facts, self._messages):
                index.refresh()
                if index.texts:
                    self._by_meaning(index, [])

    def _search_facts(self, query: Query, count: int, strictness: Strictness = "strict") -> list[FactHit]:
        with self._lock:
            index = self._facts
            index.refresh()
            if not index.texts:
                return []
            return index.search(*self._understood(query, index), count, strictness=strictness)

    def _understood(self, query: Query, index: FactIndex | MessageIndex) -> tuple[Query, Vectors | None]:
        asked = self._embedded(query, index)
        chances = self._chances(query, asked)
        chances["personal"] *= _PERSONAL_FAVOURED
        if query.is_a_few_words:  # whoever searches a memory for "honey" means their own
            chances["personal"] += chances.pop("world")
        return replace(query, kind=max(chances, key=chances.__getitem__)), asked

    def _chances_alone(self, query: Query) -> dict[kinds.Kind, float]:
        """An empty memory is no reason to load the embedding model."""
        self._facts.refresh()
        self._messages.refresh()
        index = self._facts if self._facts.texts else self._messages
        is_of_use = index.texts and self._is_by_the_english_model
        return self._chances(query, self._embedded(query, index) if is_of_use else None)

    def _chances(self, query: Query, asked: Vectors | None) -> dict[kinds.Kind, float]:
        vector = asked[0] if asked is not None and self._is_by_the_english_model else None
        return kinds.chances("".join(query.pieces[:1]), vector)

    @property
    def _is_by_the_english_model(self) -> bool:
        return bool(self._vector_space and self._vector_space.embedder.english_only)

    def _embedded(self, query: Query, index: FactIndex | MessageIndex) -> Vectors | None:
        """The query's vectors, with the index made ready for them; None to go by words alone."""
        if self._vector_space and self._vector_space.embedder.english_only:
            self._suggest_multilingual(index.texts)
            if not query.is_english:  # to that model, any two foreign texts look alike
                return None
        return self._by_meaning(index, query.pieces) if query.pieces else None

    def _by_meaning(self, index: FactIndex | MessageIndex, pieces: Sequence[str]) -> Vectors | None:
        started = time.monotonic()
        if self._vector_space is None or started < self._resting_until:
            return None
        try:
            try:
                vectors = self._indexed(self._vector_space.current(), index, pieces)
            except ModelChangedError:
                vectors = self._indexed(self._vector_space.renewed(), index, pieces)
        except ModelError as error:
            if time.monotonic() - started > _SLOW_FAILURE_SECONDS:  # or each search would wait as long
                self._resting_until = time.monotonic() + _REST_SECONDS
            self._warn_once("model", f"Searching by words alone, without the embedding model. {error}")
            return None
        self._warnings.discard("model")
        return vectors

    def _indexed(self, space: VectorSpace, index: FactIndex | MessageIndex, pieces: Sequence[str]) -> Vectors | None:
        # A turn puts the same text to the facts and then to the messages.
        last, vectors = self._last_asked, None
        if last and last[:2] == (space, pieces) and not space.embedder.can_change:
            vectors = last[2]
        elif pieces:
            vectors = space.adjusted(space.embed(pieces, as_query=True))
            self._last_asked = (space, pieces, vectors)
        index.vectors.catch_up(space, index.texts, index.are_still_kept, self._progress)
        return vectors

    def _suggest_multilingual(self, texts: Sequence[str]) -> None:
        newest = texts[-_TEXTS_SAMPLED:]
        if "language" not in self._warnings and 4 * sum(not is_english(text[:300]) for text in newest) >= len(newest):
            self._warn_once("language", _OTHER_LANGUAGE)

    def _warn_once(self, kind: str, warning: str) -> None:
        if kind not in self._warnings:
            self._warnings.add(kind)
            self._notify(warning)
