"""Tells from their layout which lines were wrapped, and which stand for themselves."""

import re
from collections.abc import Sequence

from ltm.memory_store.transfer.notes.bullets import BULLET

LABELLED = re.compile(r"\*\*[^*]{1,60}(?:[:：]\*\*|\*\*[:：])|[^\W\da-z][\w '’/-]{0,25}(?::(?: |$)|：)")
_DATED = re.compile(r"\[[^\]]{1,30}\](?!\()|\d{4}-\d\d-\d\d")
_CLOSING_MARKS = "*_\"”’')）」 "
_SHORTEST_WRAPPED, _FULL_LINE, _MOST_SENTENCES_JOINED = 30, 60, 3


def indent_of(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def ends_a_sentence(line: str) -> bool:
    return line.rstrip(_CLOSING_MARKS).endswith(tuple(".!?。！？…"))


def is_a_label(line: str) -> bool:
    return line.rstrip("*_ ").endswith((":", "："))


def has_a_value(line: str) -> bool:
    """As "Name: Ann" has."""
    return bool(re.search(r"(:[*_]* |：)[*_\s]*[^\s*_]", line))


def is_emphasised(line: str, mark: str) -> bool:
    return (
        len(line) > 2 * len(mark) and line.startswith(mark) and line.endswith(mark) and mark not in line.strip(mark[0])
    )


def continuations(lines: Sequence[str], *, is_markdown: bool) -> list[bool]:
    """For each line of a paragraph, whether it goes on with the one before.

    Markdown joins them all, but people also write one fact a line in it. In plain text, that is the rule.
    """
    lines = [line.strip() for line in lines]
    breaks = [(lines[number - 1], lines[number]) for number in range(1, len(lines))]
    mid_sentence = [_breaks_off(before, after, lines[0], is_markdown) for before, after in breaks]
    ends, are_full = list(map(ends_a_sentence, lines)), all(len(before) >= _FULL_LINE for before, _ in breaks)
    is_prose = (any(mid_sentence) and (ends[-1] or are_full)) or (
        ends[-1] and not all(ends) and (is_markdown or are_full)
    )
    is_prose |= is_markdown and all(ends) and len(lines) <= _MOST_SENTENCES_JOINED
    return [False] + [
        _answers(before, after) or ((is_prose or is_mid) and not _stands_apart(before, after))
        for (before, after), is_mid in zip(breaks, mid_sentence, strict=True)
    ]


def _breaks_off(before: str, after: str, first: str, is_markdown: bool) -> bool:
    """A small letter says little where every line opens with one."""
    if before.endswith((",", "，")):
        return True
    is_long_enough = (
        len(before) >= _FULL_LINE if first[:1].islower() else is_markdown or len(before) >= _SHORTEST_WRAPPED
    )
    return not ends_a_sentence(before) and after[:1].islower() and is_long_enough


def _answers(before: str, after: str) -> bool:
    is_a_question = re.search(r"\w[?？][*_]*$", before)
    return bool(is_a_question) and not (BULLET.match(after) or after.rstrip("*_").endswith(("?", "？")))


def unwrapped(lines: Sequence[str]) -> list[str]:
    """The lines of one entry, with those joined that were wrapped. Blank ones go."""
    lines, joined = [line.strip() for line in lines if line.strip()], list[str]()
    for line, goes_on in zip(lines, continuations(lines, is_markdown=False) if lines else [], strict=True):
        joined.append(f"{joined.pop()} {line}" if goes_on else line)
    return joined


def _stands_apart(before: str, after: str) -> bool:
    is_a_title = any(is_emphasised(line, "**") and not ends_a_sentence(line) for line in (before, after))
    opens_anew = any(pattern.match(after) for pattern in (LABELLED, _DATED, BULLET))
    return is_a_title or opens_anew or (is_a_label(before) and not after[:1].islower())
