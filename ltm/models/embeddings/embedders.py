"""The embedding model that search uses: a local one, an endpoint, or the user's own function."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from ltm.memory_store.errors import ModelError
from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.search.embedder import Embedder, Vectors
from ltm.models.download.hub import Hub
from ltm.models.embeddings import encoders
from ltm.models.embeddings.sentence_model import DESCRIPTIONS, WEIGHTS, SentenceModel
from ltm.settings import EmbedFunction, Settings

_BUILT_IN = {"english": encoders.ENGLISH, "multilingual": encoders.MULTILINGUAL}
_IN_PARALLEL_FROM = 8


def choose(settings: Settings, hub: Hub) -> Embedder | None:
    wanted = settings.embeddings
    if callable(wanted):
        return OutsideEmbedder(f"the function {getattr(wanted, '__name__', type(wanted).__name__)}", wanted)
    if wanted == "off":
        return None
    if settings.embeddings_url:
        from ltm.models.embeddings.endpoint import embedding_function

        return OutsideEmbedder(wanted, embedding_function(settings))
    return LocalEmbedder(wanted, hub)


class LocalEmbedder:
    can_change = False

    def __init__(self, name: str, hub: Hub) -> None:
        self.name, self.english_only = name, name == "english"
        self._hub = hub
        self._model: SentenceModel | None = None
        self._failure: tuple[float, ModelError] | None = None

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> Vectors:
        embed_one = partial(self._loaded().embed, as_query=as_query)
        try:
            if len(texts) < _IN_PARALLEL_FROM:
                return np.stack([embed_one(text) for text in texts])
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
                return np.stack(list(pool.map(embed_one, texts)))
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise ModelError(f"{self.name} does not run as an embedding model: {error}") from error

    def _loaded(self) -> SentenceModel:
        if self._model is None:
            if self._failure and time.monotonic() < self._failure[0]:  # or each search would wait for the network
                raise self._failure[1]
            try:
                self._model = encoders.load(_BUILT_IN.get(self.name) or self._source(), self._hub)
            except ModelError as error:
                self._failure = (time.monotonic() + encoders.RETRY_AFTER_SECONDS, error)
                raise
        return self._model

    def _source(self) -> encoders.Source:
        name, hub = self.name, self._hub
        is_local = Path(name).is_absolute() or any(hub.on_disk(name, weights) for weights in WEIGHTS)
        has = partial(hub.on_disk if is_local else hub.offers, name)
        weights = next(filter(has, WEIGHTS), None)
        if weights is None or (Path(name).is_absolute() and not has("tokenizer.json")):
            raise ModelError(f"{name} needs a tokenizer.json and one of {', '.join(WEIGHTS)}. Check --embeddings.")
        names = ("tokenizer.json", *filter(has, DESCRIPTIONS), weights)
        return encoders.Source(name, names, "the embedding model", SentenceModel)


class OutsideEmbedder:
    can_change, english_only = True, False

    def __init__(self, name: str, function: EmbedFunction) -> None:
        self.name, self._function = name, function

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> Vectors:
        try:
            vectors = np.array(self._function(list(map(mask_secrets, texts))), np.float32)
        except ModelError:
            raise
        except Exception as error:  # the user's function may raise anything
            raise ModelError(f"Embedding with {self.name} failed: {type(error).__name__}: {error}") from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ModelError(f"Embedding with {self.name} must give one list of finite numbers for each text.")
        return vectors
