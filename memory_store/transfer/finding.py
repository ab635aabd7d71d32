"""Finds the files to import in a path, which may be a file, a folder or an archive, or in an upload."""

import io
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.transfer.items import Skipped

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdc")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".af")
TABLE_SUFFIXES = (".csv", ".tsv")
_ARCHIVE_SUFFIXES = (".zip", ".dms")
_READ_IN_A_FOLDER = (".txt", *MARKDOWN_SUFFIXES, *JSON_SUFFIXES, *TABLE_SUFFIXES, *_ARCHIVE_SUFFIXES)
OTHER_FORMATS = (
    "pdf doc docx odt rtf pages xls xlsx ods numbers ppt pptx epub html htm mhtml xml enex opml yaml yml toml eml ics"
    " vcf"
).split()
# The rest of an export is account data and uploads, which are nobody's memories.
_OF_AN_EXPORT = re.compile(
    r"(^|/)(conversations(-\d+)?|memories|projects|export_manifest|(memories|projects)/[^/]+)\.json$", re.IGNORECASE
)
_BESIDE_AN_EXPORT = {"chat.html", "user.json", "users.json", "export_manifest.json"}
_ACCOUNT_FILES = ("message_feedback.json", "shared_conversations.json", "user.json", "users.json")
_UPLOAD = re.compile(r"(^|/)file[-_]|-files-\d+\.zip$")
_OTHER_FILES = "an export's uploads and account files"
_OF_A_PROJECT = re.compile(
    r"((dev[-_]|test[-_])?(requirements|constraints)([-_.].*)?|CMakeLists|CMakeCache|robots)\.txt"
    r"|(LICEN[CS]E|COPYING|NOTICE)([-_.].*)?\.(txt|md)"
    r"|(package(-lock)?|composer|[jt]sconfig(\..*)?)\.json"
)
NOT_READ = "files that ltm does not read"
UNREADABLE = (OSError, EOFError, NotImplementedError, RuntimeError, zipfile.BadZipFile, zlib.error)


class NotReadError(InvalidInputError):
    """A file of another kind. Alone it is refused, and among others it is skipped."""


class File(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]
    is_among_others: bool = False
    folders: tuple[str, ...] = ()
    """Those that it is in, below the one that is imported."""


class Upload(NamedTuple):
    """A file that was sent, and has no path here."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    saved_at: float

    def __str__(self) -> str:
        return self.name


def files_in(path: Path | Upload, opened: ExitStack, is_among_others: bool) -> Iterator[File | Skipped]:
    """Archives stay open for as long as `opened` does."""
    if isinstance(path, Path) and path.is_dir():
        yield from _in_folder(path, opened)
    elif is_among_others and path.name in _ACCOUNT_FILES:
        yield Skipped(_OTHER_FILES)
    elif isinstance(path, Upload):
        yield from _unpacked(File(path.name, path.size, path.open, is_among_others), opened)
    elif path.is_file():
        yield from _unpacked(_on_disk(path, is_among_others), opened)
    else:  # a pipe can be read only once
        data = files.read_bytes(path)
        yield from _unpacked(File(str(path), len(data), partial(io.BytesIO, data)), opened)


def _is_of_an_export(name: str) -> bool:
    return bool(_OF_AN_EXPORT.search(name)) and not _UPLOAD.search(name)


def _on_disk(path: Path, is_among_others: bool) -> File:
    return File(str(path), path.stat().st_size, lambda: path.open("rb"), is_among_others)


def _in_folder(top: Path, opened: ExitStack) -> Iterator[File | Skipped]:
    def refuse(error: OSError) -> None:
        raise error

    exports: list[Path] = []
    for where, folders, names in os.walk(top, onerror=refuse):
        folder = Path(where)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX", "node_modules")))
        if {"memory.db", "MemFile.txt"} <= {*names} or any(folder.glob("users/*/MemFile.txt")):  # a home of ltm's
            yield from (Skipped("another user's or a space's", name) for name in folders if name in ("users", "spaces"))
            folders[:], names = [], [name for name in names if name == "MemFile.txt"]
        if _BESIDE_AN_EXPORT.intersection(names) and any(map(_OF_AN_EXPORT.search, names)):
            exports.append(folder)
        for path in (folder / name for name in sorted(names) if not name.startswith(".")):
            is_a_note = folder in exports and path.suffix in (".txt", ".md") and not _UPLOAD.search(path.name)
            export = next(filter(path.is_relative_to, exports), None)
            if export and not is_a_note and not _is_of_an_export(path.relative_to(export).as_posix()):
                yield Skipped(_OTHER_FILES)
            elif _OF_A_PROJECT.fullmatch(path.name):
                yield Skipped("a software project's own files", str(path.relative_to(top)))
            elif path.suffix.lower() not in _READ_IN_A_FOLDER or not path.is_file():
                yield Skipped(NOT_READ, str(path.relative_to(top)))
            else:
                yield from _unpacked(_on_disk(path, True)._replace(folders=folder.relative_to(top).parts), opened)


def _unpacked(file: File, opened: ExitStack, depth: int = 0) -> Iterator[File | Skipped]:
    name = file.name.lower()
    with file.open() as stream:
        is_archive = name.endswith(_ARCHIVE_SUFFIXES) or stream.read(4) == b"PK\3\4"
    if not is_archive or Path(name).suffix[1:] in OTHER_FORMATS:  # a Word file is an archive too
        yield file
        return
    try:
        found = list(_in_archive(file, opened, depth))
    except UNREADABLE as error:
        raise InvalidInputError(
            f"the archive {files.last_part(file.name)} cannot be read ({error}). Is it whole, and without a password?"
        ) from None
    if any(isinstance(each, File) for each in found):
        yield from found
    elif file.is_among_others:
        yield Skipped(NOT_READ, files.last_part(file.name))
    else:
        raise InvalidInputError(
            "it is an archive with no conversations.json or memories.json in it. If it is one part of an export, "
            "import all parts together. If it holds your own notes, unpack it and import the folder."
        )


def _in_archive(file: File, opened: ExitStack, depth: int) -> Iterator[File | Skipped]:
    if depth >= limits.ARCHIVE_DEPTH or (depth and file.size > limits.JSON_BYTES):
        raise InvalidInputError(
            f"it holds archives past the limit of {limits.ARCHIVE_DEPTH} levels or {limits.JSON_BYTES // 10**6:,} MB."
        )
    stream = opened.enter_context(file.open())
    if depth:  # in a compressed stream, each step back would unpack it from the start
        copy = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        stream = copy
    archive = opened.enter_context(zipfile.ZipFile(stream))
    members = [each for each in archive.infolist() if not each.is_dir() and not each.filename.startswith("__MACOSX")]
    others = 0
    for member in sorted(members, key=lambda each: each.filename):
        name = member.filename
        inner = File(f"{file.name}/{name}", member.file_size, partial(archive.open, member), True)
        if _is_of_an_export(name):
            if not member.file_size:
                raise InvalidInputError(f"its {name} is empty, so the archive is damaged.")
            yield inner
        elif name.lower().endswith(_ARCHIVE_SUFFIXES) and not _UPLOAD.search(name):
            yield from _unpacked(inner, opened, depth + 1)
        else:
            others += 1
    yield Skipped(_OTHER_FILES, times=others)
