"""Trains the model that judges what a message needs from memory, and prints how it does on examples left out."""

from datetime import date
from pathlib import Path

import numpy as np
from scipy.sparse import hstack, lil_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import classification_report
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from ltm.memory_store.search import kinds
from ltm.memory_store.search.query import parse
from training.tools import english_space

EXAMPLES = Path(__file__).with_name("examples") / "kinds"


def main() -> None:
    lines = {line for path in EXAMPLES.glob("*.tsv") for line in path.read_text(encoding="utf-8").splitlines()}
    labels, said = zip(*(line.split("\t") for line in sorted(lines)), strict=True)
    texts = ["".join(parse(text, date(2027, 1, 1)).pieces[:1]) for text in said]
    words = lil_matrix((len(texts), kinds.ROWS))
    for number, rows in enumerate(map(kinds.features, texts)):
        words[number, rows] = len(rows) ** -0.5
    space = english_space()
    tables = {"words": words.tocsr(), "both": hstack([words, space.adjusted(space.embed(texts))]).tocsr()}
    model, weights = LogisticRegression(C=20, max_iter=1_000), {}
    for name, table in tables.items():
        left_out = cross_val_predict(model, table, labels, cv=StratifiedKFold(5, shuffle=True, random_state=0))
        print(name, classification_report(labels, left_out, digits=3), sep="\n")
        model.fit(table, labels)
        weights[name] = np.vstack([model.coef_.T, model.intercept_]).astype(np.float16)
    np.savez_compressed(kinds.WEIGHTS, allow_pickle=False, **weights)


if __name__ == "__main__":
    main()
