"""Packs lessons into one tree of tokens, so that what their prompts share is computed once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

END = "<|im_end|>"
ANSWER = f"{END}\n<|im_start|>assistant\n"


class Sample(NamedTuple):
    tokens: list[int]
    targets: list[tuple[int, int, float]]
    """An index into `tokens`, the token that should follow it, and its weight."""


@dataclass
class Pack:
    lessons: int = 0
    nodes: dict[tuple[int, int], int] = field(default_factory=dict)
    """The place of each token, by its parent's place and its id."""
    targets: list[tuple[int, int, float]] = field(default_factory=list)
    """As in a sample, but by place."""

    def add(self, sample: Sample) -> None:
        places = [-1]
        for token in sample.tokens:
            places.append(self.nodes.setdefault((places[-1], token), len(self.nodes)))
        self.targets += [(places[index + 1], token, weight) for index, token, weight in sample.targets]


def packs(lessons: Iterable[list[Sample]], tokens: int) -> Iterator[Pack]:
    pack = Pack()
    for lesson in lessons:
        for sample in lesson:
            pack.add(sample)
        pack.lessons += 1
        if len(pack.nodes) >= tokens:
            yield pack
            pack = Pack()
    if pack.lessons:
        yield pack
