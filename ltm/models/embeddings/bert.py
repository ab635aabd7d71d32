"""Runs a BERT model that is published as safetensors only, by building its ONNX graph with 8-bit weights."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ltm.memory_store.search.embedder import Vectors
from ltm.models.embeddings.runtime import open_session
from ltm.models.tensors import TensorFile

_LARGEST_WEIGHT = 63  # with the full 8 bits, processors without VNNI overflow


class Bert:
    def __init__(self, files: dict[str, Path]) -> None:
        config = json.loads(files["config.json"].read_text(encoding="utf-8"))
        if config.get("model_type") != "bert":
            raise ValueError(f"a {config.get('model_type')} model needs an ONNX file; only BERT runs without one")
        self._file = TensorFile(files["model.safetensors"])
        self._prefix = "bert." if "bert.embeddings.LayerNorm.weight" in self._file.shapes else ""
        positions, segments = (
            self.weight(f"embeddings.{kind}_embeddings.weight") for kind in ("position", "token_type")
        )
        self._places = positions + segments[0]
        self._session = open_session(_Graph(self, config).build())

    def weight(self, name: str) -> Vectors:
        return self._file.read(self._prefix + name)

    def states(self, ids: list[int]) -> Vectors:
        """One row a token."""
        # The vocabulary is most of the file and a text needs a few rows of it, so it stays on disk.
        words = self._file.rows(f"{self._prefix}embeddings.word_embeddings.weight", ids)
        embedded = words + self._places[: len(ids)]
        states: Vectors = self._session.run(None, {"embedded": embedded[None]})[0][0]
        return states


class _Graph:
    def __init__(self, model: Bert, config: dict[str, Any]) -> None:
        import onnx

        self._onnx, self._weight, self._config = onnx, model.weight, config
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def build(self) -> bytes:
        helper, layers = self._onnx.helper, self._config["num_hidden_layers"]
        states = self._node("LayerNormalization", "embedded", **self._norm("embeddings.LayerNorm"), domain="")
        for index in range(layers):
            states = self._layer(states, f"encoder.layer.{index}")
        ends = [
            [helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, [1, f"{name} tokens", None])]
            for name in ("embedded", states)
        ]
        graph = helper.make_graph(self._nodes, "bert", ends[0], ends[1], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())

    def _layer(self, states: str, name: str) -> str:
        query, key, value = (self._dense(states, f"{name}.attention.self.{part}") for part in ("query", "key", "value"))
        attended = self._node("MultiHeadAttention", query, key, value, num_heads=self._config["num_attention_heads"])
        states = self._added(states, attended, f"{name}.attention.output")
        return self._added(
            states, self._node("FastGelu", self._dense(states, f"{name}.intermediate.dense")), f"{name}.output"
        )

    def _added(self, states: str, more: str, name: str) -> str:
        return self._node(
            "SkipLayerNormalization", self._dense(more, f"{name}.dense"), states, **self._norm(f"{name}.LayerNorm")
        )

    def _dense(self, states: str, name: str) -> str:
        weight = self._weight(f"{name}.weight").T
        scale = np.maximum(np.abs(weight).max(0), 1e-12) / _LARGEST_WEIGHT
        parts = (
            np.rint(weight / scale).astype(np.int8),
            scale,
            np.zeros(len(scale), np.int8),
            self._weight(f"{name}.bias"),
        )
        return self._node("DynamicQuantizeMatMul", states, *map(self._constant, parts))

    def _norm(self, name: str) -> dict[str, Any]:
        weights = [self._constant(self._weight(f"{name}.{part}")) for part in ("weight", "bias")]
        return {"weights": weights, "epsilon": self._config["layer_norm_eps"]}

    def _node(self, kind: str, *inputs: str, domain: str = "com.microsoft", **attributes: Any) -> str:
        output, weights = f"n{len(self._nodes)}", attributes.pop("weights", [])
        self._nodes.append(
            self._onnx.helper.make_node(kind, [*inputs, *weights], [output], domain=domain, **attributes)
        )
        return output

    def _constant(self, values: NDArray[Any]) -> str:
        self._constants.append(self._onnx.numpy_helper.from_array(values, f"c{len(self._constants)}"))
        return self._constants[-1].name
