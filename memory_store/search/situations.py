"""Moves a fact's vector towards the requests that such a fact bears on, so that "order me dinner" finds "is vegan".

It goes by example pairs of a fact and a request, which `python -m training.situations` embeds with the default model.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import simsimd

from ltm.memory_store.search.embedder import Vectors, in_8_bits

EXAMPLES = Path(__file__).with_name("situations.npz")
_NEAREST, _SHARPNESS, _WEIGHT = 64, 12, 1.2


def situated(vectors: Vectors, adjusted: Vectors) -> Vectors:
    """`vectors` are the model's own, and `adjusted` the same as they are compared."""
    examples, moved = _examples(), vectors.copy()
    for vector, fact, scale in zip(moved, *in_8_bits(adjusted), strict=True):
        closeness = np.asarray(simsimd.cdist(fact[None], examples["facts"], "dot"))[0] * examples["fact_scales"] * scale
        nearest = np.argpartition(closeness, -_NEAREST)[-_NEAREST:]
        odds = np.exp(_SHARPNESS * closeness[nearest])
        vector += _WEIGHT * (odds / odds.sum() * examples["request_scales"][nearest]) @ examples["requests"][nearest]
    return moved


@cache
def _examples() -> dict[str, Any]:
    with np.load(EXAMPLES) as stored:
        return dict(stored)
