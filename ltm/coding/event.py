"""One event of Claude Code's, and which of its words are the user's own."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError

AUTHOR = "claude-code"
EVENTS = ("SessionStart", "UserPromptSubmit")
MOST_BYTES = 20_000_000
_WRITTEN_BY_A_PROGRAM = re.compile(
    r"<(memory|system-reminder|ide_\w+|bash-\w+|local-command-\w+|command-(?:name|message)|pasted[_-]\w+|tool_\w+"
    r"|function_results|user-prompt-submit-hook)(?=[\s>])"
)
_OF_ANOTHER_AGENT = re.compile(r"<(?:task-notification|(?:teammate|agent|cross-session)-message|channel)[\s>]")
_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
_MENTION = re.compile(r"(?<!\S)@([\w./~-]*\w)")


class Event(NamedTuple):
    hook_event_name: str
    cwd: str
    prompt: str
    """Without what was added to it."""
    prompt_id: str
    transcript_path: str


def read_event(data: bytes) -> Event:
    if len(data) > MOST_BYTES:
        raise InvalidInputError(f"The event is larger than the limit of {MOST_BYTES // 10**6} MB.")
    try:
        given = json.loads(data)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict) or not isinstance(given.get("hook_event_name"), str):
        raise InvalidInputError("Expected an event of Claude Code on standard input: JSON with `hook_event_name`.")
    if wrong := [name for name in Event._fields if not isinstance(given.get(name), str | None)]:
        raise InvalidInputError(f"The event's `{wrong[0]}` must be text.")
    event = Event(*(given.get(name) or "" for name in Event._fields))
    is_typed = event.hook_event_name == "UserPromptSubmit" and not given.get("agent_id")
    return event._replace(prompt=_own_words(event.prompt) if is_typed else "")


def prose_of(event: Event) -> str:
    """Without code. A file's mention loses its @, with which it looks like a password."""

    def plain(mention: re.Match[str]) -> str:
        return mention[1] if os.path.exists(Path(event.cwd, mention[1])) else mention[0]  # noqa: PTH110 (never raises)

    return _MENTION.sub(plain, _CODE.sub("\n", event.prompt)).strip()


def _own_words(prompt: str) -> str:
    """Each block goes from its first opening to its last closing, so that what is in it cannot close it."""
    if _OF_ANOTHER_AGENT.search(prompt):
        return ""
    for tag in list(dict.fromkeys(_WRITTEN_BY_A_PROGRAM.findall(prompt)))[:100]:
        before, opening, rest = prompt.partition(f"<{tag}")
        _, closing, after = rest.rpartition(f"</{tag}")
        if opening and closing:  # alone, it may be C++: #include <memory>
            prompt = f"{before}\n{after.partition('>')[2]}"
    return limits.ends_of(prompt).replace("\ufeff", "").strip()
