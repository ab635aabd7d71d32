"""Trains the classifiers of the `steps` strategy on the examples beside it, and prints cross-validated accuracy.

Run it after changing the examples or the features. It needs the `train` extra.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score

from ltm.agents.steps import kinds, linear, pairs
from ltm.memory_store.language.claims import claims
from ltm.memory_store.meaning import Vectors
from ltm.models.encoders import Encoders
from ltm.models.hub import Hub
from ltm.models.progress import Reporter
from ltm.settings import load_settings

EXAMPLES = Path(__file__).parent / "examples"


def read(name: str) -> list[list[str]]:
    lines = (EXAMPLES / name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def train(
    name: str, rows: Sequence[Vectors | None], labels: list[int], groups: list[str], raw_columns: int = 0
) -> Vectors:
    """The last `raw_columns` are an encoder's hidden states, which are scaled to weigh as much as a unit vector."""
    features = np.stack([row for row in rows if row is not None])
    mean, scale = np.zeros(features.shape[1]), np.ones(features.shape[1])
    if raw_columns:
        mean[-raw_columns:] = features[:, -raw_columns:].mean(0)
        scale[-raw_columns:] = (features[:, -raw_columns:].std(0) + 1e-3) * raw_columns**0.5
    scaled = ((features - mean) / scale).astype(np.float32)
    model = LogisticRegression(C=10, max_iter=500)
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    accuracy = cross_val_score(model, scaled, labels, groups=groups, cv=folds).mean()
    print(f"{name}: {len(labels)} examples, {accuracy:.1%} right in five-fold cross-validation")
    model.fit(scaled, labels)
    weights = model.coef_.T / scale[:, None]
    whole = np.vstack([weights, model.intercept_ - mean @ weights]).astype(np.float32)
    # Of two classes, only the second gets weights.
    return np.hstack([np.zeros_like(whole), whole]) if whole.shape[1] == 1 else whole


def main() -> None:
    meaning = Encoders(Hub(load_settings({}).cache, Reporter(print)))
    inference = meaning.infer("A text.", "Another.")
    if inference is None:
        raise SystemExit("Training needs the entailment model.")
    width = len(inference.features)

    examples = read("sentence_kinds.tsv")
    labels, texts = [kinds.Kind._fields.index(kind) for kind, _ in examples], [text for _, text in examples]
    labelled = read("fact_pairs.tsv")
    verdicts = [pairs.VERDICTS.index(verdict) for verdict, _, _ in labelled]
    pair_rows = [pairs.pair_features(claims(old)[0], claims(new)[0], meaning) for _, old, new in labelled]
    note_kinds, notes = map(list, zip(*read("note_kinds.tsv"), strict=True))
    passing = [int(kind == "passing") for kind in note_kinds]
    jobs: dict[str, tuple[list[Vectors | None], list[int], list[str], int]] = {
        "sentence": ([kinds.english_features(text, meaning) for text in texts], labels, texts, width),
        "sentence by words": ([kinds.word_features(text) for text in texts], labels, texts, 0),
        "sentence in any language": ([kinds.multilingual_features(text, meaning) for text in texts], labels, texts, 0),
        "note": ([kinds.english_features(note, meaning) for note in notes], passing, notes, width),
        "pair": (pair_rows, verdicts, [old for _, old, _ in labelled], 2 * width),
    }
    weights = {name: train(name, *job) for name, job in jobs.items()}
    np.savez_compressed(linear.WEIGHTS, allow_pickle=False, **weights)


if __name__ == "__main__":
    main()
