"""The text of a memory file: facts separated by `|` or by line breaks."""

import re
from collections.abc import Iterable

from ltm.memory_store import files
from ltm.memory_store.errors import StoreError

# Numeric entities, because a backslash or a doubled pipe must keep meaning what a person typing it means.
_ENTITY_TAIL = "#(10|13|38|124);"
_ENTITY = re.compile("&" + _ENTITY_TAIL)
_NEEDS_ENTITY = re.compile(f"[|\r\n]|&(?={_ENTITY_TAIL})")
_SEPARATOR = re.compile("[|\r\n]")
# A fact that merely looks like a marker is closed by a pipe.
_CONFLICT = re.compile(r"(?<![^\r\n])(<{7,}|>{7,})( [^|\r\n]*)?(?![^\r\n])")


def read(data: bytes, name: object) -> list[str]:
    """The facts in a file that a person may have saved."""
    text = files.decode(data, name)
    refuse_conflict(text, name)
    return parse(text)


def refuse_conflict(text: str, name: object) -> None:
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT.search(text)):
        line = len(re.findall(r"\r\n|\r|\n", text[: marker.start()])) + 1
        raise StoreError(
            f"{name} has an unresolved merge conflict at line {line} ({marker[1]}). Keep the facts that hold, and "
            "delete the marker lines. Nothing was changed."
        )


def parse(text: str) -> list[str]:
    """The facts in `text`, in order, each once."""
    entries = _SEPARATOR.split(text.replace("\ufeff", ""))
    facts = (_ENTITY.sub(lambda match: chr(int(match[1])), entry).strip() for entry in entries)
    return list(dict.fromkeys(fact for fact in facts if fact))


def render(facts: Iterable[str]) -> str:
    """One fact a line, each closed by a pipe, so that the file reads, edits and diffs well."""
    return "".join(_NEEDS_ENTITY.sub(lambda match: f"&#{ord(match[0])};", fact) + "|\n" for fact in facts)
