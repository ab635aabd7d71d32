"""Linear classifiers whose weights ship in `classifiers.npz`; `benchmarks/train_classifiers.py` makes that file."""

import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from ltm.memory_store.meaning import Vectors

WEIGHTS = Path(__file__).with_name("classifiers.npz")
_BUCKETS = 4096


def predict(classifier: str, features: Vectors) -> list[float]:
    """The probability of each class."""
    weights = _weights()[classifier]
    scores = features @ weights[:-1] + weights[-1]
    raised = np.exp(scores - scores.max())
    return [float(share) for share in raised / raised.sum()]


def hashed(tokens: Iterable[str]) -> Vectors:
    """A set of strings as a unit vector of fixed size."""
    vector = np.zeros(_BUCKETS, np.float32)
    vector[[zlib.crc32(token.encode()) % _BUCKETS for token in tokens]] = 1
    return vector / max(float(np.linalg.norm(vector)), 1.0)


@cache
def _weights() -> dict[str, Vectors]:
    with np.load(WEIGHTS) as stored:
        return dict(stored)
