"""Changes another program's settings file, in JSON or TOML, and keeps all else in it."""

import difflib
import json
import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ltm.coding import codex_config
from ltm.coding.clients import Client, Document
from ltm.memory_store import files
from ltm.memory_store.errors import StoreError

_MOST_BYTES = 10_000_000
_BOM = "\ufeff".encode()


class Edit(NamedTuple):
    diff: list[str]
    """Only the lines that change, since others may hold keys. Empty if there is nothing to do."""
    content: bytes | None
    """None removes the file."""
    backs_up: bool = False


class SettingsFile:
    def __init__(self, client: Client, path: Path) -> None:
        self._entry, self._is_toml, self.path = client.entry, client.path().suffix == ".toml", path
        self._target = path.resolve()  # a link into a folder of dotfiles stays a link
        self.backup = path.with_name(f"{path.name}.before-ltm")
        """It is empty if there was no file."""
        self._data = files.read_bytes(path, missing_ok=True, limit=_MOST_BYTES)
        self._text = self._decoded(self._data)

    def adding(self, command: Sequence[str]) -> Edit:
        self._entry.add(document := self._parsed(self._text), command)
        is_the_first = not self.backup.exists() or self._parsed(self._text) == self._without_ltm(self._text)
        text = self._dumped(document, self._text)
        return Edit(self._diff(text), self._encoded(text), is_the_first)

    def undoing(self) -> Edit:
        """Back to the very bytes that it had, unless something else in it has changed since."""
        text = self._dumped(self._without_ltm(self._text), self._text)
        if self.backup.exists() and self._data:
            data = files.read_bytes(self.backup, limit=_MOST_BYTES)
            before = self._decoded(data)
            if self._lines(self._dumped(self._without_ltm(before), before)) == self._lines(text):
                return Edit(self._diff(before), data or None)
        return Edit(self._diff(text), self._encoded(text))

    def write(self, edit: Edit, *, is_undo: bool) -> None:
        if files.read_bytes(self.path, missing_ok=True, limit=_MOST_BYTES) != self._data:
            raise StoreError("it was changed meanwhile. Run the command again.")
        if self._target.exists() and not os.access(self._target, os.W_OK):
            raise StoreError("it is read-only.")
        self._target.parent.mkdir(parents=True, exist_ok=True)
        if edit.backs_up:
            files.write_durably(self.backup, self._data)
        if edit.content is None and not self.path.is_symlink():
            self.path.unlink()
        else:
            with tempfile.TemporaryDirectory(dir=self._target.parent) as folder:
                files.write_durably(staged := Path(folder, "new"), edit.content or b"")
                if self._target.exists():
                    shutil.copymode(self._target, staged)
                files.replace(staged, self._target)
        if is_undo:
            self.backup.unlink(missing_ok=True)

    def _decoded(self, data: bytes) -> str:
        return files.decode(data, self.path).removeprefix("\ufeff").replace("\r\n", "\n") if data else ""

    def _parsed(self, text: str) -> Document:
        try:
            document = tomllib.loads(text) if self._is_toml else json.loads(text.strip() or "{}")
        except (ValueError, RecursionError) as error:
            kind = "TOML" if self._is_toml else "JSON, which has no comments and no comma at the end of a list"
            raise StoreError(f"it is not valid {kind}: {error}.") from None
        if not isinstance(document, dict):
            raise StoreError("it does not hold a JSON object.")
        return document

    def _without_ltm(self, text: str) -> Document:
        self._entry.remove(document := self._parsed(text))
        return document

    def _lines(self, text: str) -> list[str]:
        """With comments, and without blank lines. JSON is laid out as ltm would write it."""
        if not self._is_toml:
            text = self._dumped(document, text) if (document := self._parsed(text)) else ""
        return [line for line in text.splitlines() if line.strip()]

    def _dumped(self, document: Document, made_from: str) -> str:
        if self._is_toml:
            return codex_config.rewritten(made_from, document)
        indent = re.search(r"^[ \t]+(?=\S)", self._text, re.MULTILINE)
        return json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"

    def _encoded(self, text: str) -> bytes:
        text = text.replace("\n", "\r\n" if b"\r\n" in self._data else "\n")
        return _BOM * self._data.startswith(_BOM) + text.encode(errors="backslashreplace")

    def _diff(self, text: str) -> list[str]:
        # A line that only gains a comma is not shown as changed.
        before, after = self._lines(self._text), self._lines(text)
        first, second = ([line.rstrip(",") for line in lines] for lines in (before, after))
        changes = difflib.SequenceMatcher(None, first, second, autojunk=False).get_opcodes()
        return [
            line
            for tag, start, end, new_start, new_end in changes
            if tag != "equal"
            for line in (*(f"- {old}" for old in before[start:end]), *(f"+ {new}" for new in after[new_start:new_end]))
        ]
