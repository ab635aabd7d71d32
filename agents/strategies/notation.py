"""What the trained manager is shown, and what it answers. The adapter was trained on this very wording."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ltm.memory_store.records import Line

SYSTEM = "You keep the user's memory."
NONE, PLAN, YES, NO = "none", "plan", "yes", "no"
RELATIONS = ("same", "more", "less", "over", "both")
MOST_LINES = 12
TIDY_GRAMMAR = rf"""root ::= "{NONE}" | "{PLAN}" | part ("\n" part){{1,5}}
part ::= "+ " [^\n]+"""
_EARLIER_LINES, _EARLIER_CHARS = 2, 160
_OPERATION = re.compile(r"\+ *(?P<added>.+)|(?P<number>\d{1,2}) *(?:> *(?P<text>.+)|(?P<sign>[-=]))")


class Operation(NamedTuple):
    sign: str
    """`+` adds, `>` replaces, `-` removes, and `=` marks a fact as said again."""
    old: str | None = None
    new: str | None = None


def message(said: str, earlier: Sequence[Line] = ()) -> str:
    """It opens both questions about a message, so that the model reads it once."""
    lines = [f"Earlier, {line.speaker}: {_end_of(_one_line(line.text))}" for line in earlier[-_EARLIER_LINES:]]
    return "\n".join([*lines, f"Message: {_one_line(said)}"])


def what_changes(heard: str, facts: Sequence[str]) -> str:
    return "\n".join([heard, "Facts:", *(f"{number} {_one_line(fact)}" for number, fact in enumerate(facts, 1))])


def is_it_right(heard: str, old: str, new: str | None) -> str:
    """A replacement is shown as "swims on [Mondays > Fridays] with Bo", so that a detail which it drops stands out."""
    if new is None:
        return f"{heard}\nDrop: {_one_line(old)}"
    before, after, parts = old.split(), new.split(), []
    for tag, *edges in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        going, coming = before[edges[0] : edges[1]], after[edges[2] : edges[3]]
        parts += going if tag == "equal" else [f"[{' '.join([*going, '>', *coming])}]"]
    return f"{heard}\nChange: {' '.join(parts)}"


def how_related(older: str, newer: str) -> str:
    return f"Older: {_one_line(older)}\nNewer: {_one_line(newer)}"


def how_to_tidy(fact: str) -> str:
    return f"Tidy: {_one_line(fact)}"


def changes_grammar(count: int) -> str:
    """For an answer about that many facts."""
    numbers = " | ".join(f'"{number}"' for number in range(1, count + 1))
    change = f' | ({numbers}) ("> " text | "-" | "=")' if count else ""
    lines = rf'line ("\n" line){{0,{MOST_LINES - 1}}}'
    return f'root ::= "{NONE}" | {lines}\nline ::= "+ " text{change}\ntext ::= [^\\n]+'


def one_of(*words: str) -> str:
    return "root ::= " + " | ".join(f'"{each}"' for each in words)


def word(answer: str) -> str:
    return answer.strip(" \n`*.").lower()


def operations(answer: str, facts: Sequence[str]) -> list[Operation]:
    """Other lines, and those that point at no fact, are passed over."""
    found = []
    for match in filter(None, (_OPERATION.fullmatch(line.strip(" `\r")) for line in answer.split("\n"))):
        if match["added"]:
            found.append(Operation("+", None, match["added"]))
        elif 0 < int(match["number"]) <= len(facts):
            found.append(Operation(match["sign"] or ">", facts[int(match["number"]) - 1], match["text"]))
    return list(dict.fromkeys(found))


def _one_line(text: str) -> str:
    """A line break would let pasted text pose as a fact."""
    return " / ".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def _end_of(text: str) -> str:
    return text if len(text) <= _EARLIER_CHARS else f"…{text[-_EARLIER_CHARS:]}"
