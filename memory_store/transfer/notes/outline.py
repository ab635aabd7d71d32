"""Turns the blocks that a CommonMark parser finds into entries."""

from collections.abc import Iterator
from itertools import chain, pairwise, repeat

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.transfer.notes.bullets import BULLET, level_of
from ltm.memory_store.transfer.notes.entries import BOLD, INNERMOST, ITEM, Entry, Kind
from ltm.memory_store.transfer.notes.lines import LABELLED, continuations, ends_a_sentence, indent_of, is_a_label
from ltm.memory_store.transfer.notes.paragraphs import Paragraphs
from ltm.memory_store.transfer.notes.tidying import AS_TYPED, as_commonmark

_MOST_LEVELS = 40
_PER_COLUMN, _PER_LEVEL = 12, 3  # leaves a rank for a label among items, and one for an item's later paragraphs


def outline(lines: list[str], *, is_markdown: bool) -> list[Entry]:
    # Indented code is left off, since people indent a list as they please. Rank goes by the indentation as typed.
    parser = MarkdownIt("commonmark", {"maxNesting": _MOST_LEVELS, "html": False}).enable("table")
    parser.disable(["inline", "code", "reference", *([] if is_markdown else ["blockquote"])])
    parsed = list(as_commonmark(lines))
    tokens = parser.parse("\n".join(parsed))
    if any(token.level >= _MOST_LEVELS - 1 for token in tokens):
        raise InvalidInputError("its lists are nested too deeply.")
    entries = list(_Reader(lines, parsed, is_markdown).entries(tokens))
    for entry in entries:
        entry.typed = entry.typed.removeprefix(AS_TYPED)
    _let_labels_lead(entries)
    return entries


class _Reader:
    def __init__(self, lines: list[str], parsed: list[str], is_markdown: bool) -> None:
        self._lines, self._parsed, self._is_markdown = lines, parsed, is_markdown
        self._paragraphs = Paragraphs(lines, is_markdown)
        numbers = [bullet["number"] for line in lines if (bullet := BULLET.match(line)) and not bullet["indent"]]
        # "1. Family", "- Maud", "2. Work": the bullets are within the numbers, though they are not indented.
        self._numbers_lead = any(not before and int(number or 0) > 1 for before, number in pairwise(numbers))

    def entries(self, tokens: list[Token]) -> Iterator[Entry]:
        items: list[int] = []
        for place, token in enumerate(tokens):
            line, opening = _line_of(token), tokens[place - 1]
            if token.type == "list_item_open":
                items.append(self._rank_of_item(line, len(items)))
                if tokens[place + 1].type not in ("paragraph_open", "heading_open"):
                    yield Entry(line, "", items[-1], "end")
            elif token.type == "list_item_close":
                items.pop()
            elif token.type == "hr":
                yield Entry(line, "", BOLD, "end")
            elif token.type in ("fence", "table_open"):
                yield Entry(line, "", items[-1] + 1 if items else ITEM, "end")
                is_code = token.type == "fence"
                yield from [Entry(line, token.content.strip(), INNERMOST, "code")] if is_code else self._rows(token)
            elif token.type != "inline" or opening.type in ("th_open", "td_open"):
                continue
            elif items:
                yield from self._within_an_item(token, items[-1], tokens[place - 2].type == "list_item_open")
            elif opening.type == "heading_open":
                yield from self._heading(opening, token)
            else:
                yield from self._paragraphs.entries(line, token.content.split("\n"))

    def _rank_of_item(self, line: int, depth: int) -> int:
        typed = self._lines[line].replace(">", " ") if self._lines[line].lstrip().startswith(">") else self._lines[line]
        bullet = BULLET.match(typed)
        level = level_of(bullet) or int(self._numbers_lead and not bullet["number"]) if bullet else 0
        return ITEM + 1 + _PER_COLUMN * max(indent_of(typed), depth) + _PER_LEVEL * level

    def _rows(self, table: Token) -> Iterator[Entry]:
        """From its lines, since the parser drops the cells that have no column."""
        first, end = table.map or (0, 0)
        columns, above = self._cells(first), ""
        for line in range(first + 2, end):
            if any(cells := self._cells(line)):
                above = cells[0] = cells[0] or above  # a blank first cell repeats the one above it
                cells += [""] * (len(columns) - len(cells))
                yield Entry(
                    line,
                    " ".join(cells),
                    INNERMOST,
                    "row",
                    cells=[*zip(chain(columns, repeat("")), cells, strict=False)],
                )

    def _cells(self, line: int) -> list[str]:
        return [cell.strip() for cell in escapedSplit(self._parsed[line].strip("> \t").removeprefix("|"))]

    def _heading(self, opening: Token, token: Token) -> Iterator[Entry]:
        line, rank = _line_of(token), int(opening.tag[1])
        *before, text = token.content.split("\n")
        is_underlined = not opening.markup.startswith("#")
        # People also put three dashes between two facts.
        is_a_rule = is_underlined and self._lines[line + len(before) + 1].strip() == "---"
        if is_underlined and (ends_a_sentence(text) or (is_a_rule and (before or not self._is_markdown))):
            yield from self._paragraphs.entries(line, [*before, text])
            return
        yield from self._paragraphs.entries(line, before) if before else []
        kind: Kind = "paragraph" if is_underlined else "heading"  # the first is a fact if nothing is under it
        yield Entry(line + len(before), text.strip(), rank, kind, leads=True)

    def _within_an_item(self, token: Token, rank: int, is_first: bool) -> Iterator[Entry]:
        """A line that is neither indented nor wrapped stands for itself, though Markdown would join it to the item."""
        line, texts = _line_of(token), token.content.split("\n")
        goes_on = continuations(texts, is_markdown=self._is_markdown)
        apart = (n for n in range(1, len(texts)) if not (goes_on[n] or self._lines[line + n][:1] in " \t>"))
        own = next(apart, len(texts))
        typed = " ".join(text.strip() for text in texts[:own])
        yield Entry(line, typed, rank + (not is_first), "item", leads=is_first or is_a_label(typed))
        yield from self._paragraphs.entries(line + own, texts[own:]) if texts[own:] else []


def _let_labels_lead(entries: list[Entry]) -> None:
    """In a flat list, "- Never do this:" leads the items after it. Among "- Name: Tove" and the like, it is a slot."""
    items = (entry for entry in entries if entry.kind == "item" and not is_a_label(entry.typed))
    has_a_form = any(entry.typed.startswith("**") and LABELLED.match(entry.typed) for entry in items)
    for entry, following in pairwise(entries):
        if entry.kind == following.kind == "item" and entry.rank == following.rank and is_a_label(entry.typed):
            is_a_slot = is_a_label(following.typed) or LABELLED.match(following.typed)
            entry.rank -= not (is_a_slot or (has_a_form and entry.typed.startswith("**")))


def _line_of(token: Token) -> int:
    return token.map[0] if token.map else 0
