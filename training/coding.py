"""Trains the model that judges where a sentence to a coding agent belongs, and prints how it does on some left out."""

from pathlib import Path

from ltm.coding.routing import WEIGHTS
from training.kinds import examples, train
from training.tools import english_space

EXAMPLES = Path(__file__).with_name("examples") / "coding"


def main() -> None:
    labels, texts = examples(EXAMPLES)
    train(labels, texts, english_space().embed(texts), WEIGHTS)


if __name__ == "__main__":
    main()
