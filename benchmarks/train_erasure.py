"""Trains the adapter with which the entailment model tells whether a text reveals a fact.

It is a LoRA on every projection, learned from examples/erasure_*.txt, and needs the `train` extra. It is the mean of
two runs: alone, the first erases other private matters too, and the second misses hints.
"""

import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from erasure_cases import Case, read_cases

from ltm.memory_store.language.words import content, shared, topics
from ltm.models.download.hub import Hub
from ltm.models.embeddings.encoders import ENTAILMENT, ERASURE_ADAPTER, Encoders
from ltm.models.embeddings.runtime import open_tokenizer
from ltm.models.progress import Reporter
from ltm.models.tensors import TensorFile
from ltm.settings import load_settings

HERE = Path(__file__).parent
BATCH, RATE, RANK, SCALE = 16, 1e-3, 16, 2
_STRANGERS_A_CASE = 2
_OTHERS_A_CASE, _NEAREST_CASES, _SAME_FACT = 3, 40, 0.62
_MOST_TOKENS = 128
Pair = tuple[str, str, bool]
"""A text, a fact, and whether the one reveals the other."""


def pairs_within(cases: list[Case], encoders: Encoders, chance: random.Random) -> list[Pair]:
    """For telling a disclosure from a look-alike."""
    pairs = [(line.text, case.fact, line.reveals) for case in cases for line in case.standing_alone()]
    pairs += [(other, case.fact, False) for case in cases for other in case.others]
    harmless = [line.text for case in cases for line in case.standing_alone() if not line.reveals]
    return pairs + [(text, case.fact, False) for case in cases for text in chance.sample(harmless, _STRANGERS_A_CASE)]


def pairs_across(cases: list[Case], encoders: Encoders, chance: random.Random) -> list[Pair]:
    """Each fact also meets what reveals other facts, or the model would take any confidence for this one."""
    vectors = encoders.embed([case.fact.removeprefix("User") for case in cases])
    if vectors is None:
        raise SystemExit("Training needs the embedding model.")
    pairs = []
    for case, closeness in zip(cases, vectors @ vectors.T, strict=True):
        pairs += [(line.text, case.fact, line.reveals) for line in case.standing_alone()]
        pairs += [(other, case.fact, False) for other in case.others]
        words = topics(case.fact)
        others = [cases[n] for n in np.argsort(-closeness) if closeness[n] < _SAME_FACT]
        others = [other for other in others if not shared(words, content(other.fact))]
        for other in chance.sample(others[:_NEAREST_CASES], _OTHERS_A_CASE) + chance.sample(others, _OTHERS_A_CASE):
            text = chance.choice([line.text for line in other.standing_alone() if line.reveals])
            pairs += [] if shared(words, content(text)) else [(text, case.fact, False)]
    return pairs


def batches(pairs: list[Pair], chance: random.Random) -> list[list[Pair]]:
    """Of like length, since padding is most of the cost."""
    ordered = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]) + 30 * chance.random())
    found = [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]
    return chance.sample(found, len(found))


