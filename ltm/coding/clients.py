"""Where each client keeps its settings, and what ltm's entry in them is."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from ltm.coding import codex_config
from ltm.coding.event import EVENTS
from ltm.memory_store.errors import StoreError

Document = dict[str, Any]
_TIMEOUT_SECONDS = 10


class Hooks:
    """Claude Code runs a command at each of some events."""

    arguments = ("hook", "claude-code")

    def add(self, document: Document, command: Sequence[str]) -> None:
        own = {"type": "command", "command": shlex.join(command)}
        for event in EVENTS:
            groups = _part(_part(document, "hooks", {}), event, [])
            hooks = [hook for group in groups for hook in self._hooks(group)]
            if found := list(filter(self._is_ours, hooks)):
                found[0].update(own)
            elif "ltm hook claude-code" not in str(hooks):  # within a command of the user's own, it stays theirs
                groups.append({"hooks": [own | {"timeout": _TIMEOUT_SECONDS}]})

    def remove(self, document: Document) -> None:
        events = _part(document, "hooks", {})
        for event in EVENTS:
            groups = _part(events, event, [])
            for group in [group for group in groups if any(map(self._is_ours, self._hooks(group)))]:
                group["hooks"] = [hook for hook in group["hooks"] if not self._is_ours(hook)]
                if not group["hooks"]:
                    groups.remove(group)
            _drop_if_empty(events, event)
        _drop_if_empty(document, "hooks")

    def _hooks(self, group: object) -> list[Any]:
        """Only if they run at every such event."""
        is_general = isinstance(group, dict) and group.get("matcher") in (None, "", "*")
        return hooks if is_general and isinstance(group, dict) and isinstance(hooks := group.get("hooks"), list) else []

    def _is_ours(self, hook: object) -> bool:
        """It runs ltm and nothing else, as `add` writes it."""
        command = str(hook.get("command")) if isinstance(hook, dict) else ""
        try:
            words = shlex.split(command)
        except ValueError:
            return False
        program = words[3:] if words[1:4] == ["-P", "-m", "ltm"] else words
        is_ltm = tuple(program[1:3]) == self.arguments and Path(program[0]).stem == "ltm"
        return is_ltm and shlex.join(words) == command


class McpServers:
    arguments = ("mcp",)

    def __init__(self, key: str) -> None:
        self._key = key

    def add(self, document: Document, command: Sequence[str]) -> None:
        """Whatever else the user has put in the entry, such as `env`, stays."""
        own = {"command": command[0], "args": list(command[1:])}
        if "url" in (entry := _part(_part(document, self._key, {}), "ltm", {})):
            raise StoreError("it already has a server called ltm, at a URL. Remove that first, or keep it.")
        entry.update(own)

    def remove(self, document: Document) -> None:
        if "url" not in _part(servers := _part(document, self._key, {}), "ltm", {}):
            del servers["ltm"]
        _drop_if_empty(document, self._key)


class CodexServers(McpServers):
    """Codex leaves out of a turn any server that takes over a second to start, which loading the MCP SDK can.

    Marking ltm as `required` would stop Codex from starting whenever ltm cannot.
    """

    _MILLISECONDS = 5_001  # an odd number, so that undoing can tell it from the user's own

    def add(self, document: Document, command: Sequence[str]) -> None:
        document.setdefault(codex_config.WAIT, self._MILLISECONDS)
        super().add(document, command)

    def remove(self, document: Document) -> None:
        if document.get(codex_config.WAIT) == self._MILLISECONDS:
            del document[codex_config.WAIT]
        super().remove(document)


class Client(NamedTuple):
    title: str
    path: Callable[[], Path]
    entry: Hooks | McpServers


def _part(holder: Document, name: str, empty: Any) -> Any:
    if holder.get(name) is None:
        holder[name] = empty
    if not isinstance(holder[name], type(empty)):
        raise StoreError(f"its `{name}` is not {'a list' if empty == [] else 'an object'}.")
    return holder[name]


def _drop_if_empty(holder: Document, name: str) -> None:
    if not holder[name]:
        del holder[name]


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual).expanduser()


CLIENTS = {
    "claude-code": Client("Claude Code", lambda: _folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json", Hooks()),
    "claude-desktop": Client(
        "Claude Desktop",
        lambda: platformdirs.user_config_path("Claude", appauthor=False, roaming=True) / "claude_desktop_config.json",
        McpServers("mcpServers"),
    ),
    "codex": Client(
        "Codex", lambda: _folder("CODEX_HOME", ".codex") / "config.toml", CodexServers(codex_config.SERVERS)
    ),
    "cursor": Client("Cursor", lambda: Path.home() / ".cursor" / "mcp.json", McpServers("mcpServers")),
}
