"""The small local models that compare texts. Each is fetched and loaded on first use, once a process."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer, Truncation

from ltm.memory_store.errors import ModelError
from ltm.memory_store.meaning import Inference, Vectors
from ltm.models import transformer
from ltm.models.hub import Hub

_VECTORS_KEPT = 120_000
_INFERENCES_KEPT = 256


class _OnnxEmbedder:
    def __init__(self, files: dict[str, Path]) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the chat model needs the cores
        self._session = onnxruntime.InferenceSession(
            files["onnx/model_quantized.onnx"], options, ["CPUExecutionProvider"]
        )
        tokenizer = Tokenizer.from_file(str(files["tokenizer.json"]))
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=256), None
        self._tokenizer = tokenizer.compile()

    def embed(self, text: str) -> Vectors:
        # One text a run: a quantised model scales by the batch, so a vector would depend on its neighbours.
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: Vectors = self._session.run(None, inputs)[0][0].mean(0)
        return mean


class Source(NamedTuple):
    repo: str
    files: tuple[str, ...]
    megabytes: int
    purpose: str
    load: Callable[[dict[str, Path]], Any]


ENGLISH = Source(
    "Xenova/all-MiniLM-L6-v2", ("tokenizer.json", "onnx/model_quantized.onnx"), 24, "the embedding model", _OnnxEmbedder
)
ENTAILMENT = Source(
    "cross-encoder/nli-deberta-v3-xsmall",
    transformer.FILES,
    292,
    "the fact-checking model",
    transformer.DebertaEntailment,
)
MULTILINGUAL = Source(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    transformer.FILES,
    480,
    "the embedding model for other languages",
    transformer.BertEmbedder,
)
SOURCES = (ENGLISH, ENTAILMENT, MULTILINGUAL)

_loaded: dict[Source, Any] = {}
_loading = threading.Lock()


class Encoders:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._unavailable: set[Source] = set()
        self._vector = lru_cache(_VECTORS_KEPT)(self._unit_vector)
        self._inference = lru_cache(_INFERENCES_KEPT)(
            lambda model, premise, hypothesis: model.infer(premise, hypothesis)
        )

    def embed(self, texts: Sequence[str], *, multilingual: bool = False) -> Vectors | None:
        model = self.model(MULTILINGUAL if multilingual else ENGLISH)
        return np.stack([self._vector(model, text) for text in texts]) if model else None

    def infer(self, premise: str, hypothesis: str) -> Inference | None:
        model = self.model(ENTAILMENT)
        return self._inference(model, premise, hypothesis) if model else None

    def fetch(self, source: Source) -> dict[str, Path] | None:
        try:
            return None if source in self._unavailable else self._hub.fetch(source.repo, source.files, source.purpose)
        except ModelError as error:
            self._do_without(source, str(error))
            return None

    def model(self, source: Source) -> Any:
        with _loading:
            if source not in _loaded and (files := self.fetch(source)):
                try:
                    _loaded[source] = source.load(files)
                except Exception as error:  # each loader has errors of its own for a damaged file
                    self._do_without(source, f"Cannot load it ({error}); delete {files['tokenizer.json'].parent}.")
            return _loaded.get(source)

    def _do_without(self, source: Source, reason: str) -> None:
        self._unavailable.add(source)
        self._hub.reporter.notice(f"Going by words alone, without {source.purpose}. {reason}")

    @staticmethod
    def _unit_vector(model: Any, text: str) -> Vectors:
        vector: Vectors = model.embed(text)
        return vector / np.float32(np.linalg.norm(vector))
