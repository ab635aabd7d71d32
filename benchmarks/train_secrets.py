"""Trains the tagger that finds secrets by their context, on examples/secrets_*.txt. It needs the `train` extra.

benchmarks/masking.py measures the result.
"""

import json
import random
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix
from secret_cases import Case, read_cases
from sklearn.linear_model import LogisticRegression

from ltm.memory_store.language.secrets import MASK
from ltm.memory_store.language.secrets.features import Reading, hashed, of_word, pieces_of
from ltm.memory_store.language.secrets.network import LAYERS, WEIGHTS
from ltm.memory_store.language.secrets.tokenizer import tokens_of
from ltm.models.download.hub import Hub
from ltm.models.progress import Reporter
from ltm.models.tensors import TensorFile
from ltm.settings import load_settings

EXAMPLES = Path(__file__).parent / "examples"
PIECES_FROM = "sentence-transformers/all-MiniLM-L6-v2"
PASSES, BATCH, RATE = 16, 32, 3e-3
PIECE_WIDTH, WIDTH, FEATURE_ROWS, LINEAR_ROWS = 48, 96, 2**13, 2**19
_PIECE_UNIT = 1 / 40
"""Their vectors are kept in 8 bits."""


class Row(NamedTuple):
    pieces: list[int]
    features: list[int]
    is_secret: bool


def labels(case: Case, reading: Reading) -> list[bool]:
    return [t.word.form != "mark" and any(a < t.end and t.start < b for a, b in case.secrets) for t in reading.tokens]


def variation(cases: list[Case], chance: random.Random) -> Callable[[Case], Case]:
    """Another value of its kind, another message beside it, lower case, or masked already, as real texts are."""

    def kind_of(value: str) -> str:
        words = [token.word for token in tokens_of(value)]
        is_plain = len(words) <= 5 and all(word.form == "word" for word in words)
        return "plain" if is_plain else "made up" if [word.family for word in words] == ["made up"] else ""

    values, harmless = defaultdict(list), [case.text for case in cases if not case.secrets]
    for value in (case.text[start:end] for case in cases for start, end in case.secrets):
        values[kind_of(value)].append(value)

    def varied(case: Case) -> Case:
        swaps, is_masked, gap = chance.random() < 0.4, chance.random() < 0.04, chance.choice([" ", ". ", "\n"])
        text, spans, done = (chance.choice(harmless) + gap) * (chance.random() < 0.15), [], 0
        for start, end in case.secrets:
            value, text = case.text[start:end], text + case.text[done:start]
            if swaps and (kind := kind_of(value)):
                value = chance.choice(values[chance.choice([kind, kind, "made up"])])
                value = value.capitalize() if value.isalpha() and chance.random() < 0.3 else value
            spans += [] if is_masked else [(len(text), len(text) + len(value))]
            text, done = text + (MASK if is_masked else value), end
        text += case.text[done:] + (gap + chance.choice(harmless)) * (chance.random() < 0.15)
        text = text.removesuffix(".") if chance.random() < 0.3 else text
        return Case(text.lower() if chance.random() < 0.08 and text.isascii() else text, spans)

    return varied


def piece_vectors() -> tuple[dict[str, int], Any]:
    """The embedding model's own, cut down to their main directions."""
    files = Hub(load_settings({}).cache, Reporter(print)).fetch(
        PIECES_FROM, ("tokenizer.json", "model.safetensors"), "a model"
    )
    ids = json.loads(files["tokenizer.json"].read_text(encoding="utf-8"))["model"]["vocab"]
    kept = ["[UNK]", *(piece for piece in ids if not piece.startswith("[") and not piece.lstrip("#").isdigit())]
    vectors = TensorFile(files["model.safetensors"]).read("embeddings.word_embeddings.weight")[[ids[p] for p in kept]]
    centred = vectors - vectors.mean(0)
    reduced = centred @ np.linalg.svd(centred, full_matrices=False)[2][:PIECE_WIDTH].T
    return {piece: n for n, piece in enumerate(kept)}, np.rint(reduced / reduced.std() * 20).clip(-127, 127)


