"""How well a text answers a query on its own, and whether that is well enough to be shown."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from ltm.memory_store.search.keywords import Postings, Rows, Scores
from ltm.memory_store.search.query import Query

# A shared word says little in a long request and much in a short query, so its share counts more as it grows.
_SHARE, _SHARE_SQUARED = 0.1, 0.25
_USUAL_SIZE, _MOST_CROWDED = 200, 1.2
_BESIDE_THE_BEST, _WEAKEST = 0.3, 0.45
_ANY_SHARE, _MOST_OF_IT = 0.12, 0.55
Share = TypeVar("Share", float, Scores)


class Match(NamedTuple):
    closeness: Scores
    """By meaning; all 0 without a model."""
    share: Scores
    """Of the query's terms."""
    codes: Scores
    """Of the query's codes and numbers."""
    relevance: Scores
    needed: float
    """The relevance that the best text must reach, or nothing is relevant to the query."""

    def least(self, best: float) -> float:
        """The relevance that a further hit must reach."""
        return max(_WEAKEST * self.needed, min(self.needed, _BESIDE_THE_BEST * best))


def match(query: Query, postings: Postings, closeness: Scores | None, needed: float) -> Match:
    """`needed` holds for a search by meaning."""
    share, codes = postings.share(query.terms), postings.share(query.codes)
    if closeness is None:
        needed = _by_words(_MOST_OF_IT if query.kind != "personal" and query.is_english else _ANY_SHARE)
        closeness = np.zeros_like(share)
    relevance = closeness + _by_words(share)
    # Embeddings cannot tell one code from the next, so the text that holds it is the one that is meant.
    relevance += codes * share
    holds_all = np.flatnonzero((share > 0.999) & (query.kind != "chat" or query.is_a_few_words))
    relevance[holds_all] = np.maximum(relevance[holds_all], needed + 1e-6)
    return Match(closeness, share, codes, relevance, needed)


def crowding(texts: int, least: float) -> float:
    """The more texts there are, the closer the closest of the unrelated ones comes by chance. 1 at a usual size."""
    return min(max(math.sqrt(math.log(texts + 1) / math.log(_USUAL_SIZE)), least), _MOST_CROWDED)


def best_rows(scores: Scores, rows: Rows, count: int) -> Rows:
    """The best of `rows`, best first; of equals, the newer."""
    if len(rows) > count:
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    return rows[np.argsort(scores[rows], kind="stable")[::-1][:count]]


def _by_words(share: Share) -> Share:
    return share * (_SHARE + _SHARE_SQUARED * share)
