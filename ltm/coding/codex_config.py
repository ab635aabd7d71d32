"""Writes ltm's part of Codex's config.toml, and keeps the user's comments and layout.

tomlkit alone misplaces a new table among dotted keys or scattered tables, so each result is read back first.
"""

import re
import tomllib
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ltm.memory_store.errors import StoreError

SERVERS, WAIT = "mcp_servers", "mcp_optional_startup_grace_ms"
# Comments after its last key belong to what follows.
_OWN_TABLE = re.compile(rf"^\n?\[{SERVERS}\.ltm[].].*\n(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\s#[].*\n)*", re.MULTILINE)


def rewritten(text: str, wanted: dict[str, Any]) -> str:
    """`wanted` may differ from the text in ltm's entry, and in whether it has `WAIT`."""
    had, entry = tomllib.loads(text), wanted.get(SERVERS, {}).get("ltm")
    if WAIT in wanted and WAIT not in had:
        text = f"{WAIT} = {wanted[WAIT]}  # added by ltm setup\n{text}"
    elif WAIT in had and WAIT not in wanted:
        text = re.sub(rf"^{WAIT}\b.*\n?", "", text, count=1, flags=re.MULTILINE)
    ways = (_in_place, _at_the_end) if entry and "ltm" in had.get(SERVERS, {}) else (_at_the_end, _in_place)
    for way in (lambda same, _: same, *ways):
        with suppress(ValueError, KeyError, TOMLKitError):
            if {SERVERS: {}} | tomllib.loads(result := way(text, entry)) == {SERVERS: {}} | wanted:
                return result
    raise StoreError(f"ltm cannot change `{SERVERS}.ltm` in it without changing more. Edit that by hand.")


def _at_the_end(text: str, entry: dict[str, Any] | None) -> str:
    rest = _OWN_TABLE.sub("", text if text.endswith("\n") or not text else f"{text}\n")
    return f"{rest}\n{tomlkit.dumps({SERVERS: {'ltm': entry}})}" if entry else rest


def _in_place(text: str, entry: dict[str, Any] | None) -> str:
    document: Any = tomlkit.parse(text)
    if entry is None:
        del document[SERVERS]["ltm"]
    elif "ltm" in document[SERVERS]:
        document[SERVERS]["ltm"].update(command=entry["command"], args=entry["args"])
    else:
        document[SERVERS]["ltm"] = entry
    return tomlkit.dumps(document)
