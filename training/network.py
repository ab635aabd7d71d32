"""SmolLM2 with a low-rank adapter. Its weights come from the GGUF file, so it learns on what users run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_SCALE = 2  # alpha over rank
FIRST_ADAPTED_LAYER = 8  # no gradient has to pass through those below
_GROUPS = (("attn_q", "attn_k", "attn_v"), ("attn_output",), ("ffn_gate", "ffn_up"), ("ffn_down",))
_BLOCK = 64


@cache
def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < _BLOCK:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / _BLOCK**0.5


def _in_eight_bits(rows: Tensor, rotation: Tensor) -> tuple[Tensor, Tensor]:
    """The rotation spreads outliers, and cancels out in a product of two rotated rows."""
    rotated = (rows.reshape(-1, _BLOCK) @ rotation).reshape(rows.shape).float()
    scale = rotated.abs().amax(-1, keepdim=True).clamp(min=1e-20) / 127
    return (rotated * (1 / scale)).round().to(torch.int8), scale


def _product(rows: Tensor, weights: Tensor, scale: Tensor, rotation: Tensor) -> Tensor:
    small, own_scale = _in_eight_bits(rows, rotation)
    return (torch._int_mm(small, weights) * own_scale * scale).to(rows.dtype)


class _EightBitProduct(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Twice as fast as bfloat16 on a CPU with AVX-512."""

    @staticmethod
    def forward(context: Any, rows: Tensor, rotation: Tensor, weights: Tensor, scale: Tensor, *back: Tensor) -> Tensor:
        context.save_for_backward(*back, rotation)
        return _product(rows, weights, scale, rotation)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return _product(gradient, *context.saved_tensors), None, None, None, None, None


class Projections(nn.Module):  # type: ignore[misc, unused-ignore]
    """Those that read the same input, as one product."""

    def __init__(self, weights: list[Tensor], rank: int, dtype: torch.dtype, eight_bits: bool) -> None:
        """With a `rank` of 0 they are not adapted."""
        super().__init__()
        self.rank = rank
        whole, self.sizes = torch.cat(weights), [len(each) for each in weights]
        self.rotation = _hadamard().to(dtype)
        self.frozen = [] if eight_bits else [whole.to(dtype)]
        for matrix in (whole, whole.T if rank else whole[:_BLOCK].T) if eight_bits else ():
            small, scale = _in_eight_bits(matrix, _hadamard().float())
            self.frozen += [small.T.contiguous(), scale.T.contiguous()]
        width = whole.shape[1]
        self.down = nn.Parameter((torch.rand(rank * len(weights), width) * 2 - 1) / width**0.5) if rank else None
        self.ups = nn.ParameterList(torch.zeros(size, rank) for size in self.sizes if rank)

    def forward(self, rows: Tensor) -> list[Tensor]:
        is_plain = len(self.frozen) == 1
        whole = rows @ self.frozen[0].T if is_plain else _EightBitProduct.apply(rows, self.rotation, *self.frozen)
        parts = list(whole.split(self.sizes, -1))
        if self.down is None:
            return parts
        lows = (rows @ self.down.to(rows.dtype).T * _SCALE).split(self.rank, -1)
        return [part + low @ up.to(rows.dtype).T for part, low, up in zip(parts, lows, self.ups, strict=True)]


class Layer(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, read: Callable[[str], Tensor], rank: int, dtype: torch.dtype, eight_bits: bool) -> None:
        super().__init__()
        self.dtype, self.norms = dtype, [read("attn_norm"), read("ffn_norm")]
        self.groups = nn.ModuleList(Projections(list(map(read, g)), rank, dtype, eight_bits) for g in _GROUPS)

    def forward(self, state: Tensor, turns: Tensor, mask: Tensor) -> Tensor:
        queries, keys, values = self.groups[0](_normed(state, self.norms[0]).to(self.dtype))
        state = state + self.groups[1](_attended(queries, keys, values, turns, mask))[0]
        gate, up = self.groups[2](_normed(state, self.norms[1]).to(self.dtype))
        return state + self.groups[3](functional.silu(gate) * up)[0]


