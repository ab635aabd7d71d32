"""Runs the tagger's two models with NumPy: a bidirectional GRU, and a linear model that errs in other places."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ltm.memory_store.language.secrets.features import Reading, hashed, of_word, pieces_of
from ltm.memory_store.language.secrets.tokenizer import Word

WEIGHTS = Path(__file__).with_name("tagger.npz")
"""Made by benchmarks/train_secrets.py."""
LAYERS = 2
_WINDOW, _MARGIN, _WINDOWS_AT_ONCE = 96, 16, 64
_PLAINLY_NOT = -7


def log_odds(reading: Reading, places: Sequence[int]) -> dict[int, float]:
    """That the word at each place is a secret. A long text is read in windows, so time is linear."""
    weights, count = _weights(), len(reading.words)
    length, step = min(count, _WINDOW), _WINDOW - 2 * _MARGIN
    start_of = {place: min(max(place // step * step - _MARGIN, 0), count - length) for place in places}
    starts, by_window = sorted(set(start_of.values())), dict[int, list[float]]()
    for first in range(0, len(starts), _WINDOWS_AT_ONCE):
        batch = starts[first : first + _WINDOWS_AT_ONCE]
        states = np.stack([_inputs(reading, range(start, start + length)) for start in batch], 1)
        for layer in range(LAYERS):
            states = np.concatenate([_gru(states, f"l{layer}"), _gru(states[::-1], f"l{layer}_reverse")[::-1]], 2)
        by_window |= dict(zip(batch, (states @ weights["out.weight"][0] + weights["out.bias"]).T.tolist(), strict=True))
    found, linear = {place: by_window[start][place - start] for place, start in start_of.items()}, weights["linear"]
    for place in (place for place, odds in found.items() if odds > _PLAINLY_NOT):
        other = linear[hashed(reading.of_context(place), len(linear))].sum() + weights["linear_bias"]
        found[place] = (found[place] + float(other)) / 2
    return found


def _inputs(reading: Reading, places: range) -> Any:
    table = _weights()["features.weight"]
    of_places = table[np.array([hashed(reading.of_place(place), len(table)) for place in places])].sum(1)
    return np.stack([_vector(reading.words[place]) for place in places]) + of_places


@lru_cache(maxsize=10_000)
def _vector(word: Word) -> Any:
    weights = _weights()
    table, meaning = weights["features.weight"], weights["pieces"][pieces_of(word, _vocabulary())].mean(0, np.float32)
    return weights["project.weight"] @ meaning + table[hashed(of_word(word), len(table))].sum(0)


def _gru(inputs: Any, name: str) -> Any:
    """As PyTorch defines it. `inputs` is by place, then by window."""
    w_in, b_in, w_own, b_own = (
        _weights()[f"gru.{part}_{name}"] for part in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
    )
    width = w_own.shape[1]
    state, states = np.zeros((inputs.shape[1], width), np.float32), []
    for given in inputs @ w_in.T + b_in:
        own = state @ w_own.T + b_own
        gates = 0.5 + 0.5 * np.tanh(0.5 * (given[:, : 2 * width] + own[:, : 2 * width]))
        new = np.tanh(given[:, 2 * width :] + gates[:, :width] * own[:, 2 * width :])
        states.append(state := new + gates[:, width:] * (state - new))
    return np.stack(states)


@cache
def _weights() -> dict[str, Any]:
    with np.load(WEIGHTS) as stored:
        return {name: each.astype(np.float32) if each.dtype == np.float16 else each for name, each in stored.items()}


@cache
def _vocabulary() -> dict[str, int]:
    return {piece: number for number, piece in enumerate(_weights()["vocabulary"].tobytes().decode().split("\n"))}
