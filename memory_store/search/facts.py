"""Ranks the facts of several memories as if they were one."""

import operator
import threading
from array import array
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import date
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ltm.memory_store.backends.base import StorageReader
from ltm.memory_store.facts.labels import Filter, keys_of
from ltm.memory_store.language.passages import ends, passages
from ltm.memory_store.records import Fact, FactHit, Progress
from ltm.memory_store.search import ranking
from ltm.memory_store.search.dates import Calendar, mentioned_in
from ltm.memory_store.search.embedder import Vectors, without_subject
from ltm.memory_store.search.keywords import Keywords, Postings, Scores
from ltm.memory_store.search.query import Query
from ltm.memory_store.search.terms import terms
from ltm.memory_store.search.vector_space import VectorSpace
from ltm.memory_store.search.vectors import VectorTable

_NEEDED = {"personal": 0.23, "world": 0.38, "recap": 0.45, "chat": 0.7}
_WEAK_IF_PERSONAL = 0.7  # there, a fact that is overlooked costs more than a needless one
_IN_THE_PERIOD = 0.1
_PASSAGES_AT_EACH_END = 8
_GONE_TOLERATED = 1_000
_GONE = 0  # as a row's last day

Strictness = Literal["strict", "lenient", "any"]
"""Weak hits come only beside a strong one; or also without one; or however weak they are."""


class Signals(NamedTuple):
    """One memory's rows for one query. It stays valid without the index's lock."""

    space: str | None
    facts: list[Fact]
    is_wanted: NDArray[np.bool_]
    postings: Postings
    closeness: Scores | None
    in_the_period: Scores | None


class FactIndex:
    """Rows are only added, so a change costs little. The row of a text that is gone is left blank."""

    def __init__(self, storage: StorageReader) -> None:
        self._storage, self._lock = storage, threading.RLock()
        self._clear()

    def _clear(self) -> None:
        self.texts: list[str] = []
        self._vectors = VectorTable(self._storage, "fact", _embedded_parts)
        self._facts: list[Fact] = []
        self._rows: dict[str, int] = {}
        self._by_row: list[Fact] = []
        self._last_days = array("i")
        self._keywords = Keywords()
        self._calendar, self._labels = Calendar(), _Labels()

    def refresh(self, facts: list[Fact]) -> None:
        """`facts` have just been read from the storage."""
        with self._lock:
            before = self._facts
            if facts is before:
                return
            facts = self._storage.facts()  # another reader may have brought in newer ones since
            if len(facts) >= len(before) and all(map(operator.is_, facts, before)):
                changed = facts[len(before) :]
            else:
                if len(self.texts) > 2 * len(facts) + _GONE_TOLERATED:
                    self._clear()
                changed, self._by_row = facts, list(self._by_row)  # a search may still hold the old one
                self._labels = _Labels()
                for text in self._rows.keys() - {fact.text for fact in facts}:
                    row = self._rows.pop(text)
                    self.texts[row], self._last_days[row] = "", _GONE
                    self._by_row[row] = replace(self._by_row[row], text="")
            for fact in changed:
                self._place(fact)
            self._facts = facts

    def embed(self, space: VectorSpace, progress: Progress) -> None:
        with self._lock:
            self._vectors.catch_up(space, self.texts, self._are_still_kept, progress)

    def signals(self, query: Query, asked: Vectors | None, today: date, where: Filter) -> Signals:
        with self._lock:
            is_wanted = np.array(self._last_days, np.int32) >= today.toordinal()
            self._labels.narrow(is_wanted, self._by_row, where)
            closeness = fit = None
            if asked is not None:
                # Another reader may just have brought in a fact that is not embedded yet.
                closeness = self._vectors.closeness(asked) if len(self._vectors) else np.zeros(0, np.float32)
                if missing := len(is_wanted) - len(closeness):
                    closeness = np.pad(closeness, (0, missing))
            if query.periods:
                for fact in self._by_row[len(self._calendar) :]:
                    self._calendar.add(day := fact.learned_at.date(), mentioned_in(fact.text, day))
                fit = self._calendar.fit(query.periods)
            postings = self._keywords.postings(query.terms)
            return Signals(self._storage.owner.space, self._by_row, is_wanted, postings, closeness, fit)

    def _are_still_kept(self, texts: Sequence[str]) -> bool:
        facts = self._storage.facts()
        return facts is self._facts or set(texts) <= {fact.text for fact in facts}

    def _place(self, fact: Fact) -> None:
        row, last_day = self._rows.setdefault(fact.text, len(self.texts)), (fact.expires or date.max).toordinal()
        if row == len(self.texts):
            self.texts.append(fact.text)
            self._by_row.append(fact)
            self._last_days.append(last_day)
            self._keywords.add(terms(fact.text))
            return
        if self._by_row[row].learned_at != fact.learned_at:
            self._calendar = Calendar()
        self._by_row[row], self._last_days[row] = fact, last_day


