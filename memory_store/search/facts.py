"""Ranks one user's facts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from ltm.memory_store.backends.base import StorageReader
from ltm.memory_store.language.passages import ends, passages
from ltm.memory_store.records import Fact, FactHit
from ltm.memory_store.search import ranking
from ltm.memory_store.search.dates import Calendar, mentioned_in
from ltm.memory_store.search.embedder import Vectors, without_subject
from ltm.memory_store.search.keywords import Keywords
from ltm.memory_store.search.query import Query
from ltm.memory_store.search.terms import terms
from ltm.memory_store.search.vectors import VectorTable

_NEEDED = {"personal": 0.23, "world": 0.38, "recap": 0.45, "chat": 0.7}
_WEAK_IF_PERSONAL = 0.7  # there, a fact that is overlooked costs more than a needless one
_IN_THE_PERIOD = 0.1
_PASSAGES_AT_EACH_END = 8
_GONE_TOLERATED = 1_000


Strictness = Literal["strict", "lenient", "any"]
"""Weak hits come only beside a strong one; or also without one; or however weak they are."""


class FactIndex:
    """Rows are only added, so a change costs little. The row of a text that is gone is left blank."""

    def __init__(self, storage: StorageReader) -> None:
        self._storage = storage
        self._clear()

    def _clear(self) -> None:
        self.texts: list[str] = []
        self.vectors = VectorTable(self._storage, "fact", _embedded_parts)
        self._facts: list[Fact] = []
        self._rows: dict[str, int] = {}
        self._by_row: list[Fact] = []
        self._is_present = bytearray()
        self._keywords = Keywords()
        self._calendar = Calendar()

    def refresh(self) -> None:
        facts, before = self._storage.facts(), self._facts
        if facts is before:
            return
        if facts[: len(before)] == before:
            changed = facts[len(before) :]
        else:
            if len(self.texts) > 2 * len(facts) + _GONE_TOLERATED:
                self._clear()
            changed = facts
            for text in self._rows.keys() - {fact.text for fact in facts}:
                row = self._rows.pop(text)
                self.texts[row], self._by_row[row], self._is_present[row] = (
                    "",
                    replace(self._by_row[row], text=""),
                    False,
                )
        for fact in changed:
            self._place(fact)
        self._facts = facts

    def are_still_kept(self, texts: Sequence[str]) -> bool:
        facts = self._storage.facts()
        return facts is self._facts or set(texts) <= {fact.text for fact in facts}

    def search(self, query: Query, asked: Vectors | None, count: int, *, strictness: Strictness) -> list[FactHit]:
        closeness = None if asked is None else self.vectors.closeness(asked)
        needed = _NEEDED[query.kind] * ranking.crowding(len(self._facts), least=0.65)
        found = ranking.match(query, self._keywords, closeness, needed)
        scores, is_present = found.relevance, np.array(self._is_present, bool)
        if query.periods:
            for fact in self._by_row[len(self._calendar) :]:
                self._calendar.add(day := fact.learned_at.date(), mentioned_in(fact.text, day))
            fit = self._calendar.fit(query.periods)
            scores = scores + _IN_THE_PERIOD * fit
        if query.periods and not query.terms:
            is_relevant = fit == 1
        else:
            best = float((scores * is_present).max())
            enough = found.needed * (_WEAK_IF_PERSONAL if query.kind == "personal" else 1)
            least = found.least(best) if strictness == "lenient" or best >= enough else np.inf
            is_relevant = found.relevance > 0 if strictness == "any" else found.relevance >= least
        rows = ranking.best_rows(scores, np.flatnonzero(is_relevant & is_present), count)
        hits = zip((self._by_row[row] for row in rows), scores[rows].tolist(), strict=True)
        return [FactHit(f.id, f.text, f.learned_at, f.source, f.replaces, score=round(score, 4)) for f, score in hits]

    def _place(self, fact: Fact) -> None:
        row = self._rows.setdefault(fact.text, len(self.texts))
        if row == len(self.texts):
            self.texts.append(fact.text)
            self._by_row.append(fact)
            self._is_present.append(True)
            self._keywords.add(terms(fact.text))
            return
        if self._by_row[row].learned_at != fact.learned_at:
            self._calendar = Calendar()
        self._by_row[row] = fact


def _embedded_parts(text: str) -> list[str]:
    return ends(passages(without_subject(text)), _PASSAGES_AT_EACH_END)
