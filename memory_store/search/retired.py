"""Tells which messages state a fact that has since been forgotten or corrected."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from ltm.memory_store.journal import Retirement
from ltm.memory_store.language.cues import asks_to_forget
from ltm.memory_store.language.dates import without_dates
from ltm.memory_store.language.words import among, content, is_english, topics
from ltm.memory_store.records import Fact, Message, fact_key

Verdict = Literal["current", "outdated", "forgotten"]

_SAME_TURN = timedelta(minutes=10)  # the reply that confirms a removal may repeat the fact
_INDEXED_LETTERS = 3


class _Gone(NamedTuple):
    event: Retirement
    verdict: Verdict
    words: frozenset[str]
    telling: frozenset[str]
    """Its words that the fact which took its place lacks."""


class Retired:
    def __init__(self, events: Sequence[Retirement], facts: Sequence[Fact]) -> None:
        self._by_message: defaultdict[str, list[_Gone]] = defaultdict(list)
        self._by_word: defaultdict[str, list[_Gone]] = defaultdict(list)
        now = {fact.id: fact.text for fact in facts} if events else {}
        present = set(map(fact_key, now.values()))
        last_events = {event.fact_id: event for event in events}
        for event in {event.text: event for event in events if fact_key(event.text) not in present}.values():
            text, last = without_dates(event.text), last_events[event.fact_id]
            words = topics(text) or content(text)
            is_forgotten = event.fact_id not in now and _was_asked_for(last)
            verdict: Verdict = "forgotten" if is_forgotten else "outdated"
            gone = _Gone(event, verdict, words, words - content(now.get(event.fact_id, "")))
            for word in gone.telling:
                self._by_word[word[:_INDEXED_LETTERS]].append(gone)
            for message in filter(None, (event.source if gone.telling else None, event.said if is_forgotten else None)):
                self._by_message[message].append(gone)

    def verdict(self, message: Message, previous: Message | None = None) -> Verdict:
        """`previous` is the message before it, since a bare "Shellfish." states what that one asked."""
        found = list(self._by_message.get(message.text, ()))
        if self._by_word:
            found += self._stated_in(message, previous)
        return max((gone.verdict for gone in found), key="forgotten".__eq__, default="current")

    def without_forgotten(self, conversation: Sequence[Message]) -> list[Message]:
        pairs = zip(conversation, [None, *conversation], strict=False)
        return [message for message, previous in pairs if self.verdict(message, previous) != "forgotten"]

    def _stated_in(self, message: Message, previous: Message | None) -> Iterable[_Gone]:
        said = content(message.text)
        with_previous = said | content(previous.text) if previous else said
        for gone in {gone for word in said for gone in self._by_word.get(word[:_INDEXED_LETTERS], ())}:
            event = gone.event
            # "I left Paris" is what made the fact outdated, and is itself current.
            latest = event.at + _SAME_TURN if gone.verdict == "forgotten" else event.at
            is_the_news = gone.verdict == "outdated" and event.said in (message.text, previous.text if previous else "")
            telling = [word for word in gone.telling if among(word, said)]
            if message.at > latest or is_the_news or not telling:
                continue
            holds_its_number = any(
                len(word) >= 3 and word.isdigit() and word[:2] not in ("19", "20") for word in telling
            )
            if holds_its_number or 3 * sum(among(word, with_previous) for word in gone.words) >= 2 * len(gone.words):
                yield gone


def _was_asked_for(removal: Retirement) -> bool:
    """ "Forget the choir" asks for it; "I quit the choir" only ends it. In other languages, the safer is assumed."""
    return removal.origin != "turn" or not removal.said or asks_to_forget(removal.said) or not is_english(removal.said)