class Model:
    """ltm's entailment model in PyTorch, over batches, with a product of two thin matrices beside each projection."""

    def __init__(self, files: dict[str, Path]) -> None:
        self._config = json.loads(files["config.json"].read_text(encoding="utf-8"))
        self._tokenize = open_tokenizer(files["tokenizer.json"], _MOST_TOKENS)
        stored = TensorFile(files["model.safetensors"])
        self._weights = {name.removeprefix("deberta."): torch.tensor(stored.read(name)) for name in stored.shapes}
        self.adapter = {}
        for name, weight in self._weights.items():
            if weight.ndim == 2 and "embeddings" not in name:
                layer, (rows, columns) = name.removesuffix(".weight"), weight.shape
                self.adapter[f"{layer}.down"] = (torch.randn(RANK, columns) / (3 * columns) ** 0.5).requires_grad_()
                self.adapter[f"{layer}.up"] = torch.zeros(rows, RANK, requires_grad=True)

    def log_odds(self, batch: list[Pair]) -> Any:
        with torch.autocast("cpu", torch.bfloat16):
            return self._log_odds(batch)

    def _log_odds(self, batch: list[Pair]) -> Any:
        rows = [torch.tensor(self._tokenize(text, fact)) for text, fact, _ in batch]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        length, table = ids.shape[1], self._norm(self._weights["encoder.rel_embeddings.weight"], "encoder.LayerNorm")
        near = table[None, len(table) // 2 - length : len(table) // 2 + length]
        distance = torch.arange(length)[:, None] - torch.arange(length) + length
        padding = (ids == 0)[:, None, None]
        states = self._norm(self._weights["embeddings.word_embeddings.weight"][ids], "embeddings.LayerNorm")
        for index in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            query, key, value = (self._heads(states, layer, name) for name in ("query", "key", "value"))
            picked = distance.expand(*query.shape[:2], -1, -1)
            scores = query @ key.mT + (query @ self._heads(near, layer, "key").mT).gather(3, picked)
            scores = (scores + (self._heads(near, layer, "query") @ key.mT).gather(2, picked)).float()
            shares = (scores / (3 * query.shape[-1]) ** 0.5).masked_fill(padding, -1e4).softmax(-1)
            attended = self._dense((shares @ value).transpose(1, 2).flatten(2), f"{layer}.attention.output.dense")
            states = self._norm(states + attended, f"{layer}.attention.output.LayerNorm")
            widened = torch.nn.functional.gelu(self._dense(states, f"{layer}.intermediate.dense"))
            states = self._norm(states + self._dense(widened, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")
        scores = self._dense(torch.nn.functional.gelu(self._dense(states[:, 0], "pooler.dense")), "classifier").float()
        entails = self._config["label2id"]["entailment"]
        return scores[:, entails] - scores[:, [n for n in range(scores.shape[1]) if n != entails]].logsumexp(1)

    def _dense(self, states: Any, name: str) -> Any:
        own = torch.nn.functional.linear(states, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])
        return own + SCALE * (states @ self.adapter[f"{name}.down"].T) @ self.adapter[f"{name}.up"].T

    def _heads(self, states: Any, layer: str, name: str) -> Any:
        projected = self._dense(states, f"{layer}.attention.self.{name}_proj")
        return projected.unflatten(2, (self._config["num_attention_heads"], -1)).transpose(1, 2)

    def _norm(self, states: Any, name: str) -> Any:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return torch.nn.functional.layer_norm(states, weight.shape, weight, bias, self._config["layer_norm_eps"])


def trained(pairs_of: Callable[[list[Case], Encoders, random.Random], list[Pair]], pass_count: int) -> dict[str, Any]:
    chance = random.Random(0)
    torch.manual_seed(0)
    hub = Hub(load_settings({}).cache, Reporter(print))
    encoders = Encoders(hub)
    examples = [case for path in sorted(HERE.glob("examples/erasure_*.txt")) for case in read_cases(path)]
    tuning = pairs_of(read_cases(HERE / "cases/erasure_tuning.txt"), encoders, chance)
    passes = [batches(pairs_of(examples, encoders, chance), chance) for _ in range(pass_count)]
    model = Model(hub.fetch(ENTAILMENT.repo, ENTAILMENT.files, ENTAILMENT.purpose))
    adapter, log_odds, steps = model.adapter, model.log_odds, sum(map(len, passes))
    optimiser = torch.optim.AdamW(adapter.values(), RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(20 * step / steps, 1 - step / steps))
    print(f"{len(examples)} cases, {steps} steps", flush=True)
    for number, its_batches in enumerate(passes, 1):
        started = time.monotonic()
        for batch in its_batches:
            wanted = torch.tensor([0.98 if reveals else 0.02 for *_, reveals in batch])
            torch.nn.functional.binary_cross_entropy_with_logits(log_odds(batch), wanted).backward()
            torch.nn.utils.clip_grad_norm_(adapter.values(), 1)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        with torch.no_grad():
            judged = [
                (pair[2], bool(odds > 0))
                for batch in batches(tuning, chance)
                for pair, odds in zip(batch, log_odds(batch), strict=True)
            ]
        found, spared = (np.mean([told == kind for truth, told in judged if truth == kind]) for kind in (True, False))
        print(f"pass {number}: {found:.1%} found, {spared:.1%} spared, {time.monotonic() - started:.0f} s", flush=True)
    return {name: each.detach().numpy() * (SCALE if name.endswith("up") else 1) for name, each in adapter.items()}


def main() -> None:
    runs, mean = [trained(pairs_within, 2), trained(pairs_across, 4)], {}
    for name in runs[0]:
        parts = [run[name].astype(np.float16) for run in runs]
        mean[name] = np.hstack(parts) / len(runs) if name.endswith("up") else np.vstack(parts)
    np.savez_compressed(ERASURE_ADAPTER, allow_pickle=False, **mean)


if __name__ == "__main__":
    main()
