"""Judges whether a line of a note says nothing: an assistant's chatter, a template's own words, or an unfilled slot.

A linear model, made by `python -m training.filler`. It goes by words alone, so that a file reads the same everywhere.
"""

import re
from pathlib import Path

WEIGHTS = Path(__file__).with_name("filler.npz")
# Set on the training examples, each left out in turn. To keep some filler is better than to drop a fact.
_FROM_IF_SUSPECT, _FROM_OTHERWISE = 0.7, 0.93
_VALUE = re.compile(r"(?:[^:：]{1,60}(?:::? |::?$|：))*(.*)", re.DOTALL)
_SET_OFF = re.compile(r"[_*]*(?:[(（].*[)）]|\[.*\]|<.*>|【.*】)[_*.]*|_.*_|\*.*\*", re.DOTALL)
_VARIABLE = re.compile(r"`[^`]*`|(\{\{[^{}]*\}\})")
_SHORT_VALUE_WORDS = 3


def is_empty(text: str) -> bool:
    """Nothing is after its label but a dash or a question mark, or a template's variable is still in it."""
    return not _value(text).strip(" \t-–—_?？.…:：") or any(_VARIABLE.findall(text))


def is_filler(typed: str, *, is_a_paragraph: bool) -> bool:
    """`is_a_paragraph` is for one that stands among headings or beside a list."""
    from ltm.memory_store.search.kinds import predicted  # it needs NumPy

    typed = typed.replace("**", "").strip()
    is_suspect = is_a_paragraph or bool(_SET_OFF.fullmatch(_value(typed)))
    return predicted(WEIGHTS, with_marks_as_words(typed), None)[1] >= (
        _FROM_IF_SUSPECT if is_suspect else _FROM_OTHERWISE
    )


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
