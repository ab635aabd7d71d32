"""Packs lessons into one tree of tokens, so that what their questions share is computed once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from ltm.agents.strategies import notation
from training.lessons import Lesson, Question

Encode = Callable[[str], list[int]]
PACK_TOKENS = 352
_OPENING = f"<|im_start|>system\n{notation.SYSTEM}<|im_end|>\n<|im_start|>user\n"
_END = "<|im_end|>"
# A wrong sign or number costs a fact, and another wording does not.
_DECISION, _WORDING, _ASIDE = 1.0, 0.35, 0.3


@dataclass
class Pack:
    lessons: int = 0
    nodes: dict[tuple[int, int], int] = field(default_factory=dict)
    """The place of each token, by its parent's place and its id."""
    targets: list[tuple[int, int, float]] = field(default_factory=list)
    """A place, the token that should follow it, and its weight."""

    def add(self, question: Question, encode: Encode) -> None:
        line_break = encode("\n")[0]
        asked, places = encode(f"{_OPENING}{question.asked}"), [-1]
        prompt = asked + encode(f"{_END}\n<|im_start|>assistant\n")
        answer = encode(question.answer) + (encode(_END) if question.answer not in _SINGLE else [])
        for token in prompt + answer[:-1]:
            places.append(self.nodes.setdefault((places[-1], token), len(self.nodes)))
        for n, token in enumerate(answer):
            decides = n < 2 or n == len(answer) - 1 or line_break in answer[n - 2 : n + 1]
            self.targets.append((places[len(prompt) + n], token, _DECISION if decides else _WORDING))
        ends = [n for n, token in enumerate(asked) if token == line_break] + [len(asked)]
        for sign, end in zip(reversed(question.signs), reversed(ends), strict=False):
            self.targets.append((places[end + 1], encode(sign)[0], _ASIDE))


_SINGLE = (notation.NONE, notation.PLAN, notation.YES, notation.NO, *notation.RELATIONS)  # the grammar ends them


def packs(lessons: Iterable[Lesson], encode: Encode) -> Iterator[Pack]:
    pack = Pack()
    for lesson in lessons:
        for question in lesson:
            pack.add(question, encode)
        pack.lessons += 1
        if len(pack.nodes) >= PACK_TOKENS:
            yield pack
            pack = Pack()
    if pack.lessons:
        yield pack
