"""How much fits in a prompt."""

import math
from collections.abc import Iterable
from itertools import accumulate
from typing import TypeVar

from ltm.memory_store.records import Fact

F = TypeVar("F", bound=Fact)
CUT = "\n[…]\n"
"""Stands for the middle of a text that was shortened."""


def estimate_tokens(text: str) -> int:
    """Errs on the high side, and needs no tokenizer. Digits, symbols and other scripts cost more than letters."""
    data = text.encode(errors="replace")
    dear = len(data.translate(None, b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ "))
    return math.ceil((len(data) - dear) / 3.8 + dear)


def shortened(text: str, tokens: int) -> str:
    """`text` without as much of its middle as it takes to fit."""
    short, kept = text, min(len(text), max(tokens, 10) * 4)
    while estimate_tokens(short) > tokens and kept > 20:
        kept = kept * 9 // 10
        short = f"{text[: kept // 2]}{CUT}{text[-kept // 2 :]}"
    return short


def within_budget(facts: Iterable[F], budget: int, overhead: int = 2) -> list[F]:
    """The first facts that fit. One that is too long is passed over, so that it hides none of the rest."""
    chosen = []
    for fact in facts:
        if budget <= overhead:
            break
        if (cost := estimate_tokens(fact.text) + overhead) <= budget:
            chosen.append(fact)
            budget -= cost
    return chosen


def all_fit(facts: Iterable[Fact], budget: int, overhead: int = 2) -> bool:
    return all(total <= budget for total in accumulate(estimate_tokens(fact.text) + overhead for fact in facts))
