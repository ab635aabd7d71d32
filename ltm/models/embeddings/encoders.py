"""The small local models that compare texts. Each is fetched and loaded on first use, once a process."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ltm.memory_store.errors import ModelError
from ltm.memory_store.search.embedder import Vectors
from ltm.models.download.hub import Hub
from ltm.models.embeddings import entailment
from ltm.models.embeddings.sentence_model import SentenceModel

RETRY_AFTER_SECONDS = 300
"""How long a model that could not be had is done without."""
_VECTORS_KEPT = 2_000
_BY_CLOSENESS, _EVEN_AT, _ON_ITS_TOPIC = 10, 0.41, 0.35  # set on the tuning cases
_ODDS_KEPT = 5_000  # an erasure asks again what its preview asked


class Source(NamedTuple):
    repo: str
    files: tuple[str, ...]
    purpose: str
    load: Callable[[dict[str, Path]], Any]


ENGLISH = Source(
    "Xenova/all-MiniLM-L6-v2", ("tokenizer.json", "onnx/model_quantized.onnx"), "the embedding model", SentenceModel
)
ERASURE_ADAPTER = Path(__file__).with_name("erasure_adapter.npz")
"""Made by benchmarks/train_erasure.py."""
ENTAILMENT = Source(
    "cross-encoder/nli-deberta-v3-xsmall",
    entailment.FILES,
    "the model that finds what to erase",
    partial(entailment.DebertaEntailment, adapter=ERASURE_ADAPTER),
)
MULTILINGUAL = Source(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    entailment.FILES,
    "the embedding model for other languages",
    SentenceModel,
)

_loaded: dict[Source, Any] = {}
_loading = threading.Lock()


def load(source: Source, hub: Hub) -> Any:
    with _loading:
        if source not in _loaded:
            files = hub.fetch(source.repo, source.files, source.purpose)
            try:
                _loaded[source] = source.load(files)
            except Exception as error:  # each loader has errors of its own for a damaged file
                where = files["tokenizer.json"].parent
                raise ModelError(f"Cannot load {where} ({error}). If it is a damaged download, delete it.") from error
        return _loaded[source]


class Encoders:
    """For reflection, profiles and erasure, whose thresholds belong to these very models."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._retry_at: dict[Source, float] = {}
        self._vector = lru_cache(_VECTORS_KEPT)(self._unit_vector)
        self._odds = lru_cache(_ODDS_KEPT)(lambda model, text, fact: float(model.entails(text, fact)))

    def embed(self, texts: Sequence[str]) -> Vectors | None:
        model = self.model(ENGLISH)
        return np.stack([self._vector(model, text) for text in texts]) if model else None

    def reveals(self, text: str, fact: str) -> float | None:
        model = self.model(ENTAILMENT)
        if not model:
            return None
        # The adapter tells a disclosure from a look-alike, and the embedding model knows better what is on the topic.
        vectors, odds = self.embed([text, fact.removeprefix("User")]), self._odds(model, text, fact)
        closeness = _ON_ITS_TOPIC if vectors is None else min(float(vectors[0] @ vectors[1]), _ON_ITS_TOPIC)
        raised = odds * math.exp(_BY_CLOSENESS * (closeness - _EVEN_AT))
        return raised / (raised + 1 - odds)

    def fetch(self, source: Source) -> None:
        self._tried(source, lambda: self._hub.fetch(source.repo, source.files, source.purpose))

    def model(self, source: Source) -> Any:
        return self._tried(source, lambda: load(source, self._hub))

    def _tried(self, source: Source, work: Callable[[], Any]) -> Any:
        try:
            return None if time.monotonic() < self._retry_at.get(source, 0) else work()
        except ModelError as error:
            self._retry_at[source] = time.monotonic() + RETRY_AFTER_SECONDS
            self._hub.reporter.notice(f"Going by words alone, without {source.purpose}. {error}")
            return None

    @staticmethod
    def _unit_vector(model: Any, text: str) -> Vectors:
        vector: Vectors = model.embed(text)
        return vector / np.float32(np.linalg.norm(vector))
