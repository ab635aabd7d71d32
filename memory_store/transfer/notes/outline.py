"""Lays a note out as a flat list of entries, each with a rank. An entry belongs to the last one of a lower rank."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.transfer.notes.lines import (
    BULLET,
    LABELLED,
    continuations,
    ends_a_sentence,
    indent_of,
    is_a_label,
    is_emphasised,
)
from ltm.memory_store.transfer.notes.tidying import as_commonmark

_MOST_LEVELS = 40
# The ranks after those of headings, 1 to 6. Each column of indentation adds two.
_BOLD, _ITALIC, _PARAGRAPH, _ITEM, _INNERMOST = 7, 8, 10, 1_000, 1_000_000
_LONGEST_TITLE, _WORDS_OF_A_TITLE = 80, 5
_INNER_BULLETS = "◦○o▪■"
Kind = Literal["heading", "paragraph", "item", "row", "code", "end"]


@dataclass
class Entry:
    line: int
    """Its index."""
    typed: str
    rank: int
    kind: Kind
    leads: bool = False
    """What follows may belong to it."""
    cells: Sequence[tuple[str, str]] = ()
    """Of a table's row, each with its column's name."""


def outline(lines: list[str], *, is_markdown: bool) -> list[Entry]:
    # Indented code is left off, since people indent a list as they please. Rank goes by the indentation as typed.
    parser = MarkdownIt("commonmark", {"maxNesting": _MOST_LEVELS, "html": False}).enable("table")
    parser.disable(["inline", "code", "reference", *([] if is_markdown else ["blockquote"])])
    tokens = parser.parse("\n".join(as_commonmark(lines)))
    if any(token.level >= _MOST_LEVELS - 1 for token in tokens):
        raise InvalidInputError("its lists are nested too deeply.")
    entries = list(_Reader(lines, is_markdown).entries(tokens))
    _let_labels_lead(entries)
    return entries


class _Reader:
    def __init__(self, lines: list[str], is_markdown: bool) -> None:
        self._lines, self._is_markdown = lines, is_markdown
        bullets = [bullet for line in lines if (bullet := BULLET.match(line)) and not bullet["indent"]]
        # "1. Family", "- Maud", "2. Work": the bullets are within the numbers, though they are not indented.
        self._numbers_lead = any(
            not _is_dotted(a) and _is_dotted(b) and int(b["number"]) > 1 for a, b in pairwise(bullets)
        )
        self._is_spaced_out = False

    def entries(self, tokens: list[Token]) -> Iterator[Entry]:
        items, columns, row = list[int](), list[str](), list[str]()
        for place, token in enumerate(tokens):
            line, opening = token.map[0] if token.map else 0, tokens[place - 1]
            if token.type == "list_item_open":
                items.append(self._rank_of_item(line, len(items)))
                if tokens[place + 1].type not in ("paragraph_open", "heading_open"):
                    yield Entry(line, "", items[-1], "end")
            elif token.type == "list_item_close":
                items.pop()
            elif token.type == "hr":
                yield Entry(line, "", _BOLD, "end")
            elif token.type == "fence":
                yield from [Entry(line, "", items[-1] + 1, "end")] if items else self._close_list(line)
                yield Entry(line, token.content.strip(), _INNERMOST, "code")
            elif token.type == "table_open":
                yield from [] if items else self._close_list(line)
                columns = []
            elif token.type == "tr_open":
                row, row_line = [], line
            elif token.type == "tr_close":
                yield from (
                    [Entry(row_line, " ".join(row), _INNERMOST, "row", cells=list(zip(columns, row, strict=False)))]
                    if columns
                    else []
                )
                columns = columns or row
            elif token.type == "inline" and opening.type in ("th_open", "td_open"):
                row.append(token.content)
            elif token.type == "inline" and items:
                yield from self._within_an_item(token, items[-1], tokens[place - 2].type == "list_item_open")
            elif token.type == "inline" and opening.type == "heading_open" and self._is_a_heading(opening, token):
                kind: Kind = "heading" if opening.markup.startswith("#") else "paragraph"  # kept if nothing is under it
                yield Entry(line, token.content, int(opening.tag[1]), kind, leads=True)
            elif token.type == "inline":
                yield from self._paragraph(line, token.content.split("\n"))

    def _rank_of_item(self, line: int, depth: int) -> int:
        typed = self._lines[line].replace(">", " ") if self._lines[line].lstrip().startswith(">") else self._lines[line]
        bullet = BULLET.match(typed)
        is_inner = bullet and (
            bullet[0].strip()[0] in _INNER_BULLETS or (self._numbers_lead and not _is_dotted(bullet))
        )
        return _ITEM + 4 * max(indent_of(typed), depth) + 2 * bool(is_inner)

    def _close_list(self, line: int) -> list[Entry]:
        return [Entry(line, "", _ITEM, "end")]

    def _is_a_heading(self, opening: Token, text: Token) -> bool:
        """People also put a line of dashes between two facts, which Markdown takes for underlining."""
        if opening.markup.startswith("#"):
            return True
        is_a_rule = text.map and not self._is_markdown and self._lines[text.map[1]].strip() == "---"
        return not (is_a_rule or ends_a_sentence(text.content) or "\n" in text.content)

    def _within_an_item(self, token: Token, rank: int, is_first: bool) -> Iterator[Entry]:
        """A line that is neither indented nor wrapped stands for itself, though Markdown would join it to the item."""
        line, texts = token.map[0] if token.map else 0, token.content.split("\n")
        if not token.content.strip():
            return
        goes_on = continuations(texts, is_markdown=self._is_markdown)
        own = next(
            (n for n in range(1, len(texts)) if not (goes_on[n] or self._lines[line + n][0] in " \t>")),
            len(texts),
        )
        typed = " ".join(text.strip() for text in texts[:own])
        yield Entry(line, typed, rank + (not is_first), "item", leads=is_first or is_a_label(typed))
        yield from self._paragraph(line + own, texts[own:]) if texts[own:] else []

    def _paragraph(self, first: int, texts: list[str]) -> Iterator[Entry]:
        entries: list[Entry] = []
        for number, goes_on in enumerate(continuations(texts, is_markdown=self._is_markdown)):
            text, line = texts[number].strip(), first + number
            if goes_on:
                entries[-1].typed += f" {text}"
            else:
                entries.append(Entry(line, text, _PARAGRAPH + 2 * indent_of(self._lines[line]) + 1, "paragraph"))
        for entry, following in zip(entries, [*entries[1:], None], strict=True):
            _classify(entry, following, is_alone=len(entries) == 1)
        # A label's lines end at a blank one, unless there is a blank line after each.
        if not self._is_spaced_out:
            yield Entry(
                first, "", entries[0].rank - entries[0].rank % 2 if entries[0].rank >= _PARAGRAPH else _PARAGRAPH, "end"
            )
        following_line = next((each for each in self._lines[first + len(texts) :][:3] if each.strip()), "")
        is_before_a_block = bool(BULLET.match(following_line)) or following_line.lstrip().startswith(
            ("|", "```", "~~~")
        )
        if is_before_a_block and len(entries) == 1 and _may_be_a_title(entries[0].typed):
            entries[0].leads = True
        self._is_spaced_out = not is_before_a_block and (
            is_a_label(entries[-1].typed) or (self._is_spaced_out and len(entries) == 1)
        )
        yield from entries


def _classify(entry: Entry, following: Entry | None, *, is_alone: bool) -> None:
    typed = entry.typed
    is_short = _may_be_a_title(typed) and len(typed.split()) <= _WORDS_OF_A_TITLE
    if is_a_label(typed):
        # "**Pronouns:**" above "**Timezone:** UTC" is a slot.
        is_a_slot = (
            following and following.rank <= entry.rank and typed.startswith("**") and following.typed.startswith("**")
        )
        entry.rank, entry.leads = entry.rank - 1, not is_a_slot
    elif is_emphasised(typed, "**") and _may_be_a_title(typed):
        entry.rank, entry.leads = _BOLD, True
    elif is_short and is_alone and is_emphasised(typed, "*"):
        entry.rank, entry.leads = _ITALIC, True
    elif (
        is_short
        and typed.isupper()
        and typed.replace(" ", "").isalpha()
        and following
        and not following.typed.isupper()
    ):
        entry.rank, entry.leads = entry.rank - 1, True
    else:
        entry.leads = bool(following and following.rank > entry.rank)


def _let_labels_lead(entries: list[Entry]) -> None:
    """In a flat list, "- Never do this:" leads the items after it. Among "- Name: Tove" and the like, it is a slot."""
    for entry, following in pairwise([*entries, Entry(0, "", 0, "end")]):
        if entry.kind == following.kind == "item" and entry.rank == following.rank and is_a_label(entry.typed):
            is_a_slot = entry.typed.startswith("**") or is_a_label(following.typed) or LABELLED.match(following.typed)
            entry.rank -= not is_a_slot


def _is_dotted(bullet: re.Match[str]) -> bool:
    return bullet[0].rstrip().endswith(".")


def _may_be_a_title(typed: str) -> bool:
    has_a_value = re.search(r"(: |：)[*_]*\s*[^\s*_]", typed)
    return len(typed) <= _LONGEST_TITLE and not ends_a_sentence(typed) and not has_a_value
