"""Runs the tagger's two models with NumPy: a bidirectional GRU, and a linear model that errs in other places."""

from collections import defaultdict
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


def log_odds(asked: Sequence[tuple[Reading, Sequence[int]]]) -> list[dict[int, float]]:
    """For each text, that the word at each place is a secret.

    A long text is read in windows, so time is linear. Many windows at once take a fifth of the time each.
    """
    weights, starts_of = _weights(), [{place: _start(reading, place) for place in places} for reading, places in asked]
    by_length, by_window = defaultdict[int, list[tuple[int, int]]](list), dict[tuple[int, int], list[float]]()
    for number, (reading, _) in enumerate(asked):
        by_length[min(len(reading.words), _WINDOW)] += [(number, start) for start in set(starts_of[number].values())]
    for length, windows in by_length.items():
        for batch in (windows[first : first + _WINDOWS_AT_ONCE] for first in range(0, len(windows), _WINDOWS_AT_ONCE)):
            states = np.stack([_inputs(asked[number][0], range(start, start + length)) for number, start in batch], 1)
            for layer in range(LAYERS):
                states = np.concatenate([_gru(states, f"l{layer}"), _gru(states[::-1], f"l{layer}_reverse")[::-1]], 2)
            by_window |= zip(batch, (states @ weights["out.weight"][0] + weights["out.bias"]).T.tolist(), strict=True)
    return [
        {
            place: _with_linear(reading, place, by_window[number, start][place - start])
            for place, start in starts.items()
        }
        for number, ((reading, _), starts) in enumerate(zip(asked, starts_of, strict=True))
    ]


def _start(reading: Reading, place: int) -> int:
    step = _WINDOW - 2 * _MARGIN
    return max(min(place // step * step - _MARGIN, len(reading.words) - _WINDOW), 0)


def _with_linear(reading: Reading, place: int, odds: float) -> float:
    if odds <= _PLAINLY_NOT:
        return odds
    linear = _weights()["linear"]
    return (odds + float(linear[hashed(reading.of_context(place), len(linear))].sum() + _weights()["linear_bias"])) / 2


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
