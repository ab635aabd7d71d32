"""Embeds the example pairs by which search knows the requests that a fact bears on."""

from pathlib import Path

import numpy as np

from ltm.memory_store.search import situations
from ltm.memory_store.search.embedder import in_8_bits, without_subject
from training.tools import english_space

EXAMPLES = Path(__file__).with_name("examples") / "situations"


def main() -> None:
    lines = [line for path in sorted(EXAMPLES.glob("*.tsv")) for line in path.read_text(encoding="utf-8").splitlines()]
    _, stated, asked = zip(*(line.split("\t") for line in lines), strict=True)
    space = english_space()
    facts, fact_scales = in_8_bits(space.adjusted(space.embed(list(map(without_subject, stated)))))
    requests, request_scales = in_8_bits(space.embed(asked))
    np.savez(
        situations.EXAMPLES, facts=facts, fact_scales=fact_scales, requests=requests, request_scales=request_scales
    )


if __name__ == "__main__":
    main()
