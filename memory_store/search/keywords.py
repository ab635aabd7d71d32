"""Which texts hold which terms. Texts are only ever added."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]
Rows = NDArray[np.intp]


class Postings(NamedTuple):
    """Of that many texts, those that hold each of a query's terms."""

    texts: int
    rows: dict[str, Rows]

    @classmethod
    def joined(cls, parts: Sequence["Postings"]) -> "Postings":
        if len(parts) == 1:
            return parts[0]
        *starts, texts = accumulate((part.texts for part in parts), initial=0)
        placed = list(zip(parts, starts, strict=True))
        return cls(
            texts, {term: np.concatenate([p.rows[term] + start for p, start in placed]) for term in parts[0].rows}
        )

    def share(self, terms: Iterable[str], spread: Callable[[Rows], Rows] = lambda rows: rows) -> Scores:
        """How much of the query each text holds, from 0 to 1, with rare terms counting for more.

        `spread` gives the rows that count as holding a term, from those that do.
        """
        held, whole = np.zeros(self.texts, np.float32), 0.0
        for rows in map(self.rows.__getitem__, terms):
            rarity = math.log(1 + self.texts / max(len(rows), 1))
            held[spread(rows)] += rarity
            whole += rarity
        return held / np.float32(whole) if whole else held


class Keywords:
    def __init__(self) -> None:
        self._rows: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._count = 0

    def add(self, terms: Iterable[str]) -> int:
        """Returns how many of the terms no earlier text holds."""
        known = len(self._rows)
        for term in set(terms):
            self._rows[term].append(self._count)
        self._count += 1
        return len(self._rows) - known

    def postings(self, terms: Iterable[str]) -> Postings:
        return Postings(self._count, {term: np.array(self._rows.get(term, ()), np.intp) for term in terms})

    def share_by_group(self, terms: Iterable[str], groups: Rows) -> Scores:
        """For each text, how much of the query its group holds. A group goes by the row of its first text."""
        held, whole = np.zeros(self._count, np.float32), 0.0
        count = np.count_nonzero(groups == np.arange(self._count))
        for term in terms:
            holding = np.unique(groups[np.array(self._rows.get(term, ()), np.intp)])
            rarity = math.log(1 + count / max(len(holding), 1))
            held[holding] += rarity
            whole += rarity
        return held[groups] / np.float32(whole or 1)