class _Labels:
    """What a filter asks of each row. It is built at the first search that has one."""

    def __init__(self) -> None:
        self._rows: defaultdict[object, array[int]] = defaultdict(lambda: array("i"))
        self._times = array("d")

    def narrow(self, is_wanted: NDArray[np.bool_], by_row: Sequence[Fact], where: Filter) -> None:
        if not (where.keys or where.since or where.until):
            return
        for row in range(len(self._times), len(by_row)):
            self._times.append(by_row[row].learned_at.timestamp())
            for key in keys_of(by_row[row]):
                self._rows[key].append(row)
        for key in where.keys:
            holds = np.zeros_like(is_wanted)
            holds[np.array(self._rows.get(key, ()), np.intp)] = True
            is_wanted &= holds
        if where.since:
            is_wanted &= np.array(self._times) >= where.since.timestamp()
        if where.until:
            is_wanted &= np.array(self._times) <= where.until.timestamp()


def rank(query: Query, memories: Sequence[Signals], count: int, strictness: Strictness) -> list[FactHit]:
    """Of equal scores, the later memory's comes first."""
    is_wanted = np.concatenate([each.is_wanted for each in memories])
    if not (wanted := np.count_nonzero(is_wanted)):
        return []
    needed = _NEEDED[query.kind] * ranking.crowding(int(wanted), least=0.65)
    postings = Postings.joined([each.postings for each in memories])
    found = ranking.match(query, postings, _joined([each.closeness for each in memories]), needed)
    fit = _joined([each.in_the_period for each in memories])
    scores = found.relevance if fit is None else found.relevance + _IN_THE_PERIOD * fit
    if fit is not None and not query.terms:
        is_relevant = fit == 1
    else:
        best = float((scores * is_wanted).max())
        enough = found.needed * (_WEAK_IF_PERSONAL if query.kind == "personal" else 1)
        least = found.least(best) if strictness == "lenient" or best >= enough else np.inf
        is_relevant = found.relevance > 0 if strictness == "any" else found.relevance >= least
    rows = ranking.best_rows(scores, np.flatnonzero(is_relevant & is_wanted), count)
    return [_hit(memories, row, score) for row, score in zip(rows.tolist(), scores[rows].tolist(), strict=True)]


def _joined(parts: Sequence[Scores | None]) -> Scores | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if len(present) > 1 else present[0] if present else None


def _hit(memories: Sequence[Signals], row: int, score: float) -> FactHit:
    for memory in memories:
        if row < len(memory.is_wanted):
            break
        row -= len(memory.is_wanted)
    f = memory.facts[row]
    labels = (f.tags, deepcopy(f.metadata) if f.metadata else {}, f.expires)
    return FactHit(f.id, f.text, f.learned_at, f.source, f.replaces, *labels, memory.space, score=round(score, 4))


def _embedded_parts(text: str) -> list[str]:
    return ends(passages(without_subject(text)), _PASSAGES_AT_EACH_END)
