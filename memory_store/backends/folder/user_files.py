"""The files in one user's folder, beside the memory file and its databases."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from ltm.memory_store import files
from ltm.memory_store.errors import StoreError
from ltm.memory_store.owners import DEFAULT_USER, Owner

NAME_FILE = "user.txt"
"""Holds a user's name where it is too long to be the folder's."""
WAITING = "waiting"
"""The folder that names the users with queued messages, so that a server need not look at every user."""
_OURS = ("memory.db.damaged-*", "*editing-????????.txt*")
_EDITORS = (
    "{name}~",
    "{name}.~*~",
    "{name}.save",
    "{name}.save.[0-9]",
    ".{name}.sw?",
    ".{name}.un~",
    ".{name}.kate-swp",
    "#{name}#",
)


def holds_a_memory(folder: Path) -> bool:
    return (folder / "MemFile.txt").is_symlink() or (folder / "MemFile.txt").exists() or (folder / "memory.db").exists()


class FolderFiles:
    def __init__(self, home: Path, owner: Owner) -> None:
        self.folder = folder = files.folder_of(home, owner)
        self.memory_file, self.input_history = folder / "MemFile.txt", folder / "input-history.jsonl"
        self.name_file = folder / NAME_FILE if folder != home and "~" in folder.name else None

    def owned(self) -> list[Path]:
        databases = (self.folder / f"{name}.db{end}" for name in ("memory", "index") for end in ("", "-journal"))
        target = self.memory_file.resolve()
        leftovers = target.parent.glob(f".{target.name}.*.new")
        kept = (self.memory_file, *databases, self.input_history, self.name_file, *self.stray_copies(), *leftovers)
        return [path for path in kept if path and path.exists()]

    def stray_copies(self) -> list[Path]:
        return self._beside_the_file(_EDITORS, _OURS)

    def backups(self) -> list[Path]:
        return sorted({*self._beside_the_file(["*{name}*", "{stem}.*"], ["*MemFile*"])} - {*self.owned()})

    def editing_folder(self) -> AbstractContextManager[Path]:
        return nullcontext(self.folder)

    def _beside_the_file(self, by_its_name: Iterable[str], in_its_folder: Iterable[str]) -> list[Path]:
        """If the file is a link, an editor may have worked on the target, under that name and in that folder."""
        found = {path for pattern in in_its_folder for path in self.folder.glob(pattern)}
        target = self.memory_file.resolve()
        for file in (self.memory_file, target) if self.memory_file.is_symlink() else (self.memory_file,):
            names = {"name": glob.escape(file.name), "stem": glob.escape(file.stem)}
            found |= {path for pattern in by_its_name for path in file.parent.glob(pattern.format(**names))}
        distinct = {path.parent.resolve() / path.name: path for path in sorted(found)}
        return [path for path in distinct.values() if path.is_file() and path.resolve() != target]


class InputFile:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> bytes:
        return files.read_bytes(self._path, missing_ok=True)

    def write(self, data: bytes) -> None:
        files.write_durably(self._path, data)


class FileLease:
    def __init__(self, home: Path, owner: Owner) -> None:
        self._user, self._folder = owner.name, files.folder_of(home, owner)
        # No server works on a space's queue, and the mark of a user of the same name must be left alone.
        name = DEFAULT_USER if self._folder == home else self._folder.name
        self._mark = None if owner.is_space else home / WAITING / name

    @contextmanager
    def hold(self) -> Iterator[bool]:
        from filelock import FileLock, Timeout

        with ExitStack() as stack:
            try:
                files.make_private_folder(self._folder)
                held = stack.enter_context(FileLock(self._folder / ".learning.lock", timeout=0, mode=0o600))
            except Timeout:
                held = None
            except OSError as error:
                raise StoreError(f"Cannot write in {self._folder}: {error.strerror}.") from error
            yield held is not None

    def mark_waiting(self, is_waiting: bool) -> None:
        if self._mark is None:
            return
        if not is_waiting:
            self._mark.unlink(missing_ok=True)
        elif files.read_bytes(self._mark, missing_ok=True) != self._user.encode():
            files.make_private_folder(self._mark.parent)
            files.write_durably(self._mark, self._user.encode())
            files.sync_folder(self._mark.parent)
