"""The models that lessons are made with."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ltm.memory_store.search.embedder import Vectors
from ltm.memory_store.search.vector_space import VectorSpace
from ltm.models.download.hub import Hub
from ltm.models.embeddings.embedders import LocalEmbedder
from ltm.models.progress import Reporter
from ltm.settings import load_settings

Example = dict[str, Any]
Embed = Callable[[Sequence[str]], Vectors]
Encode = Callable[[str], list[int]]


class Tools(NamedTuple):
    embed: Embed
    encode: Encode
    predict: Callable[[list[int], int], list[list[tuple[int, float]]]]
    """For that many last places of the tokens: the untrained model's likeliest next tokens, with their chances."""


def english_space() -> VectorSpace:
    return VectorSpace(LocalEmbedder("english", Hub(load_settings({}).cache, Reporter(print))))
