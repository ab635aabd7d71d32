"""Tells which messages state something that has since been forgotten or corrected, or has expired."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from datetime import date, datetime, time, timedelta
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Literal, NamedTuple

from ltm.memory_store.facts.journal import Journal, PastText
from ltm.memory_store.language.cues import asks_to_forget
from ltm.memory_store.language.dates import without_dates
from ltm.memory_store.language.passages import sentences
from ltm.memory_store.language.words import among, content, is_english, names, stem, stems, topics, words
from ltm.memory_store.records import ASSISTANT, Fact, Message, MessageKey, with_offset
from ltm.memory_store.search.forgetting import what_to_forget
from ltm.memory_store.search.terms import is_code

Staleness = Literal["current", "outdated", "forgotten"]

_SAME_TURN = timedelta(minutes=10)  # the reply that confirms a removal may repeat the fact
_EARLIEST = date(1971, 1, 1)  # Windows knows no local time before 1970
_INDEXED_LETTERS = 3
_VERDICTS_KEPT = 5_000
_TELLING_FROM_LETTERS = 6
_SAYS_LITTLE = stems("number said told mentioned")
_PERSONAL = re.compile(r"\b(?<!how do )(?<!how can )(?<!can )(i|im|me|my|we|our|you|your)\b", re.IGNORECASE)


class _Gone(NamedTuple):
    status: Staleness
    at: datetime
    said: str | None
    words: frozenset[str]
    telling: frozenset[str]
    """Its words that the fact which took its place lacks."""
    keys: frozenset[str]
    """Those of them that give it away on their own."""


class StaleMessages:
    def __init__(
        self,
        events: Sequence[PastText],
        facts: Sequence[Fact],
        requests: Sequence[Message],
        hidden: Mapping[MessageKey, str],
        today: date,
        *,
        by_keys: bool = True,
    ) -> None:
        """`requests` are kept messages that may ask to forget something which never became a fact.

        Without `by_keys`, no single word gives a fact away.
        """
        expired = [fact for fact in facts if fact.expires and fact.has_expired(today)]
        self._facts = [fact for fact in facts if not fact.has_expired(today)] if expired else facts
        self._hidden, self._by_keys = hidden, by_keys
        self._of_spaces: Sequence[StaleMessages] = ()
        self._by_message: dict[str, Staleness] = {}
        self._gone: list[_Gone] = []
        self._by_word: defaultdict[str, list[int]] = defaultdict(list)
        self._by_key: defaultdict[str, list[int]] = defaultdict(list)
        self._by_start: defaultdict[str, set[str]] = defaultdict(set)
        self._is_still_known = cache(lambda word: word in self._known_text)
        self._spellings = cache(
            lambda word: [w for w in self._by_start.get(_start(word), ()) if among(w, frozenset([word]))]
        )
        self._forgettings: list[datetime] = []
        self._status = lru_cache(_VERDICTS_KEPT)(self._by_words)
        now = {fact.id: fact.text for fact in facts} if events else {}
        present = set(now.values())
        last_events = {event.fact_id: event for event in events}
        for event in {event.text: event for event in events if event.text not in present}.values():
            is_forgotten = event.fact_id not in now and _was_asked_for(last_events[event.fact_id])
            status: Staleness = "forgotten" if is_forgotten else "outdated"
            self._retire(event.text, now.get(event.fact_id, ""), status, event.at, event.said, event.source)
        for fact in expired:
            ended = max(
                with_offset(datetime.combine(max(fact.expires or today, _EARLIEST), time.max)),
                fact.learned_at + _SAME_TURN,
            )
            self._retire(fact.text, "", "outdated", ended, None, fact.source)
        answered = {event.said for event in events}
        for request in requests:
            if request.text not in answered and topics(target := what_to_forget(request.text)) - _SAYS_LITTLE:
                self._retire(target, "", "forgotten", request.at, request.text, None)

    @classmethod
    def read(
        cls, journal: Journal, facts: Sequence[Fact], without: Collection[str] = (), today: date | None = None
    ) -> "StaleMessages":
        """With `without`, as it will be once those facts and words are erased."""
        events = [
            event._replace(
                source=None if event.source in without else event.source,
                said=None if event.said in without else event.said,
            )
            for event in journal.past_texts()
            if event.text not in without
        ]
        requests = [message for message in journal.messages.may_ask_to_forget() if message.text not in without]
        return cls(events, facts, requests, journal.messages.hidden(), today or date.today())

    def beside(self, spaces: Sequence["StaleMessages"]) -> "StaleMessages":
        """A reply may have passed on what a space no longer says. A space has no say over the user's own words."""
        both = copy(self)
        both._of_spaces = spaces
        return both

    def status(self, message: Message, previous: Message | None = None) -> Staleness:
        """`previous` is the message before it, since a bare "Shellfish." states what that one asked."""
        found = {self._by_message.get(message.text), self._hidden.get(message.key)}
        found.add(self._status(message, previous.text if previous else "") if self._gone else None)
        if message.speaker == ASSISTANT and any(
            each.status(message, previous) != "current" for each in self._of_spaces
        ):
            found.add("outdated")
        return "forgotten" if "forgotten" in found else "outdated" if "outdated" in found else "current"

    def was_forgotten_since(self, message: Message) -> bool:
        """What the user says again after forgetting it is theirs to have back."""
        may_be = message.key in self._hidden or any(at >= message.at for at in self._forgettings)
        return may_be and self.status(message) == "forgotten"

    def without_forgotten(self, conversation: Sequence[Message]) -> list[Message]:
        pairs = zip(conversation, [None, *conversation], strict=False)
        return [message for message, previous in pairs if self.status(message, previous) != "forgotten"]

    def still_holding(
        self, conversation: Sequence[Message], also: Callable[[Message], bool] = lambda _: True
    ) -> list[Message]:
        """The current messages for which `also` is true. A reply goes with the message that it answers."""
        holding, is_open = [], False
        for message, previous in zip(conversation, [None, *conversation], strict=False):
            holds = self.status(message, previous) == "current" and also(message)
            is_open = is_open if message.speaker == ASSISTANT else holds
            holding += [message] if holds and is_open else []
        return holding

    def _retire(
        self, text: str, successor: str, status: Staleness, at: datetime, said: str | None, source: str | None
    ) -> None:
        its_words, telling, keys = _words_of(text, successor)
        self._forgettings += [at] * (status == "forgotten")
        if telling:
            for word in its_words:
                self._by_start[_start(word)].add(word)
                self._by_word[word].append(len(self._gone))
            for key in keys if self._by_keys else ():
                self._by_key[key].append(len(self._gone))
            self._gone.append(_Gone(status, at, said, its_words, telling, keys))
        for message in filter(None, (source if telling else None, said if status == "forgotten" else None)):
            if self._by_message.get(message) != "forgotten":
                self._by_message[message] = status

    def _by_words(self, message: Message, before: str) -> Staleness:
        """Only a fact that shares two words with it, or a key, is looked at, so a long history costs little."""
        said, asked = ({w for word in content(text) for w in self._spellings(word)} for text in (message.text, before))
        held = Counter(chain.from_iterable(self._by_word[word] for word in said | asked)) if said else Counter[int]()
        keys = frozenset(word for word in said if word in self._by_key and not self._is_still_known(word))
        personal = {key for key in keys if _says_it_of_someone(message, before, key)}
        found: Staleness = "current"
        candidates = chain(*(self._by_key[key] for key in personal), (n for n, count in held.items() if count > 1))
        for number in candidates:
            gone = self._gone[number]
            if gone.status == found or not (telling := gone.telling & said):
                continue
            is_later = message.dated and message.at > gone.at + _SAME_TURN * (gone.status == "forgotten")
            # "I left Paris" is what made the fact outdated, and is itself current.
            is_the_news = gone.status == "outdated" and gone.said in (message.text, before)
            needed = 2 if any(word.isdigit() or is_code(word) for word in telling) else max(2, len(gone.words) * 2 / 3)
            if not is_later and not is_the_news and (held[number] >= needed or personal & gone.keys):
                found = gone.status
            if found == "forgotten":
                break
        return found

    @cached_property
    def _known_text(self) -> str:
        return "\n".join(fact.text for fact in self._facts).casefold()


