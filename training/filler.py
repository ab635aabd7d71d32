"""Trains the model that tells filler from facts in an imported note, and prints how it does on examples left out."""

from pathlib import Path

from ltm.memory_store.transfer.notes.filler import WEIGHTS, with_marks_as_words
from training.kinds import examples, train

EXAMPLES = Path(__file__).with_name("examples") / "filler"


def main() -> None:
    labels, texts = examples(EXAMPLES)
    train(labels, list(map(with_marks_as_words, texts)), None, WEIGHTS)


if __name__ == "__main__":
    main()
