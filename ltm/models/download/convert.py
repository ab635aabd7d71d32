"""Converts a SmolLM checkpoint from safetensors to a quantised GGUF file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from ltm.models.tensors import TensorFile

# llama.cpp's names for how each architecture splits text before it merges tokens.
_SPLITTERS = {"llama": "smollm", "smollm3": "smaug-bpe"}


def convert(files: dict[str, Path], target: Path, quantisation: str, advance: Callable[[float], None]) -> None:
    """Write `target` from a checkpoint's files, calling `advance` with each finished share of the work."""
    config = _json(files["config.json"])
    parts = [TensorFile(path) for name, path in files.items() if name.endswith(".safetensors")]
    holders = {name: part for part in parts for name in part.shapes}
    shapes = {name: part.shapes[name] for name, part in holders.items()}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, config["model_type"])
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, _json(files["tokenizer.json"]))
    if template := files.get("chat_template.jinja"):
        writer.add_chat_template(template.read_text(encoding="utf-8"))
    else:
        writer.add_chat_template(_json(files["tokenizer_config.json"])["chat_template"])

    kinds = {name: _kind(name, shape, quantisation) for name, shape in shapes.items()}
    for name, shape in shapes.items():
        stored = gguf.quant_shape_to_byte_shape(shape, kinds[name])
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor_info(str(gguf_name), stored, np.dtype(np.uint8), int(np.prod(stored)), kinds[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, kind in kinds.items():
        weights = holders[name].read(name)
        if name.endswith("q_proj.weight"):
            weights = _interleave_halves(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = _interleave_halves(weights, config["num_key_value_heads"])
        writer.write_tensor_data(gguf.quantize(weights, kind))
        advance(1 / len(kinds))
    writer.close()


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _kind(name: str, shape: tuple[int, ...], quantisation: str) -> gguf.GGMLQuantizationType:
    if len(shape) == 1:
        return gguf.GGMLQuantizationType.F32
    # The embedding is also the output layer, where coarse weights cost the most.
    return gguf.GGMLQuantizationType["Q8_0" if "embed_tokens" in name else quantisation]


def _interleave_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """llama.cpp rotates neighbouring pairs of a head, where the checkpoint rotates its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _describe_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {t["content"]: gguf.TokenType.CONTROL if t["special"] else gguf.TokenType.USER_DEFINED for t in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
