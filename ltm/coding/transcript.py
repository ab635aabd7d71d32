"""What ltm reads of Claude Code's transcript. Its format is not documented, so nothing fails without it."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

_BYTES_READ = 1_000_000
_WAIT_SECONDS = 5


def already_injected(path: str, since: datetime | None) -> str:
    """What hooks have added since then, and the model still has before it."""
    recent = _tail(path).rpartition(b'"subtype":"compact_boundary"')[2]
    texts = []
    for entry in _entries(recent, b'"hook_additional_context"'):
        with suppress(KeyError, TypeError, ValueError):
            if since is None or datetime.fromisoformat(entry["timestamp"]) > since:
                texts.append("\n".join(entry["attachment"]["content"]))
    return "\n".join(texts)


def is_the_programs_own(path: str, prompt_id: str) -> bool:
    """A scheduled prompt, or another agent's message, reaches a hook as a typed one does. Only the transcript tells."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while path and prompt_id and time.monotonic() < deadline:
        for entry in _entries(_tail(path), prompt_id.encode(errors="replace")):
            if entry.get("type") == "user" and entry.get("promptId") == prompt_id and "promptSource" in entry:
                origin = entry["origin"].get("kind") if isinstance(entry.get("origin"), dict) else "human"
                return entry["promptSource"] == "system" or entry.get("isMeta") is True or origin != "human"
        time.sleep(0.1)  # it is written after the hook has answered
    return False


def _entries(lines: bytes, holding: bytes) -> Iterator[dict[str, Any]]:
    for line in (line for line in lines.splitlines() if holding in line):
        with suppress(ValueError, RecursionError):
            if isinstance(entry := json.loads(line), dict):
                yield entry


def _tail(path: str) -> bytes:
    with suppress(OSError, ValueError):
        if os.path.isfile(path):  # noqa: PTH113 (a pipe would never end)
            with open(path, "rb") as file:  # noqa: PTH123
                file.seek(max(0, file.seek(0, os.SEEK_END) - _BYTES_READ))
                return file.read()
    return b""
