"""The text of a memory file: facts separated by `|` or by line breaks."""

import re
from collections.abc import Iterable

# Numeric entities, because a backslash or a doubled pipe must keep meaning what a person typing it means.
_ENTITY_TAIL = "#(10|13|38|124);"
_ENTITY = re.compile("&" + _ENTITY_TAIL)
_NEEDS_ENTITY = re.compile(f"[|\r\n]|&(?={_ENTITY_TAIL})")
_SEPARATOR = re.compile("[|\r\n]")


def parse(text: str) -> list[str]:
    """The facts in `text`, in order, each once."""
    entries = _SEPARATOR.split(text.replace("\ufeff", ""))
    facts = (_ENTITY.sub(lambda match: chr(int(match[1])), entry).strip() for entry in entries)
    return list(dict.fromkeys(fact for fact in facts if fact))


def render(facts: Iterable[str]) -> str:
    """One fact a line, each closed by a pipe, so that the file reads, edits and diffs well."""
    return "".join(_NEEDS_ENTITY.sub(lambda match: f"&#{ord(match[0])};", fact) + "|\n" for fact in facts)
