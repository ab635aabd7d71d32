"""Judges whether a line of a note says nothing: an assistant's chatter, a template's own words, or an unfilled slot.

A linear model, made by `python -m training.filler`. It goes by words alone, so that a file reads the same everywhere.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from ltm.memory_store.transfer.notes.entries import Entry

WEIGHTS = Path(__file__).with_name("filler.npz")
# Set on the training examples, each left out in turn. To keep some filler is better than to drop a fact.
_AT_AN_END, _IF_SET_OFF, _OF_A_PARAGRAPH, _OF_AN_ITEM = 0.65, 0.7, 0.93, 0.98
_VALUE = re.compile(r"(?:[^:：]{1,60}(?:::? |::?$|：))*(.*)", re.DOTALL)
_SET_OFF = re.compile(r"[_*]*(?:[(（].*[)）]|\[.*\]|<.*>|【.*】)[_*.]*|_.*_|\*.*\*", re.DOTALL)
_VARIABLE = re.compile(r"`[^`]*`|(\{\{[^{} ][^{}]*\}\}|\{\{[^{}]*\}\}$)")
_DATED = re.compile(r"\[?\d{4}-\d\d")
_SHORT_VALUE_WORDS = 3


def is_empty(text: str) -> bool:
    """Nothing is after its label but a dash or a question mark, or a template's variable is still in it."""
    return not _value(text).strip(" \t-–—_?？.…:：") or any(_VARIABLE.findall(text))


def filler_among(entries: Sequence[Entry]) -> set[int]:
    """The lines of those that are filler. Less proof is asked at the ends of a note, and of a value in brackets."""
    from ltm.memory_store.search.kinds import predicted  # it needs NumPy

    said = [entry for entry in entries if entry.kind not in ("heading", "end")]
    judged = (entry for entry in said if entry.kind in ("paragraph", "item") and not _DATED.match(entry.typed))
    typed = {entry.line: entry.typed.replace("**", "").strip() for entry in judged}
    chances = {line: predicted(WEIGHTS, with_marks_as_words(text), None)[1] for line, text in typed.items()}

    def is_at_an_end(entry: Entry) -> bool:
        return entry.kind == "paragraph" and chances.get(entry.line, 0) >= _AT_AN_END

    found = {entry.line for side in (said, said[::-1]) for entry in takewhile(is_at_an_end, side)}
    # Without a parent that was no filler after all, its items would be misread.
    for entry in (entry for entry in said if entry.line in typed and not (entry.leads and entry.kind == "paragraph")):
        is_set_off = _SET_OFF.fullmatch(_value(typed[entry.line]))
        least = _IF_SET_OFF if is_set_off else _OF_A_PARAGRAPH if entry.kind == "paragraph" else _OF_AN_ITEM
        found |= {entry.line} if chances[entry.line] >= least else set()
    return found


def with_marks_as_words(typed: str) -> str:
    """The model reads only words, but "Name: (yours)" differs from "Name: Tove (she)" by its marks."""
    value = _value(typed)
    marks = ["xsetoff" * bool(_SET_OFF.fullmatch(value)), "xshort" * (len(value.split()) <= _SHORT_VALUE_WORDS)]
    if not value or value == typed:
        return " ".join([marks[0], typed, "xleads" * (not value)])
    return " ".join([typed.removesuffix(value), "xvalue" + "".join(marks), value.replace("/", " xor ")])


def _value(text: str) -> str:
    match = _VALUE.match(text)
    return (match[1] if match else text).strip()