@torch.compiler.disable  # type: ignore[untyped-decorator, unused-ignore]
def _attended(queries: Tensor, keys: Tensor, values: Tensor, turns: Tensor, mask: Tensor) -> Tensor:
    """On a CPU this is twice as fast as when it is compiled, or as scaled_dot_product_attention."""
    width = 2 * turns.shape[-1]

    def turned(rows: Tensor) -> Tensor:
        pairs = torch.view_as_complex(rows.float().contiguous().view(len(rows), -1, width // 2, 2))
        return torch.view_as_real(pairs * turns[:, None]).flatten(2).to(rows.dtype).transpose(0, 1)

    scores = torch.baddbmm(mask, turned(queries), turned(keys).mT, alpha=width**-0.5)
    return (scores.softmax(-1) @ values.unflatten(1, (-1, width)).transpose(0, 1)).transpose(0, 1).flatten(1)


class Network(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, path: Path, rank: int, dtype: torch.dtype, eight_bits: bool) -> None:
        super().__init__()
        self.rank = rank
        file = gguf.GGUFReader(path)
        stored = {tensor.name.removesuffix(".weight"): tensor for tensor in file.tensors}

        def read(name: str) -> Tensor:
            return torch.tensor(gguf.dequantize(stored[name].data, stored[name].tensor_type))

        def layer(number: int) -> Layer:
            own_rank = rank if number >= FIRST_ADAPTED_LAYER else 0
            return Layer(lambda name: read(f"blk.{number}.{name}"), own_rank, dtype, eight_bits)

        count, width, base = (
            file.fields[f"llama.{name}"].contents()
            for name in ("block_count", "rope.dimension_count", "rope.freq_base")
        )
        self.embedding, self.norm = read("token_embd").to(dtype), read("output_norm")
        self.frequencies = base ** (-torch.arange(0, width, 2) / width)
        self.layers = nn.ModuleList(map(layer, range(count)))

    def forward(self, tokens: Tensor, positions: Tensor, visible: Tensor, wanted: Tensor) -> Tensor:
        """The logits after each of the `wanted` tokens."""
        angles = positions[:, None] * self.frequencies
        state, turns = self.embedding[tokens].float(), torch.polar(torch.ones_like(angles), angles)
        mask = torch.where(visible, 0, -1e9).to(self.embedding.dtype)
        for layer in self.layers:
            state = layer(state, turns, mask)
        return (_normed(state[wanted], self.norm).to(self.embedding.dtype) @ self.embedding.T).float()

    @contextmanager
    def untrained(self) -> Iterator[None]:
        learned = {name: weights.clone() for name, weights in self.state_dict().items()}
        self.load_state_dict({name: torch.zeros_like(weights) for name, weights in learned.items()})
        with torch.no_grad():
            yield
        self.load_state_dict(learned)

    def write_adapter(self, path: Path) -> None:
        writer = gguf.GGUFWriter(path, "llama")
        writer.add_type(gguf.GGUFType.ADAPTER)
        writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
        writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, _SCALE * self.rank)
        for number, layer in list(enumerate(self.layers))[FIRST_ADAPTED_LAYER:]:
            for names, group in zip(_GROUPS, layer.groups, strict=True):
                for name, down, up in zip(names, group.down.split(self.rank), group.ups, strict=True):
                    for half, weights in (("a", down), ("b", up)):
                        values = weights.detach().cpu().numpy().astype(np.float16)
                        writer.add_tensor(f"blk.{number}.{name}.weight.lora_{half}", values)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def _normed(state: Tensor, weights: Tensor) -> Tensor:
    return state * torch.rsqrt(state.square().mean(-1, keepdim=True) + 1e-5) * weights