@lru_cache(maxsize=50_000)
def _words_of(text: str, successor: str) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """The `words`, `telling` and `keys` of a text that is gone."""
    text = without_dates(text)
    its_words = (topics(text) or content(text)) - _SAYS_LITTLE
    telling = its_words - content(successor)
    first = [stem(word) for word in words(text) if stem(word) in its_words][-1 if len(its_words) <= 2 else 0 :][:1]
    long = (word for word in telling if len(word) >= _TELLING_FROM_LETTERS)
    keys = frozenset(word for word in (*first, *long, *content(" ".join(names(text)))) if word.isalpha())
    return its_words, telling, keys & telling


def _start(word: str) -> str:
    """What the forms of a word have in common."""
    return word[:_INDEXED_LETTERS] if word.isalpha() else word


def _says_it_of_someone(message: Message, before: str, key: str) -> bool:
    """A word alone does not state a fact: "I love jazz" does, and "When did jazz begin?" does not."""
    if message.speaker == ASSISTANT and _PERSONAL.search(before):
        return True
    holding = (each for each in sentences(message.text) if among(key, content(each)))
    return not is_english(message.text) or any(map(_PERSONAL.search, holding))


def _was_asked_for(removal: PastText) -> bool:
    """Quitting the choir only ends the fact. In other languages, the safer is assumed."""
    if removal.origin == "reflection":
        return False
    return removal.origin != "turn" or not removal.said or asks_to_forget(removal.said) or not is_english(removal.said)
