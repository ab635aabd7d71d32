"""Private folders, durable writes and text decoding."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TypeVar

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.owners import DEFAULT_USER, Owner

T = TypeVar("T")

# On Windows, a reader or a virus scanner blocks a rename for a moment, and a rename blocks a reader.
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1) if os.name == "nt" else ()
# Chinese in UTF-16 holds short runs like this by chance, so one that does not end the file must be longer.
_ASCII_LINE = re.compile(rb"[ -~]{4}(?:\r?\n)+\Z|[ -~]{12}\r?\n(?!\0)")
_UNSAFE_IN_A_NAME = re.compile(r"[^a-z0-9_@.-]|^\.|\.$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).")


def folder_of(home: Path, owner: Owner) -> Path:
    """A folder of this user's or space's own inside `home`, also where file names ignore case."""
    if owner == Owner(DEFAULT_USER):
        return home
    name = _UNSAFE_IN_A_NAME.sub(lambda match: "".join(f"%{byte:02x}" for byte in match[0].encode()), owner.name)
    if len(name) > 100:
        name = f"{name[:60]}~{hashlib.sha256(owner.name.encode()).hexdigest()[:32]}"
    return home / ("spaces" if owner.is_space else "users") / name


def make_private_folder(folder: Path) -> None:
    for missing in reversed([path for path in (folder, *folder.parents) if not path.is_dir()]):
        missing.mkdir(mode=0o700, exist_ok=True)


def private_opener(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def write_durably(path: Path, data: bytes) -> None:
    with open(path, "wb", opener=private_opener) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace(source: Path, target: Path) -> None:
    _patiently(lambda: source.replace(target))


def _patiently(action: Callable[[], T]) -> T:
    for pause in _PAUSES:
        try:
            return action()
        except PermissionError:
            time.sleep(pause)
    return action()


def sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def stamp(*paths: Path) -> tuple[object, ...] | None:
    """Equal to an earlier stamp only if none of the files has changed. None when that cannot be told."""
    now, stamps = time.time_ns(), []
    for path in paths:
        try:
            found = path.stat()
        except OSError:
            return None
        # A second write within one tick of the file system's clock would leave the times as they are.
        tick = 10**8 if found.st_mtime_ns % 10**9 else 3 * 10**9
        if now - max(found.st_mtime_ns, found.st_ctime_ns) < tick:
            return None
        stamps.append((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    return tuple(stamps)


def last_changed(path: Path) -> float:
    """A folder's own time misses an edit of a file in it, and `st_mtime` misses a file that was moved into place."""
    inside = (Path(where, name) for where, folders, names in os.walk(path) for name in (*folders, *names))
    latest = 0.0
    for each in chain([path], inside):
        with suppress(OSError):  # a link to nothing
            found = each.stat()
            latest = max(latest, found.st_mtime, found.st_ctime)
    return latest


def read_bytes(path: Path, *, missing_ok: bool = False, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        with _patiently(lambda: path.open("rb")) as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            data = b"" if size > limit else file.read((size or limit) + 1)
            if size < len(data) <= limit:
                data += file.read(limit + 1 - len(data))
    except OSError as error:
        if missing_ok and isinstance(error, FileNotFoundError) and not path.is_symlink():
            return b""
        raise StoreError(f"Cannot read {path}: {error.strerror}.") from error
    if max(size, len(data)) > limit:
        raise StoreError(f"{path} is larger than the limit of {limit // 10**6} MB.")
    return data


def decode(data: bytes, name: object, encoding: str | None = None) -> str:
    """Decode Unicode in any of its usual forms. Legacy encodings cannot be told apart, so they are refused."""
    from charset_normalizer import from_bytes

    # Nearly any bytes are valid UTF-16, so without a byte-order mark it is a candidate only where many are NUL.
    forms = ["utf_8", "utf_16", "utf_32", *(["utf_16_le", "utf_16_be"] if data.count(0) > len(data) / 8 else [])]
    try:
        text = data.decode(encoding) if encoding else from_bytes(data, cp_isolation=forms).best()
    except LookupError:
        raise InvalidInputError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeDecodeError as error:
        raise StoreError(f"{name} is not valid {encoding}, at byte {error.start:,}.") from None
    if text is None:
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise StoreError(
            f"{name} is not valid UTF-8 on line {line}. "
            "It may be in a legacy encoding such as Windows-1252: save it as UTF-8."
        )
    if "\0" in str(text):
        raise StoreError(f"{name} is not a text file: it holds NUL bytes.")
    # Windows PowerShell writes UTF-16, and another tool's appended line would be read as Chinese.
    if 0 in data and _ASCII_LINE.search(data[-2000:]):
        raise StoreError(f"{name} mixes UTF-16 with text in another encoding at its end. Save it as UTF-8.")
    return str(text).removeprefix("\ufeff")


def last_part(name: str) -> str:
    """Of a path of any system, or of a model's name. It tells others nothing of this machine's folders."""
    return name.replace("\\", "/").rpartition("/")[2]
