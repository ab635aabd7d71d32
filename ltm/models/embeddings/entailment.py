"""Runs the DeBERTa entailment model with NumPy, because its weights are safetensors and ltm needs no PyTorch."""

import json
import math
from pathlib import Path

import numpy as np

from ltm.memory_store.search.embedder import Vectors
from ltm.models.embeddings.runtime import open_tokenizer
from ltm.models.tensors import TensorFile

FILES = ("config.json", "tokenizer.json", "model.safetensors")
_PREFIX = "deberta."
_PROJECTIONS = ("query_proj", "key_proj", "value_proj")
_MOST_TOKENS = 128  # within this, DeBERTa's relative positions need no logarithmic buckets


class DebertaEntailment:
    def __init__(self, files: dict[str, Path], adapter: Path | None = None) -> None:
        """`adapter` holds a LoRA: two thin matrices for each projection."""
        self._config = json.loads(files["config.json"].read_text(encoding="utf-8"))
        self._tokenize = open_tokenizer(files["tokenizer.json"], _MOST_TOKENS)
        self._file = TensorFile(files["model.safetensors"])
        # The vocabulary is most of the file and a sentence needs a few rows of it, so it stays on disk.
        self._weights = {
            name.removeprefix(_PREFIX): self._file.read(name)
            for name in self._file.shapes
            if "word_embeddings" not in name
        }
        if adapter:
            with np.load(adapter) as thin:
                for name in {name.rpartition(".")[0] for name in thin}:
                    added = thin[f"{name}.up"].astype(np.float32) @ thin[f"{name}.down"].astype(np.float32)
                    self._weights[f"{name}.weight"] = self._weights[f"{name}.weight"] + added
        table = self._norm(self._weights["encoder.rel_embeddings.weight"], "encoder.LayerNorm")
        near = table[len(table) // 2 - _MOST_TOKENS : len(table) // 2 + _MOST_TOKENS]
        self._distances = [
            [self._heads(near, f"encoder.layer.{index}.attention.self.{name}") for name in _PROJECTIONS[:2]]
            for index in range(self._config["num_hidden_layers"])
        ]

    def entails(self, premise: str, hypothesis: str) -> float:
        first = self._encode(self._word_vectors((premise, hypothesis)))[:1]
        odds = _softmax(self._dense(_gelu(self._dense(first, "pooler.dense")), "classifier"))[0]
        return float(odds[self._config["label2id"]["entailment"]])

    def _word_vectors(self, text: tuple[str, str]) -> Vectors:
        return self._file.rows(f"{_PREFIX}embeddings.word_embeddings.weight", self._tokenize(*text))

    def _encode(self, embedded: Vectors) -> Vectors:
        states = self._norm(embedded, "embeddings.LayerNorm")
        for index in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            query, key, value = (self._heads(states, f"{layer}.attention.self.{name}") for name in _PROJECTIONS)
            attended = (_softmax(self._scores(index, query, key)) @ value).swapaxes(0, 1).reshape(states.shape)
            states = self._norm(
                states + self._dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output.LayerNorm"
            )
            widened = _gelu(self._dense(states, f"{layer}.intermediate.dense"))
            states = self._norm(states + self._dense(widened, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")
        return states

    def _scores(self, layer: int, query: Vectors, key: Vectors) -> Vectors:
        """Disentangled attention: word to word, word to distance, and distance to word."""
        length = query.shape[1]
        as_query, as_key = (table[:, _MOST_TOKENS - length : _MOST_TOKENS + length] for table in self._distances[layer])
        distance = (np.arange(length)[:, None] - np.arange(length) + length)[None]
        to_distance = np.take_along_axis(query @ as_key.swapaxes(1, 2), distance, -1)
        from_distance = np.take_along_axis(as_query @ key.swapaxes(1, 2), distance, 1)
        scores: Vectors = query @ key.swapaxes(1, 2) + to_distance + from_distance
        return scores / math.sqrt(3 * query.shape[-1])

    def _dense(self, states: Vectors, name: str) -> Vectors:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _heads(self, states: Vectors, name: str) -> Vectors:
        return self._dense(states, name).reshape(len(states), self._config["num_attention_heads"], -1).swapaxes(0, 1)

    def _norm(self, states: Vectors, name: str) -> Vectors:
        centred = states - states.mean(-1, keepdims=True)
        scaled: Vectors = centred / np.sqrt(
            (centred * centred).mean(-1, keepdims=True) + self._config["layer_norm_eps"]
        )
        return scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def _softmax(scores: Vectors) -> Vectors:
    raised = np.exp(scores - scores.max(-1, keepdims=True))
    shares: Vectors = raised / raised.sum(-1, keepdims=True)
    return shares


def _gelu(values: Vectors) -> Vectors:
    gated: Vectors = 0.5 * values * (1 + np.tanh(0.7978845608 * (values + 0.044715 * values * values * values)))
    return gated
