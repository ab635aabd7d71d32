"""A plain list with one fact a line, or a Markdown list."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.transfer.export import MARKDOWN_MARK
from ltm.memory_store.transfer.importers.base import Imported, Source

_MOST_LEVELS = 40
# Only blocks, so that a fact stays as it was typed. In a list of lines, these other forms would swallow facts.
_MARKDOWN = MarkdownIt("commonmark", {"maxNesting": _MOST_LEVELS, "html": False}).disable(
    ["inline", "lheading", "code", "fence", "reference", "blockquote"]
)
# As word processors and web pages write them, also with no-break spaces.
_ANY_BULLET = re.compile(r"^([^\S\n]*)(?:(?:[-*+–—]|\d{1,6}[.)])[^\S\n]+|[•◦▪‣·●][^\S\n]*)", re.MULTILINE)
_LAYOUT_LINE = re.compile(r"^[ \t]*(?:<!--.*-->|[-*+•]|[-*_=]{3,}|```.*)[ \t]*$", re.MULTILINE)
_CHECKBOX = re.compile(r"^\[[ xX]\]\s+")
_HEADING = re.compile(r".*:|\*\*.*\*\*")
_DATE_STAMP = re.compile(r"\[(\d{4}-\d\d-\d\d)\][.:]?\s*(?:-\s+)?")


class _Entry(NamedTuple):
    line: int
    text: str
    depth: int
    """How many lists it is in."""


def read(source: Source) -> Imported:
    text, found = re.sub(r"\r\n?", "\n", source.text), Imported()
    is_our_export = MARKDOWN_MARK in text
    opening = [number for number, line in enumerate(text.split("\n"), 1) if line.strip()][:2]
    for number, fact in _facts(list(_entries(text, found.notes)), opening, found.notes):
        if is_our_export:
            found.add_fact({"text": unescapeAll(fact)}, f"line {number}")
        elif stamp := _DATE_STAMP.match(fact):
            found.add_fact({"text": fact[stamp.end() :], "learned_at": stamp[1]}, f"line {number}")
        else:
            found.add_fact({"text": fact}, f"line {number}")
    return found


def _entries(text: str, notes: list[str]) -> Iterator[_Entry]:
    """Each list item, and each line outside the lists."""
    text = _LAYOUT_LINE.sub("", text)
    # Markdown takes a bullet that is indented by a tab, or too far, for the text of the item above.
    margin = min((len(bullet[1]) for bullet in _ANY_BULLET.finditer(text)), default=0)
    text = _ANY_BULLET.sub(lambda bullet: "  - " if len(bullet[1]) > margin else "- ", text)
    lines, tokens = text.split("\n"), _MARKDOWN.parse(text)
    for opening, token in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        if token.level >= _MOST_LEVELS - 1:
            raise InvalidInputError("its lists are nested too deeply.")
        if token.type != "inline" or not token.map:
            continue
        first, depth = token.map[0] + 1, opening.level // 2
        if opening.type == "heading_open" and not depth:
            if ":" in token.content.rstrip(":"):
                notes.append(f'Line {first} was taken for a comment and left out: "{lines[first - 1][:200]}"')
            continue
        own = [line.strip() for line in token.content.split("\n")]
        # A line that is not indented is a fact of its own, though Markdown would join it to the item above.
        wrapped = depth and next((n for n in range(1, len(own)) if not lines[first - 1 + n][0].isspace()), len(own))
        yield from [_Entry(first, _CHECKBOX.sub("", " ".join(own[:wrapped])), depth)] if depth else []
        yield from (_Entry(first + n, own[n], 0) for n in range(wrapped, len(own)))


def _facts(entries: list[_Entry], opening: list[int], notes: list[str]) -> Iterator[tuple[int, str]]:
    """`opening` has the numbers of the first two lines that are not blank."""
    has_lists, parent = any(entry.depth for entry in entries), ""
    for entry, following in zip(entries, [*entries[1:], _Entry(0, "", 0)], strict=False):
        is_a_title = [entry.line, following.line] == opening and following.depth
        if entry.depth > 1:
            yield entry.line, f"{parent} {entry.text}".strip()
        elif entry.depth:
            parent = entry.text if entry.text.endswith(":") and following.depth > 1 else ""
            yield from [] if parent else [(entry.line, entry.text)]
        elif has_lists and (is_a_title or _HEADING.fullmatch(entry.text)):
            notes.append(f'Line {entry.line} was taken for a heading and left out: "{entry.text[:200]}"')
        else:
            yield from ((entry.line, fact) for fact in pipe_format.parse(entry.text))
