"""What the store and the agents ask of the small models that compare texts."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class TextEncoder(Protocol):
    def embed(self, texts: Sequence[str]) -> Vectors | None:
        """Unit vectors, one row a text. None when the model is not to be had: callers then rely on words alone."""


class Embedder(Protocol):
    """The model that search embeds with."""

    name: str
    english_only: bool
    """It is the default model, on whose vectors `kinds` and `situations` were trained."""
    can_change: bool
    """Another model may answer under the same name at any time, as behind an endpoint."""

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> Vectors:
        """One row a text. Raises ModelError."""


def similarities(encoder: TextEncoder, text: str, others: Sequence[str]) -> list[float] | None:
    """How close each of `others` is to `text`, from about 0 to 1."""
    vectors = encoder.embed([without_subject(each) for each in (text, *others)])
    return None if vectors is None else [float(score) for score in vectors[1:] @ vectors[0]]


def without_subject(fact: str) -> str:
    """Nearly every fact opens with "User", which would make them all look alike."""
    return fact.removeprefix("User's ").removeprefix("User ")


def in_8_bits(vectors: Vectors) -> tuple[NDArray[np.int8], Vectors]:
    """Whole numbers, and the scale of each row."""
    scales = np.maximum(np.abs(vectors).max(1), 1e-12) / 127
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales
