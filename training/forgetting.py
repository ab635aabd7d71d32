"""Trains the model that tells a request to forget from a figure of speech, and prints how it does on those left out."""

from pathlib import Path

import numpy as np

from ltm.memory_store.language.cues import each_forget
from ltm.memory_store.search.forgetting import WEIGHTS, as_read
from training.kinds import examples, train

EXAMPLES = Path(__file__).with_name("examples") / "forgetting"


def main() -> None:
    labels, texts = examples(EXAMPLES)
    if unread := [text for text in texts if not each_forget(text)]:
        raise SystemExit(f"The model is never asked about these examples: {unread}")
    chances = train(labels, [as_read(each_forget(text)[0]) for text in texts], None, WEIGHTS)["words"][:, 1]
    is_a_request = np.array(labels) == "request"
    print("threshold  requests kept  others taken for one")
    for least in np.arange(0.1, 0.32, 0.02):
        taken = chances >= least
        print(f"{least:9.2f}{taken[is_a_request].mean():15.1%}{taken[~is_a_request].mean():22.1%}")


if __name__ == "__main__":
    main()
