"""What the user typed at the chat's prompt, kept for the up arrow: one JSON string a line, secrets masked."""

import json
from collections.abc import Iterable
from contextlib import suppress

from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.storage import Storage

_LINES_KEPT = 1_000
_LONGEST_KEPT = 10_000


class InputHistory:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def read(self) -> list[str]:
        entries = []
        for line in self._storage.typed().splitlines():
            with suppress(ValueError):  # a line cut short by a crash
                entries.append(str(json.loads(line)))
        return entries

    def append(self, entry: str) -> None:
        if not self._storage.read_only and len(entry) <= _LONGEST_KEPT:
            with self._storage.locked():
                self.write([*self.read(), mask_secrets(entry)][-_LINES_KEPT:])

    def write(self, entries: Iterable[str]) -> None:
        lines = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
        self._storage.set_typed(lines.encode(errors="replace"))
