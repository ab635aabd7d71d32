"""What the user typed at the chat's prompt, kept for the up arrow: one JSON string a line, secrets masked."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from ltm.memory_store.backends.base import Storage
from ltm.memory_store.language.off_the_record import is_off_the_record
from ltm.memory_store.language.secrets import Masker

_LINES_KEPT = 1_000
_LONGEST_KEPT = 10_000
_COMMAND_WITH_A_WORD = re.compile(r"/[A-Za-z]+\s+(\w+)")


class InputHistory:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._masker = storage, Masker()

    def read(self) -> list[str]:
        entries = []
        for line in self._storage.input_log.read().splitlines():
            with suppress(ValueError):  # a line cut short by a crash
                entries.append(str(json.loads(line)))
        return entries

    def append(self, entry: str, reply_before: str = "") -> None:
        if self._storage.read_only or len(entry) > _LONGEST_KEPT or is_off_the_record(entry):
            return
        self._masker.follow(reply_before)
        safe = entry if self._names_an_id(entry) else self._masker.mask(entry)
        with self._storage.locked():
            if (entries := self.read())[-1:] != [safe]:
                self.write([*entries, safe][-_LINES_KEPT:])

    def write(self, entries: Iterable[str]) -> None:
        lines = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
        self._storage.input_log.write(lines.encode(errors="replace"))

    def _names_an_id(self, entry: str) -> bool:
        """Whether it is a command with the id of a fact or a conversation, which looks much like a password."""
        match = _COMMAND_WITH_A_WORD.fullmatch(entry)
        return match is not None and self._storage.peek(
            lambda journal: (
                journal.knows(match[1])
                or any(each.session.startswith(match[1]) for each in journal.messages.conversations())
            )
        )
