"""Ranks the lines of paragraphs. People write titles and outlines in them too, without Markdown's marks."""

import re
from collections.abc import Iterator

from ltm.memory_store.transfer.notes.bullets import BULLET
from ltm.memory_store.transfer.notes.entries import BOLD, ITALIC, PARAGRAPH, Entry
from ltm.memory_store.transfer.notes.lines import (
    LABELLED,
    continuations,
    ends_a_sentence,
    has_a_value,
    indent_of,
    is_a_label,
    is_emphasised,
)

_LONGEST_TITLE, _WORDS_OF_A_TITLE, _WORDS_OF_A_LAST_LINE, _LONGEST_ACRONYM = 80, 5, 2, 4
_PER_COLUMN = 4  # leaves ranks for a label, and for a label above that


class Paragraphs:
    def __init__(self, lines: list[str], is_markdown: bool) -> None:
        self._lines, self._is_markdown = lines, is_markdown
        self._is_spaced_out = False
        """A label's lines end at a blank one, unless there is a blank line after each."""

    def entries(self, first: int, texts: list[str]) -> Iterator[Entry]:
        entries: list[Entry] = []
        for number, goes_on in enumerate(continuations(texts, is_markdown=self._is_markdown)):
            text, line = texts[number].strip(), first + number
            if goes_on:
                entries[-1].typed += f" {text}"
            else:
                entries.append(Entry(line, text, PARAGRAPH + _PER_COLUMN * indent_of(self._lines[line]), "paragraph"))
        if not self._is_spaced_out:
            yield Entry(first, "", entries[0].rank - 1, "end")
        after = self._lines[first + len(texts) : first + len(texts) + 3]
        following = next((line.lstrip("> \t") for line in after if line.strip("> \t")), "")
        _rank(entries)
        if is_before_a_block := bool(BULLET.match(following)) or following.startswith(("|", "```", "~~~")):
            entries[-1].leads |= _introduces(entries[-1].typed, following, is_alone=len(texts) == 1)
        is_open = is_a_label(entries[-1].typed) or (self._is_spaced_out and len(entries) == 1)
        self._is_spaced_out = is_open and not is_before_a_block
        yield from entries


def _rank(entries: list[Entry]) -> None:
    labels = [match[0] for entry in entries if (match := LABELLED.match(entry.typed))]
    # "Name: Ann", "Allergies:", "Town: Oslo" is a form with a slot. If a label comes twice, there are groups.
    is_a_form = has_a_value(entries[0].typed) and len(set(labels)) == len(labels)
    indented = [entry.rank for entry in entries]
    for place, entry in enumerate(entries):
        typed, rest = entry.typed, [each.typed for each in entries[place + 1 : place + 3]]
        is_above_its_own = bool(rest) and indented[place + 1] > indented[place]
        is_short = _may_be_a_title(typed) and len(typed.split()) <= _WORDS_OF_A_TITLE
        if is_a_label(typed):
            is_among_fields = rest and LABELLED.match(rest[0]) and (is_a_form or rest[0][:2] == typed[:2] == "**")
            is_above_a_label = bool(rest) and is_a_label(rest[0]) and not is_above_its_own
            is_a_slot = is_among_fields or (is_above_a_label and rest[1:] and LABELLED.match(rest[1]))
            entry.leads = is_above_its_own or not is_a_slot
            entry.rank -= entry.leads * (1 + is_above_a_label)
        elif is_emphasised(typed, "**") and (_may_be_a_title(typed) or typed.endswith("?**")):
            entry.rank, entry.leads = BOLD, True
        elif is_short and len(entries) == 1 and is_emphasised(typed, "*"):
            entry.rank, entry.leads = ITALIC, True
        elif is_short and rest and _is_shouted(typed, place) and not rest[0].isupper():
            entry.rank, entry.leads = entry.rank - 1, True
        else:
            entry.leads = is_above_its_own


def _is_shouted(typed: str, place: int) -> bool:
    return typed.isupper() and typed.replace(" ", "").isalpha() and (place == 0 or len(typed) > _LONGEST_ACRONYM)


def _introduces(typed: str, following: str, *, is_alone: bool) -> bool:
    """Whether it leads the list below it. Even "Never do these." may, so a short sentence does too."""
    if not is_alone:
        return _may_be_a_title(typed) and len(typed.split()) <= _WORDS_OF_A_LAST_LINE
    are_whole_facts = typed.startswith("User") or re.match(r"\W*\d*\W*User\b", following)
    return _may_be_a_title(typed) or (len(typed) <= _LONGEST_TITLE and not has_a_value(typed) and not are_whole_facts)


def _may_be_a_title(typed: str) -> bool:
    return len(typed) <= _LONGEST_TITLE and not ends_a_sentence(typed) and not has_a_value(typed)
