"""Trains the model that judges what a message needs from memory, and prints how it does on examples left out."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
from scipy.sparse import hstack, lil_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import classification_report
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from ltm.memory_store.search import kinds
from ltm.memory_store.search.embedder import Vectors
from ltm.memory_store.search.query import parse
from training.tools import english_space

EXAMPLES = Path(__file__).with_name("examples") / "kinds"


def main() -> None:
    labels, said = examples(EXAMPLES)
    texts, space = ["".join(parse(text, date(2027, 1, 1)).pieces[:1]) for text in said], english_space()
    train(labels, texts, space.adjusted(space.embed(texts)), kinds.WEIGHTS)


def examples(folder: Path) -> tuple[Sequence[str], Sequence[str]]:
    lines = {line for path in folder.glob("*.tsv") for line in path.read_text(encoding="utf-8").splitlines()}
    labels, said = zip(*(line.split("\t") for line in sorted(lines)), strict=True)
    return labels, said


def train(labels: Sequence[str], texts: Sequence[str], vectors: Vectors | None, target: Path) -> dict[str, Vectors]:
    """Returns, for each model, the chances that it gave each example when that was left out."""
    words = lil_matrix((len(texts), kinds.ROWS))
    for number, rows in enumerate(map(kinds.features, texts)):
        words[number, rows] = len(rows) ** -0.5
    tables = {"words": words.tocsr()} | ({} if vectors is None else {"both": hstack([words, vectors]).tocsr()})
    model, weights, left_out = LogisticRegression(C=20, max_iter=1_000), {}, {}
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for name, table in tables.items():
        left_out[name] = cross_val_predict(model, table, labels, cv=folds, method="predict_proba")
        print(name, classification_report(labels, np.unique(labels)[left_out[name].argmax(1)], digits=3), sep="\n")
        model.fit(table, labels)
        columns = np.vstack([model.coef_.T, model.intercept_]).astype(np.float16)
        weights[name] = np.pad(columns, ((0, 0), (len(model.classes_) - columns.shape[1], 0)))  # two labels share one
    np.savez_compressed(target, allow_pickle=False, **weights)
    return left_out


if __name__ == "__main__":
    main()
