"""Reads the model-labelled messages with and without secrets. docs/benchmarks.md has their format."""

import random
import re
import string
from pathlib import Path
from typing import NamedTuple

_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
    "h": string.digits + "abcdef",
    "u": string.ascii_uppercase + string.digits,
}


class Case(NamedTuple):
    text: str
    secrets: list[tuple[int, int]]


def read_cases(path: Path, chance: random.Random) -> list[Case]:
    """Random strings are filled in here, so that no file holds what looks like a live key."""
    cases = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.strip() and not line.startswith("# "):
            filled = re.sub(r"‹(\w)(\d+)›", lambda m: "".join(chance.choices(_ALPHABETS[m[1]], k=int(m[2]))), line)
            pieces, text, secrets = re.split("[⟦⟧]", filled.replace("⏎", "\n")), "", []
            for number, piece in enumerate(pieces):
                secrets += [(len(text), len(text) + len(piece))] if number % 2 else []
                text += piece
            cases.append(Case(text, secrets))
    return cases
