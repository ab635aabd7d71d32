"""Ranks one user's messages, by a weighted sum of signals."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

import numpy as np

from ltm.memory_store.backends.base import StorageReader
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.language.passages import ends, passages
from ltm.memory_store.language.periods import Period
from ltm.memory_store.records import ARTIFACTS, ASSISTANT, USER, Message, MessageHit, Progress, no_progress
from ltm.memory_store.search import ranking
from ltm.memory_store.search.dates import Calendar, mentioned_in
from ltm.memory_store.search.embedder import Vectors
from ltm.memory_store.search.keywords import Keywords, Rows, Scores
from ltm.memory_store.search.query import Query
from ltm.memory_store.search.stale import StaleMessages
from ltm.memory_store.search.terms import terms
from ltm.memory_store.search.vector_space import VectorSpace
from ltm.memory_store.search.vectors import VectorTable

# From benchmarks/fit_recall.py; docs/search.md says what each signal is.
WEIGHTS = {
    "meaning": 4.2,
    "keywords": 1.7,
    "keywords nearby": 1.8,
    "keywords in the conversation": 1.75,
    "turns around": 1.85,
    "answers a match": 1.5,
    "conversation": 3.05,
    "speaker": 2.4,
    "date": 5.5,  # above the fit, so that a date that is asked for beats a closer match from another time
    "tells of a time": 0.65,
    "names": 0.75,
    "new words": 0.5,
    "is a question": -0.6,
}
_TRAITS = ("tells of a time", "names", "new words", "is a question", "follows a question")
_CODE_WEIGHT = 20
_TURNS_AROUND, _FADING = 4, 0.8
_TURNS_NEARBY = 2
_NEEDED = {"by name": 0.15, "personal": 0.23, "world": 0.35, "recap": 0.35, "chat": 0.7}
_NEAR_THE_PERIOD, _IN_THE_PERIOD = 0.3, 0.1
_FROM_A_NEIGHBOUR, _LENIENCY = 0.7, 0.5
_COMPARED_AT_LEAST, _PASSED_OVER = 10, 500
_NEW_SITTING, _LINES_READ = timedelta(hours=8), 400
_PASSAGES_AT_EACH_END = 8
_PAGE = 200
_NAME = re.compile(r"(?<=[a-z,] )(?!I\b)[A-Z\d]\w*|\"\w")
_TRAIT_CHARS = 300  # so that long messages, such as an assistant's, do not win by size


class _Reading(NamedTuple):
    terms: tuple[str, ...]
    periods: list[Period]
    names: list[str]


class MessageIndex:
    def __init__(self, storage: StorageReader) -> None:
        self._storage = storage
        self._clear(b"")

    def _clear(self, revision: bytes) -> None:
        self.messages: list[Message] = []
        self._readings: list[_Reading] = []
        self.texts: list[str] = []
        self.speakers: dict[str, int] = {}
        self.vectors = VectorTable(self._storage, "message", _embedded_passages)
        self._revision, self._last_number = revision, 0
        self._sessions: dict[str, list[int]] = {}
        self._previous, self._next, self._sittings, self._speaker_numbers = (array("q") for _ in range(4))
        self._traits = array("f")
        self._keywords = Keywords()
        self._calendar = Calendar()

    def refresh(self) -> None:
        def news(journal: Journal) -> tuple[bytes, list[tuple[int, Message]]]:
            revision = journal.messages.revision()
            return revision, journal.messages.after(self._last_number if revision == self._revision else 0)

        revision, added = self._storage.peek(news)
        read_before = {}
        if revision != self._revision:  # some were deleted; the rest need not be read again
            read_before = dict(zip(self.messages, self._readings, strict=True))
            self._clear(revision)
        for number, message in added:
            self._add(message, read_before.get(message) or _read(message))
            self._last_number = number

    def embed(self, space: VectorSpace, progress: Progress) -> None:
        self.vectors.catch_up(space, self.texts, self._are_still_kept, progress)

    def _are_still_kept(self, texts: Sequence[str]) -> bool:
        return self._storage.peek(lambda journal: journal.messages.revision()) == self._revision

    def search(
        self,
        query: Query,
        asked: Vectors | None,
        count: int,
        stale: StaleMessages,
        wanted: Callable[[MessageHit], bool],
        session: str | None,
    ) -> list[MessageHit]:
        signals, found = self.signals(query, asked)
        scores = sum(
            (weight * signals[name] for name, weight in WEIGHTS.items()), _CODE_WEIGHT * found.codes * found.share
        )
        rows = np.arange(len(self.texts)) if session is None else np.array(self._sessions.get(session, ()), np.intp)

        def shown(candidates: Rows, order: Scores) -> Iterator[tuple[int, MessageHit]]:
            for row in ranking.best_rows(order, candidates, count + _PASSED_OVER).tolist():
                if (hit := self._hit(row, float(scores[row]), stale)) and wanted(hit):
                    yield row, hit

        # Whether a message is relevant to the query at all is its own matter. The other signals only put them in order.
        own, fit = found.relevance, signals["date"]
        if query.periods and not query.terms:
            is_relevant = fit == 1
        else:
            own = own + _IN_THE_PERIOD * (fit > _NEAR_THE_PERIOD)
            best = next((float(own[row]) for row, _ in shown(rows[own[rows] >= found.needed], own)), None)
            if best is None:
                return []
            is_relevant = own >= found.least(best)
            if not query.is_a_few_words:  # the answer to a question is often in the next turn, in none of its words
                is_relevant = (
                    np.maximum(own, signals["turns around"] * _FROM_A_NEIGHBOUR) >= found.least(best) * _LENIENCY
                )
        chosen = list(islice(shown(rows[is_relevant[rows]], scores), max(count, _COMPARED_AT_LEAST)))
        # What has been corrected since comes last.
        drop = chosen[0][1].score - chosen[-1][1].score + 1 if chosen else 0
        return [
            replace(hit, score=round(hit.score - drop * hit.outdated, 4), passage=self._best_passage(row, query, asked))
            for row, hit in sorted(chosen, key=lambda each: each[1].outdated)[:count]
        ]

    def sittings(self, periods: Sequence[Period], stale: StaleMessages) -> Iterator[list[MessageHit]]:
        """Each stretch of talk, the newest first, but those in `periods` before the rest. A score is a place in it."""
        rows: defaultdict[int, list[int]] = defaultdict(list)
        for row, sitting in enumerate(self._sittings):
            rows[sitting].append(row)

        def rank(own: list[int]) -> tuple[bool, bool, datetime, int]:
            first, last = self.messages[own[0]], self.messages[own[-1]]
            is_asked_for = any(each.first <= last.at.date() and first.at.date() <= each.last for each in periods)
            return last.dated, is_asked_for, last.at, own[-1]

        for own in sorted(rows.values(), key=rank, reverse=True):
            if not self.messages[own[0]].session.endswith(ARTIFACTS):
                yield [hit for place, row in enumerate(own[-_LINES_READ:]) if (hit := self._hit(row, place, stale))]

    def signals(self, query: Query, asked: Vectors | None) -> tuple[dict[str, Scores], ranking.Match]:
        closeness = None if asked is None else self.vectors.closeness(asked)
        needed = _NEEDED["by name" if set(query.speakers) - {USER, ASSISTANT} else query.kind]
        needed *= ranking.crowding(len(self.texts), least=0.95)  # even a few hold an "ok" that is close to anything
        postings = self._keywords.postings(query.terms)
        found = ranking.match(query, postings, closeness, needed)
        signals = dict(zip(_TRAITS, np.array(self._traits, np.float32).reshape(-1, len(_TRAITS)).T, strict=True))
        before, after = self._neighbours(self._previous), self._neighbours(self._next)
        own = np.append(np.maximum(found.relevance, 0), np.float32(0))  # the last stands for "no such message"

        def with_nearby(rows: Rows) -> Rows:
            near = np.concatenate([rows, *(side[rows] for side in before[:_TURNS_NEARBY] + after[:_TURNS_NEARBY])])
            return near[near >= 0]

        sittings = np.array(self._sittings)
        best_in_sitting = np.zeros(len(sittings), np.float32)
        np.maximum.at(best_in_sitting, sittings, own[:-1])
        around = [own[rows] * _FADING**distance for side in (before, after) for distance, rows in enumerate(side)]
        asked_for = [name.casefold() for name in query.speakers[:1]]
        speaker = [number for name, number in self.speakers.items() if name.casefold() in asked_for]
        return signals | {
            "meaning": found.closeness,
            "keywords": found.share,
            "keywords nearby": postings.share(query.terms, with_nearby),
            "keywords in the conversation": self._keywords.share_by_group(query.terms, sittings),
            "turns around": np.max(around, 0),
            "answers a match": around[0] * signals["follows a question"],
            "conversation": best_in_sitting[sittings],
            "speaker": np.isin(self._speaker_numbers, speaker) / np.float32(max(len(query.speakers), 1)),
            "date": self._calendar.fit(query.periods),
        }, found

    def _hit(self, row: int, score: float, stale: StaleMessages) -> MessageHit | None:
        message, previous = self.messages[row], self._previous[row]
        status = stale.status(message, self.messages[previous] if previous >= 0 else None)
        if status == "forgotten":
            return None
        return MessageHit(
            *(getattr(message, field.name) for field in fields(Message)),
            score=score,
            passage=message.text,
            outdated=status == "outdated",
        )

    def _best_passage(self, row: int, query: Query, asked: Vectors | None) -> str:
        parts = passages(self.texts[row])
        if len(parts) == 1:
            return parts[0]
        keywords = Keywords()
        for part in parts:
            keywords.add(terms(part))
        closeness = None
        if asked is not None:
            embedded = ends(parts, _PASSAGES_AT_EACH_END)
            by_text = dict(zip(embedded, self.vectors.closeness_of_passages(asked, row), strict=False))
            closeness = np.array([by_text.get(part, np.median(list(by_text.values()))) for part in parts], np.float32)
        return parts[int(ranking.match(query, keywords.postings(query.terms), closeness, 0).relevance.argmax())]

    def _neighbours(self, links: "array[int]") -> list[Rows]:
        """For each message the one a turn away, two turns away and so on; -1 where there is none."""
        step = np.append(links, -1)
        found = [step[:-1]]
        while len(found) < _TURNS_AROUND:
            found.append(step[found[-1]])
        return found

    def _add(self, message: Message, reading: _Reading) -> None:
        session = self._sessions.setdefault(message.session, [])
        row, previous = len(self.texts), session[-1] if session and not message.session.endswith(ARTIFACTS) else -1
        opens = previous < 0 or abs(message.at - self.messages[previous].at) > _NEW_SITTING
        self.messages.append(message)
        self.texts.append(message.text)
        session.append(row)
        self._previous.append(previous)
        self._next.append(-1)
        if previous >= 0:
            self._next[previous] = row
        self._sittings.append(row if opens else self._sittings[previous])
        self._speaker_numbers.append(self.speakers.setdefault(message.speaker, len(self.speakers)))
        self._readings.append(reading)
        self._calendar.add(message.at.date(), reading.periods)
        traits = {
            "tells of a time": bool(reading.periods),
            "names": math.log1p(min(3, sum(name not in self.speakers for name in reading.names))),
            "new words": math.log1p(min(8, self._keywords.add(reading.terms))),
            "is a question": message.text.endswith(("?", "？")),
            "follows a question": previous >= 0 and any(mark in self.texts[previous] for mark in "?？"),
        }
        self._traits.extend(traits[name] for name in _TRAITS)


class MessageCache:
    """Puts the vectors of all messages in the cache, a page at a time."""

    def __init__(self, storage: StorageReader) -> None:
        self._storage = storage
        self.texts: list[str] = []

    def embed(self, space: VectorSpace, progress: Progress) -> None:
        total, revision = self._storage.peek(lambda journal: (journal.messages.total(), journal.messages.revision()))

        def are_still_kept(_: Sequence[str]) -> bool:
            return self._storage.peek(lambda journal: journal.messages.revision()) == revision

        def page_after(number: int) -> list[tuple[int, Message]]:
            return self._storage.peek(lambda journal: journal.messages.after(number, _PAGE))

        with (progress if total > _PAGE else no_progress)("Indexing messages") as advance:
            number = 0
            while page := page_after(number):
                number, texts = page[-1][0], [message.text for _, message in page]
                VectorTable(self._storage, "message", _embedded_passages).catch_up(
                    space, texts, are_still_kept, no_progress
                )
                advance(len(page) / max(total, 1))


def _embedded_passages(text: str) -> list[str]:
    return ends(passages(text), _PASSAGES_AT_EACH_END)


def _read(message: Message) -> _Reading:
    text = message.text
    return _Reading(tuple(set(terms(text))), mentioned_in(text, message.at.date()), _NAME.findall(text[:_TRAIT_CHARS]))
