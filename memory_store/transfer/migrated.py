"""What earlier migrations between one folder and one database have copied, in one direction."""

import hashlib
import os

from ltm.memory_store import files
from ltm.memory_store.backends.base import Backend
from ltm.memory_store.errors import StoreError
from ltm.memory_store.owners import Owner


class Migrated:
    """Users, spaces and the ids of tokens. Each is kept as a hash, so that the file lists no erased user's name."""

    def __init__(self, source: Backend, target: Backend) -> None:
        folder = source.folder or target.folder
        assert folder, "one end of a migration is a folder"
        self._path, self._route = folder / "migrated.log", f"{source.identity()}>{target.identity()}"
        self._hashes = set(files.read_bytes(self._path, missing_ok=True).split())

    def __contains__(self, copied: Owner | str) -> bool:
        return self._hash(copied) in self._hashes

    def add(self, *copied: Owner | str) -> None:
        if not (new := set(map(self._hash, copied)) - self._hashes):
            return
        try:
            with open(self._path, "ab", opener=files.private_opener) as file:
                file.write(b"".join(b"\n" + each for each in new))  # a line that was cut short spoils no other
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise StoreError(f"Cannot write {self._path}: {error.strerror}.") from error
        self._hashes |= new

    def _hash(self, copied: Owner | str) -> bytes:
        kind, name = ("token", copied) if isinstance(copied, str) else (("user", "space")[copied.is_space], copied.name)
        return hashlib.sha256(f"{self._route} {kind} {name}".encode(errors="replace")).hexdigest().encode()