def recurrent(cases: list[Case], varied: Callable[[Case], Case], chance: random.Random) -> dict[str, Any]:
    vocabulary, whole_numbers = piece_vectors()
    vectors, pieces = torch.tensor(whole_numbers * _PIECE_UNIT), cache(lambda word: pieces_of(word, vocabulary))
    model = torch.nn.ModuleDict(
        {
            "project": torch.nn.Linear(PIECE_WIDTH, WIDTH, bias=False),
            "features": torch.nn.Embedding(FEATURE_ROWS, WIDTH),
            "gru": torch.nn.GRU(WIDTH, WIDTH, LAYERS, batch_first=True, bidirectional=True, dropout=0.25),
            "out": torch.nn.Linear(2 * WIDTH, 1),
        }
    )
    torch.nn.init.normal_(model.features.weight, 0, 0.05)

    def rows_of(case: Case) -> list[Row]:
        reading = Reading(case.text)
        return [
            Row(pieces(word), hashed([*reading.of_place(place), *of_word(word)], FEATURE_ROWS), is_secret)
            for place, (word, is_secret) in enumerate(zip(reading.words, labels(case, reading), strict=True))
        ]

    def loss_of(batch: list[list[Row]]) -> Any:
        rows, drop = [row for each in batch for row in each], torch.nn.functional.dropout
        offsets = torch.tensor([0, *accumulate(len(row.pieces) for row in rows[:-1])])
        encoder = torch.nn.functional.embedding_bag(
            torch.tensor([p for row in rows for p in row.pieces]), vectors, offsets
        )
        features = model.features(torch.tensor([row.features for row in rows]))
        # Often without the word itself, since most passwords are new to it.
        given = model.project(encoder) + features[:, :-1].sum(1) + features[:, -1] * (torch.rand(len(rows), 1) > 0.4)
        packed = torch.nn.utils.rnn.pack_sequence(drop(given, 0.2).split([len(each) for each in batch]), False)
        states = torch.cat(torch.nn.utils.rnn.unpack_sequence(model.gru(packed)[0]))
        wanted = torch.tensor([float(row.is_secret) for row in rows])
        return torch.nn.functional.binary_cross_entropy_with_logits(model.out(drop(states, 0.2))[:, 0], wanted)

    optimiser, steps = torch.optim.AdamW(model.parameters(), RATE, fused=True), PASSES * (len(cases) // BATCH + 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(20 * step / steps, 1 - step / steps))
    for number in range(1, PASSES + 1):
        ordered = sorted((rows_of(varied(case)) for case in cases), key=lambda rows: len(rows) + 3 * chance.random())
        for start in chance.sample(starts := range(0, len(ordered), BATCH), len(starts)):
            loss_of(ordered[start : start + BATCH]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        print(f"pass {number} of {PASSES}", flush=True)
    model.project.weight.data *= _PIECE_UNIT
    learned = {name: each.numpy().astype(np.float16) for name, each in model.state_dict().items()}
    listed = np.frombuffer("\n".join(vocabulary).encode(), np.uint8)
    return learned | {"pieces": whole_numbers.astype(np.int8), "vocabulary": listed}


def linear(cases: list[Case]) -> dict[str, Any]:
    rows, wanted = [], []
    for case in cases:
        reading = Reading(case.text)
        for place, is_secret in enumerate(labels(case, reading)):
            if reading.may_be_secret(place):
                rows.append(np.sort(np.array(hashed(reading.of_context(place), LINEAR_ROWS), np.int32)))
                wanted.append(is_secret)
    columns, starts = np.concatenate(rows), [0, *accumulate(map(len, rows))]
    features = csr_matrix((np.ones(len(columns), np.float32), columns, starts), (len(rows), LINEAR_ROWS))
    model = LogisticRegression(C=0.3, solver="liblinear", dual=True, max_iter=300, random_state=0).fit(features, wanted)
    return {"linear": model.coef_[0].round(2).astype(np.float16), "linear_bias": np.float32(model.intercept_[0])}


def main() -> None:
    chance = random.Random(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cases = [case for path in sorted(EXAMPLES.glob("secrets_*.txt")) for case in read_cases(path, chance)]
    varied = variation(cases, chance)
    print(f"{len(cases):,} messages", flush=True)
    weights = recurrent(cases, varied, chance) | linear([*cases, *map(varied, cases)])
    np.savez_compressed(WEIGHTS, allow_pickle=False, **weights)


if __name__ == "__main__":
    main()
