"""Cuts memory into parts that a model can read, with facts on the same matter in the same part."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ltm.memory_store.language.budget import estimate_tokens
from ltm.memory_store.language.words import topics
from ltm.memory_store.records import Fact
from ltm.memory_store.search.embedder import TextEncoder, without_subject

_CLOSE = 0.35
_NEIGHBOURS = 3
_ROWS_AT_ONCE = 256


def related_pairs(facts: Sequence[Fact], encoder: TextEncoder) -> list[tuple[int, int]]:
    """Positions of facts that may repeat or contradict each other, the closest first."""
    closeness: dict[tuple[int, int], float] = {}
    alike: defaultdict[object, list[int]] = defaultdict(list)
    for position, fact in enumerate(facts):
        same_words = alike[topics(fact.text)]
        closeness |= {(other, position): 1 for other in same_words[-_NEIGHBOURS:]}
        same_words.append(position)
        # Two towns are far apart to the embedding model, so facts that differ in a closing name alone are paired too.
        opening, _, last = fact.text.rpartition(" ")
        if last.istitle():
            closeness |= {(other, position): 1 for other in alike[opening][-_NEIGHBOURS:]}
            alike[opening].append(position)
    vectors = encoder.embed([without_subject(fact.text) for fact in facts]) if len(facts) > 1 else None
    for start in range(0, 0 if vectors is None else len(facts), _ROWS_AT_ONCE):
        assert vectors is not None
        products = vectors[start : start + _ROWS_AT_ONCE] @ vectors.T
        count = min(_NEIGHBOURS + 1, len(facts))
        for row, nearest in enumerate(np.argpartition(products, -count)[:, -count:].tolist()):
            for other in nearest:
                if other != start + row and products[row, other] >= _CLOSE:
                    closeness.setdefault((min(start + row, other), max(start + row, other)), products[row, other])
    return sorted(closeness, key=lambda pair: -closeness[pair])


def batches(facts: Sequence[Fact], encoder: TextEncoder, size: int, budget: int) -> Iterator[list[Fact]]:
    def fits(positions: list[int]) -> bool:
        return len(positions) <= size and sum(estimate_tokens(facts[n].text) + 2 for n in positions) <= budget

    groups = {position: [position] for position in range(len(facts))}
    for first, second in related_pairs(facts, encoder):
        if groups[first] is not groups[second] and fits(joined := groups[first] + groups[second]):
            groups |= dict.fromkeys(joined, joined)
    part: list[int] = []
    for group in {id(group): group for group in groups.values() if fits(group)}.values():
        if not fits(part + group):
            yield [facts[position] for position in sorted(part)]
            part = []
        part += group
    if part:
        yield [facts[position] for position in sorted(part)]
