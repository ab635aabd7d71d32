"""A local embedding model, from an ONNX file or from BERT safetensors, laid out as on the hub."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ltm.memory_store.search.embedder import Vectors
from ltm.models.embeddings import bert
from ltm.models.embeddings.runtime import open_session, open_tokenizer

WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx", "model.safetensors")
"""In order of preference."""
DESCRIPTIONS = ("config.json", "1_Pooling/config.json", "config_sentence_transformers.json")
_MOST_TOKENS = 256


class SentenceModel:
    def __init__(self, files: dict[str, Path]) -> None:
        self._tokenize = open_tokenizer(files["tokenizer.json"], _MOST_TOKENS)
        weights = next(name for name in WEIGHTS if name in files)
        self._states = _onnx_states(files[weights]) if weights.endswith(".onnx") else bert.Bert(files).states
        _, pooling, usage = (_json(files.get(name)) for name in DESCRIPTIONS)
        self._first_token_only = bool(pooling.get("pooling_mode_cls_token"))
        # The E5 family needs these prefixes, and says so only in prose.
        is_e5 = re.search(r"\be5\b", "/".join(files["tokenizer.json"].parts[-4:]), re.IGNORECASE)
        prompts = usage.get("prompts") or ({"query": "query: ", "passage": "passage: "} if is_e5 else {})
        self._prefixes = {True: prompts.get("query", ""), False: prompts.get("document", prompts.get("passage", ""))}

    def embed(self, text: str, as_query: bool = False) -> Vectors:
        # One text a run: a quantised model scales by the batch, so a vector would depend on its neighbours.
        states = self._states(self._tokenize(self._prefixes[as_query] + text))
        vector: Vectors = states[0] if self._first_token_only else states.mean(0)
        return vector


def _onnx_states(path: Path) -> Callable[[list[int]], Vectors]:
    session = open_session(path)
    taken = [given.name for given in session.get_inputs()]
    output = [session.get_outputs()[0].name]

    def states(ids: list[int]) -> Vectors:
        row = np.array([ids], dtype=np.int64)
        inputs = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        found: Vectors = np.atleast_2d(session.run(output, {name: inputs[name] for name in taken})[0][0])
        return found

    return states


def _json(path: Path | None) -> Any:
    return json.loads(path.read_text(encoding="utf-8")) if path else {}
