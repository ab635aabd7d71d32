"""When each text was said, and which days it speaks of."""

from array import array
from collections.abc import Sequence
from datetime import date

import numpy as np

from ltm.memory_store.language.periods import Period, periods
from ltm.memory_store.search.keywords import Scores

# People mostly tell of a thing in the days after it.
_DAYS_AFTER, _DAYS_BEFORE = 7, 2
_VAGUE_FROM_DAYS = 31
_READ_CHARS = 600


def mentioned_in(text: str, day: date) -> list[Period]:
    return periods(text[:_READ_CHARS], day)


class Calendar:
    def __init__(self) -> None:
        self._days = array("i")
        self._mentions = array("i")  # row, first day, last day

    def __len__(self) -> int:
        return len(self._days)

    def add(self, day: date, mentioned: Sequence[Period]) -> None:
        for period in mentioned:
            self._mentions.extend((len(self), period.first.toordinal(), period.last.toordinal()))
        self._days.append(day.toordinal())

    def fit(self, asked: Sequence[Period]) -> Scores:
        """1 for a text from one of these periods or about it, falling to 0 with the days between."""
        fit = np.zeros(len(self), np.float32)
        for period in asked:
            first, last, days = period.first.toordinal(), period.last.toordinal(), np.array(self._days)
            distance = np.maximum(days - last, 0) / _DAYS_AFTER + np.maximum(first - days, 0) / _DAYS_BEFORE
            fit = np.maximum(fit, np.exp(-np.minimum(distance, 50)), dtype=np.float32)
            rows, starts, ends = np.array(self._mentions).reshape(-1, 3).T
            fit[rows[(starts <= last) & (ends >= first) & (ends - starts <= max(_VAGUE_FROM_DAYS, last - first))]] = 1
        return fit
