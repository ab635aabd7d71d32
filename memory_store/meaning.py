"""What the store and the agents ask of the small models that compare texts."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ltm.memory_store.language.words import is_english

Vectors = NDArray[np.float32]


class Inference(NamedTuple):
    """How likely it is that a premise makes a hypothesis false, or true."""

    contradicts: float
    entails: float
    features: Vectors
    """The model's own reading of the pair, for classifiers built on it."""


class Meaning(Protocol):
    """Each method gives None when its model is not to be had, and callers then rely on words alone."""

    def embed(self, texts: Sequence[str], *, multilingual: bool = False) -> Vectors | None:
        """Unit vectors, one row a text."""

    def infer(self, premise: str, hypothesis: str) -> Inference | None:
        """For English only."""


class Embedder(Protocol):
    """The model that search embeds with."""

    name: str
    english_only: bool
    can_change: bool
    """Another model may answer under the same name at any time, as behind an endpoint."""

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> Vectors:
        """One row a text. Raises ModelError."""


def similarities(meaning: Meaning, text: str, others: Sequence[str]) -> list[float] | None:
    """How close each of `others` is to `text`, from about 0 to 1."""
    texts = [text, *others]
    vectors = meaning.embed([without_subject(each) for each in texts], multilingual=not all(map(is_english, texts)))
    return None if vectors is None else [float(score) for score in vectors[1:] @ vectors[0]]


def without_subject(fact: str) -> str:
    """Nearly every fact opens with "User", which would make them all look alike."""
    return fact.removeprefix("User's ").removeprefix("User ")
