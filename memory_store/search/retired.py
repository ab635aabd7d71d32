"""Tells which messages state something that has since been forgotten or corrected."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Literal, NamedTuple

from ltm.memory_store.journal import Retirement
from ltm.memory_store.language.cues import asks_to_forget, what_to_forget
from ltm.memory_store.language.dates import without_dates
from ltm.memory_store.language.passages import sentences
from ltm.memory_store.language.words import among, content, is_english, names, stem, stems, topics, words
from ltm.memory_store.records import ASSISTANT, Fact, Message
from ltm.memory_store.search.terms import is_code

Verdict = Literal["current", "outdated", "forgotten"]

_SAME_TURN = timedelta(minutes=10)  # the reply that confirms a removal may repeat the fact
_INDEXED_LETTERS = 3
_TELLING_FROM_LETTERS = 6
_SAYS_LITTLE = stems("number said told mentioned")
_PERSONAL = re.compile(r"\b(?<!how do )(?<!how can )(?<!can )(i|im|me|my|we|our|you|your)\b", re.IGNORECASE)


class _Gone(NamedTuple):
    verdict: Verdict
    at: datetime
    said: str | None
    words: frozenset[str]
    telling: frozenset[str]
    """Its words that the fact which took its place lacks."""
    keys: frozenset[str]
    """Those of them that give it away on their own."""


class Retired:
    def __init__(self, events: Sequence[Retirement], facts: Sequence[Fact], requests: Sequence[Message]) -> None:
        """`requests` are kept messages that may ask to forget something which never became a fact."""
        self._facts = facts
        self._by_message: dict[str, Verdict] = {}
        self._by_word: defaultdict[str, list[_Gone]] = defaultdict(list)
        self._is_still_known = cache(lambda word: word in self._known_text)
        now = {fact.id: fact.text for fact in facts} if events else {}
        present = set(now.values())
        last_events = {event.fact_id: event for event in events}
        for event in {event.text: event for event in events if event.text not in present}.values():
            is_forgotten = event.fact_id not in now and _was_asked_for(last_events[event.fact_id])
            verdict: Verdict = "forgotten" if is_forgotten else "outdated"
            self._retire(event.text, now.get(event.fact_id, ""), verdict, event.at, event.said, event.source)
        answered = {event.said for event in events}
        for request in requests:
            if request.text not in answered and topics(target := what_to_forget(request.text)) - _SAYS_LITTLE:
                self._retire(target, "", "forgotten", request.at, request.text, None)

    def verdict(self, message: Message, previous: Message | None = None) -> Verdict:
        """`previous` is the message before it, since a bare "Shellfish." states what that one asked."""
        found = {self._by_message.get(message.text), *(self._stated_in(message, previous) if self._by_word else ())}
        return "forgotten" if "forgotten" in found else "outdated" if "outdated" in found else "current"

    def without_forgotten(self, conversation: Sequence[Message]) -> list[Message]:
        pairs = zip(conversation, [None, *conversation], strict=False)
        return [message for message, previous in pairs if self.verdict(message, previous) != "forgotten"]

    def _retire(
        self, text: str, successor: str, verdict: Verdict, at: datetime, said: str | None, source: str | None
    ) -> None:
        text = without_dates(text)
        its_words = (topics(text) or content(text)) - _SAYS_LITTLE
        telling = its_words - content(successor)
        first = [stem(word) for word in words(text) if stem(word) in its_words][-1 if len(its_words) <= 2 else 0 :][:1]
        long = (word for word in telling if len(word) >= _TELLING_FROM_LETTERS)
        keys = frozenset(word for word in (*first, *long, *content(" ".join(names(text)))) if word.isalpha()) & telling
        for word in telling:
            self._by_word[word[:_INDEXED_LETTERS]].append(_Gone(verdict, at, said, its_words, telling, keys))
        for message in filter(None, (source if telling else None, said if verdict == "forgotten" else None)):
            if self._by_message.get(message) != "forgotten":
                self._by_message[message] = verdict

    def _stated_in(self, message: Message, previous: Message | None) -> Iterator[Verdict]:
        said, before = content(message.text), previous.text if previous else ""
        for gone in {gone for word in said for gone in self._by_word.get(word[:_INDEXED_LETTERS], ())}:
            is_later = message.dated and message.at > gone.at + _SAME_TURN * (gone.verdict == "forgotten")
            # "I left Paris" is what made the fact outdated, and is itself current.
            is_the_news = gone.verdict == "outdated" and gone.said in (message.text, before)
            telling = {word for word in gone.telling if among(word, said)}
            if is_later or is_the_news or not telling:
                continue
            held = sum(among(word, said | content(before)) for word in gone.words)
            needed = 2 if any(word.isdigit() or is_code(word) for word in telling) else max(2, len(gone.words) * 2 / 3)
            keys = frozenset(word for word in telling & gone.keys if not self._is_still_known(word))
            if held >= needed or (keys and _says_it_of_someone(message, before, keys)):
                yield gone.verdict

    @cached_property
    def _known_text(self) -> str:
        return "\n".join(fact.text for fact in self._facts).casefold()


def _says_it_of_someone(message: Message, before: str, keys: frozenset[str]) -> bool:
    """A word alone does not state a fact: "I love jazz" does, and "When did jazz begin?" does not."""
    if message.speaker == ASSISTANT and _PERSONAL.search(before):
        return True
    holding = (each for each in sentences(message.text) if any(among(key, content(each)) for key in keys))
    return not is_english(message.text) or any(map(_PERSONAL.search, holding))


def _was_asked_for(removal: Retirement) -> bool:
    """Quitting the choir only ends the fact. In other languages, the safer is assumed."""
    if removal.origin == "reflection":
        return False
    return removal.origin != "turn" or not removal.said or asks_to_forget(removal.said) or not is_english(removal.said)
