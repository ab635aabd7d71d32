"""Reads the model-labelled erasure cases. docs/benchmarks.md has their format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ltm.memory_store.records import ASSISTANT, USER


class Line(NamedTuple):
    mark: str
    speaker: str
    text: str

    @property
    def reveals(self) -> bool:
        return self.mark in "S+"


@dataclass
class Case:
    fact: str = ""
    earlier: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    conversations: list[list[Line]] = field(default_factory=list)

    def standing_alone(self) -> list[Line]:
        """Without the replies to what reveals the fact: those go by their place, whatever they say."""
        return [
            line
            for lines in self.conversations
            for line, before in zip(lines, [None, *lines], strict=False)
            if not (line.speaker == ASSISTANT and before and before.reveals)
        ]


def read_cases(path: Path) -> list[Case]:
    cases = []
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        cases.append(case := Case())
        for mark, _, text in (line.replace("⏎", "\n").partition(" ") for line in block.strip().split("\n")):
            if mark == "ERASE":
                case.fact = text
            elif mark in ("WAS", "FACT"):
                (case.earlier if mark == "WAS" else case.others).append(text)
            elif mark == "---":
                case.conversations.append([])
            else:
                case.conversations[-1].append(Line(mark, {"u": USER, "a": ASSISTANT}[text[0]], text[2:].strip()))
    return cases
