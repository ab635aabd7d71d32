"""What the user typed at the chat's prompt, kept for the up arrow: one JSON string a line, secrets masked."""

import json
from collections.abc import Iterable
from contextlib import suppress

from ltm.memory_store import files
from ltm.memory_store.folder import Folder
from ltm.memory_store.language.secrets import mask_secrets

_LINES_KEPT = 1_000
_LONGEST_KEPT = 10_000


class InputHistory:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.path = folder.path / "input-history.jsonl"

    def read(self) -> list[str]:
        entries = []
        for line in files.read_bytes(self.path, missing_ok=True).splitlines():
            with suppress(ValueError):  # a line cut short by a crash
                entries.append(str(json.loads(line)))
        return entries

    def append(self, entry: str) -> None:
        if not self._folder.read_only and len(entry) <= _LONGEST_KEPT:
            with self._folder.locked():
                self.write([*self.read(), mask_secrets(entry)][-_LINES_KEPT:])

    def write(self, entries: Iterable[str]) -> None:
        lines = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
        files.write_durably(self.path, lines.encode(errors="replace"))
