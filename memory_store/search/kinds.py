"""Judges what a message needs from memory. A linear model, made by `python -m training.kinds`."""

import re
import zlib
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from ltm.memory_store.search.embedder import Vectors

Kind = Literal["chat", "personal", "recap", "world"]
"""It is small talk, may turn on what is known of the user, asks about the last conversation, or is the same for all."""
KINDS: tuple[Kind, ...] = get_args(Kind)
WEIGHTS = Path(__file__).with_name("kinds.npz")
ROWS = 2**15
_READ_CHARS, _RUN = 300, 4


def chances(text: str, vector: Vectors | None = None) -> dict[Kind, float]:
    """`vector` is the text's, as search has it from the default embedding model. Words alone judge less well."""
    return dict(zip(KINDS, predicted(WEIGHTS, text, vector), strict=True))


def predicted(model: Path, text: str, vector: Vectors | None) -> list[float]:
    """The chance of each of that model's labels, in alphabetical order."""
    rows, weights = features(text), _weights(model)["words" if vector is None else "both"]
    scores = weights[rows].sum(0) / len(rows) ** 0.5 + weights[-1]
    odds = np.exp(scores if vector is None else scores + vector @ weights[ROWS:-1])
    return [float(each) for each in odds / odds.sum()]


def features(text: str) -> list[int]:
    """Words, pairs of words, and runs of letters, which see past a typo. People put what they want last."""
    words = re.findall(r"[\u3040-\u9fff]|\w+", re.sub("['’]", "", text[-_READ_CHARS:].casefold()))
    spaced = f" {' '.join(words)} "
    found = {f"{min(len(words), 12)} words", *words, *map("+".join, pairwise(["^", *words, "$"]))}
    found.update(f"~{spaced[start : start + _RUN]}" for start in range(len(spaced) - _RUN + 1))
    return sorted({zlib.crc32(feature.encode()) % ROWS for feature in found})


@cache
def _weights(model: Path) -> dict[str, Vectors]:
    """A row for each feature, then for each number of the vector, then the bias."""
    with np.load(model) as stored:
        return {name: weights.astype(np.float32) for name, weights in stored.items()}
