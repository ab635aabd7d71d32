"""Takes out of a note what is no part of its outline, and keeps the number of each line."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from ltm.memory_store.transfer.notes.bullets import BULLET
from ltm.memory_store.transfer.notes.lines import indent_of

AS_TYPED = "\u2060"
"""Goes before what the parser must not take for a mark, such as the ">" of "- > 16 GB"."""
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:#.*\n)*[\w-]+:(?:.*\n)+?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_TOML_FRONT_MATTER = re.compile(r"\s*\+\+\+[ \t]*\n((?:.*\n)+?)\+\+\+[ \t]*(?:\n|\Z)")
_CODE = r"^[ \t>]*(?P<fence>```|~~~)(?s:.*?)(?:^[ \t>]*(?P=fence)|\Z)|`[^`\n]*`"
# Those of HTML and of Obsidian, and lines that only a program reads: a link's target, and Logseq's properties.
_COMMENT = re.compile(
    _CODE + r"|(?P<comment><!--(?s:.{0,20000}?)-->|^%%[^%]{0,20000}%%|%%[^%\n]*%%$"
    r"|^\[[^\]\n]+\]: (?:#|https?://)\S*.*|^[ \t]*(?:id|collapsed):: .*)",
    re.MULTILINE,
)
_FENCE = re.compile(r"^[ \t]*```(\w*)[ \t]*\n((?:.*\n)*?)[ \t]*```[ \t]*$", re.MULTILINE)
_FENCE_MARK = re.compile(r"[ \t>]*(`{3,}(?!.*`)|~{3,}(?!.*~))")
_OF_A_LIST = ("", "text", "txt", "plaintext", "markdown", "md")
_TAG_ALONE = re.compile(r"[ \t]*<(/?)(\w+)(?: [^<>]*)?>[ \t]*")
_SUMMARY = re.compile(r"(?:<details[^<>]*>)?\s*<summary>(?:<\w+>)?([^<>]*)(?:</\w+>)?</summary>")
_LAYOUT_TAGS = ("br", "center", "details", "div", "hr", "img", "p")
_RULE = re.compile(r"[ \t]*([-*_])(?:[ \t]*\1){2,}[ \t]*")


class Tidied(NamedTuple):
    lines: list[str]
    """As they were typed, less front matter and comments."""
    front_matter: dict[str, Any]
    comments: dict[int, str]
    """By the index of the line on which each begins."""
    around_the_list: list[str]
    """What an assistant wrote outside the fence that holds its list."""


def tidied(text: str, *, is_markdown: bool) -> Tidied:
    text, around = _list_in_a_fence(text, is_markdown)
    front: Any = {}
    if match := _FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError, RecursionError):  # agents write it without quotes, so it is often no YAML
            front = yaml.load(match[1], yaml.BaseLoader)
    elif match := _TOML_FRONT_MATTER.match(text):
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            front = tomllib.loads(match[1])
    text = _blank(match[0]) + text[match.end() :] if match else text
    comments, line, done = dict[int, str](), 0, 0

    def without(found: re.Match[str]) -> str:
        nonlocal line, done
        if not found["comment"]:
            return found[0]
        line, done = line + text.count("\n", done, found.start()), found.start()
        comments[line] = found[0]
        return _blank(found[0])

    lines = _COMMENT.sub(without, text).split("\n")
    return Tidied(lines, front if isinstance(front, dict) else {}, comments, around)


def as_commonmark(lines: list[str]) -> Iterator[str]:
    """The parser knows no word processor's bullets, and loses its way in a list that is indented unevenly."""
    indents, fence = list[int](), ""
    numbers = {int(bullet["number"]) for line in lines if (bullet := BULLET.match(line)) and bullet["number"]}
    for line in lines:
        bullet = None if fence or _RULE.fullmatch(line) else BULLET.match(line)
        if mark := _FENCE_MARK.match(line[bullet.end() :] if bullet else line):
            fence = mark[1] if not fence else "" if mark[1].startswith(fence) else fence
        if bullet:
            indents = [*(each for each in indents if each < indent_of(line)), indent_of(line)]
            number = int(bullet["number"] or 1)
            is_counted = numbers <= {1} or not bullet["number"] or numbers & {number - 1, number + 1}  # not "17. Mai"
            text = line[bullet.end() :] if is_counted else line.lstrip()
            text = re.sub(r"^(?=>|\d+[.)](?:\s|$))", AS_TYPED, text)
            yield f"{'  ' * (len(indents) - 1)}- {text}"
        else:
            indents = [] if line[:1].strip() else indents
            yield line if fence else _with_whole_cells(_without_html(line))


def _with_whole_cells(line: str) -> str:
    """Or a pipe in a command or in a link would end its cell."""
    is_a_row = line.lstrip().startswith("|")
    return (
        re.sub(r"`[^`]*`|\[\[[^\]]*\]\]", lambda code: re.sub(r"(?<!\\)\|", r"\\|", code[0]), line)
        if is_a_row
        else line
    )


def _without_html(line: str) -> str:
    if tag := _TAG_ALONE.fullmatch(line):
        return "***" if tag[1] else "" if tag[2].lower() in _LAYOUT_TAGS else f"**{tag[2].replace('_', ' ')}**"
    return _SUMMARY.sub(r"**\1**", re.sub(r"^([ \t]*>[ \t>]*)\[!\w+\][-+]?", r"\1", line))  # and a callout's kind


def _list_in_a_fence(text: str, is_markdown: bool) -> tuple[str, list[str]]:
    """Asked for all that it remembers, an assistant puts it in a block of code, with a few words around it."""
    fences = list(_FENCE.finditer(text)) if text.count("```") == 2 else []
    if not fences or fences[0][1] not in _OF_A_LIST:
        return text, []
    before, inside, after = text[: fences[0].start()], fences[0][2], text[fences[0].end() :]
    has_dated_lines = re.search(r"^\W*(\d+\. )?\[[^\]\n]+\][ .:–—-]", inside, re.MULTILINE)
    has_its_own_outline = re.search(r"^(#|[-*] )", before, re.MULTILINE)
    if has_dated_lines or not (is_markdown or has_its_own_outline or inside.strip().count("\n") == 0):
        return _blank(before) + "\n" + inside, [
            each for each in re.split(r"\n\s*\n", f"{before}\n\n{after}") if each.strip()
        ]
    return text, []


def _blank(text: str) -> str:
    return "\n" * text.count("\n")
