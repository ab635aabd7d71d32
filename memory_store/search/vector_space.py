"""One embedding model's vectors, adjusted so that their products mean the same whichever model it is."""

from collections.abc import Sequence

import numpy as np

from ltm.memory_store.backends.vector_cache import Model
from ltm.memory_store.errors import ModelError
from ltm.memory_store.search.embedder import Embedder, Vectors
from ltm.memory_store.search.keywords import Scores
from ltm.memory_store.search.situations import situated

# Sentences that ask or prefer without naming a subject. What they have in common is turned down in every vector, so
# that a request finds the preference on its topic, and not whatever else is phrased like it.
_PHRASINGS = (
    "Can you recommend something?|What would you suggest for me?|What are some good options I should consider?|"
    "Any tips?|I'm looking for something new.|What are the best ones?|Could you help me choose?|What should I try?|"
    "I need some ideas|What are some popular, highly rated choices?|How can I do this?|What is the best way?|"
    "I'm planning to. What should I do?|Where can I find a good one?|I strongly dislike it.|I prefer this over that.|"
    "I have an aversion to it.|I avoid those.|I only use these.|I can't stand it.|I refuse to do that.|"
    "I am not interested in it.|I love it.|I don't like them.|I hate it|I have a strong preference for it|"
    "I never do that|I find it unpleasant"
).split("|")
# How close these come out shows what "unrelated" is for a model.
_STRANGERS = (
    "The tide turns twice a day|plays the oboe on Thursdays|The invoice is overdue|has a rash from nettles|"
    "How are glaciers measured?|grew up above a bakery|The gearbox needs oil|Who wrote that sonnet?"
).split("|")
_STORED_AS = "<f2"
_DAMPING = 0.2
_SAME_MODEL = 0.98
_TEXTS_PER_REQUEST = 32


class ModelChangedError(ModelError):
    """Another model has begun to answer under the same name."""


class VectorSpace:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        gauges = _unit(embedder.embed(_STRANGERS))
        self.width: int = gauges.shape[1]
        self.fingerprint = packed(gauges[0])
        gauges = np.concatenate([gauges, self.embed(_PHRASINGS)])
        _, strengths, self._directions = np.linalg.svd(gauges[len(_STRANGERS) :], full_matrices=False)
        self._turned_down = 1 - np.sqrt(_DAMPING / (_DAMPING + strengths**2))
        strangers = self.adjusted(gauges[: len(_STRANGERS)])
        self._unrelated = float(np.clip((strangers @ strangers.T)[np.triu_indices(len(strangers), 1)].mean(), 0, 0.9))

    @property
    def model(self) -> Model:
        # The name changes with what is done to the vectors that are kept, so that an older index is built again.
        return Model(
            self.embedder.name + " with situations" * self.embedder.english_only, self.fingerprint, self.is_model_of
        )

    def is_model_of(self, fingerprint: bytes) -> bool:
        if not isinstance(fingerprint, bytes) or len(fingerprint) != len(self.fingerprint):
            return False
        return float(np.sum((self.unpacked(fingerprint) - self.unpacked(self.fingerprint)) ** 2)) < 2 * (
            1 - _SAME_MODEL
        )

    def unpacked(self, data: bytes) -> Vectors:
        return np.frombuffer(data, _STORED_AS).reshape(-1, self.width).astype(np.float32)

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> Vectors:
        """The model's own unit vectors."""
        if not self.embedder.can_change:
            return _unit(self.embedder.embed(texts, as_query=as_query))
        starts = range(0, len(texts), _TEXTS_PER_REQUEST - 1)
        return np.concatenate([self._checked(texts[start : start + _TEXTS_PER_REQUEST - 1]) for start in starts])

    def _checked(self, texts: Sequence[str]) -> Vectors:
        """A known sentence goes along with every request, so that two models' vectors are never mixed."""
        vectors = _unit(self.embedder.embed([*texts, _STRANGERS[0]]))
        if not self.is_model_of(packed(vectors[-1])):
            raise ModelChangedError(f"The model behind {self.embedder.name} keeps changing.")
        return vectors[:-1]

    def adjusted(self, vectors: Vectors) -> Vectors:
        return _unit(vectors - (vectors @ self._directions.T * self._turned_down) @ self._directions)

    def with_situations(self, facts: Vectors) -> Vectors:
        """Each fact's own vector stays beside the moved one, or "honey" would no longer find "keeps bees"."""
        return np.stack([facts, situated(facts, self.adjusted(facts))], 1) if self.embedder.english_only else facts

    def closeness(self, products: Scores) -> Scores:
        """About 0 for unrelated texts, and 1 for the same text."""
        return (products - self._unrelated) / (1 - self._unrelated)


class SharedVectorSpace:
    """Gauging a model takes a tenth of a second, so all users of one embedder share the result."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._space: VectorSpace | None = None

    def current(self) -> VectorSpace:
        return self._space or self.renewed()

    def renewed(self) -> VectorSpace:
        space = self._space = VectorSpace(self.embedder)
        return space


def packed(vectors: Vectors) -> bytes:
    return vectors.astype(_STORED_AS).tobytes()


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit
