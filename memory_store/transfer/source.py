"""One file as an importer sees it: as text, or as a stream of JSON items."""

import io
import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import PurePath
from typing import IO, Any

import filetype

from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.transfer.finding import JSON_SUFFIXES, OTHER_FORMATS, File, NotReadError
from ltm.memory_store.transfer.json_stream import json_items

_STREAMED_FROM_BYTES = 1_000_000
_HEAD_BYTES, _ITEMS_SNIFFED = 8_192, 5
_OPENS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{"\]]|\[\s*\[\s*\{|"\{\\)')
_OPENS_AS_MARKUP = re.compile(rb"\W*<(?:!doctype |\?)?(html|xml)\b", re.IGNORECASE)
_NAME_IT = "Or name its encoding, as in --encoding windows-1252."


class Source:
    def __init__(self, file: File, stream: IO[bytes], encoding: str | None, advance: Callable[[int], None]) -> None:
        """`advance` is told how many more bytes have been read."""
        self.path, self.is_among_others, self.folders = PurePath(file.name), file.is_among_others, file.folders
        self.suffix = self.path.suffix.lower()
        """The content tells the format, and this decides where that leaves doubt."""
        self._stream, self._encoding, self._advance = stream, encoding, advance
        self._head = stream.read(_HEAD_BYTES)
        stream.seek(0)
        if other := _other_format(self.suffix, self._head):
            raise NotReadError(
                f"it is in the format {other.upper()}, which ltm does not read. Save it as plain text, Markdown or CSV."
            )
        self._is_streamed = self.suffix in JSON_SUFFIXES and file.size > _STREAMED_FROM_BYTES
        if file.size > (limit := limits.JSON_BYTES if self._is_streamed else limits.FILE_BYTES):
            raise InvalidInputError(f"it is larger than the limit of {limit // 10**6:,} MB.")

    @cached_property
    def text(self) -> str:
        """JSON that is large has none, and is read through `items`."""
        if self._is_streamed:
            return ""
        try:
            text = files.decode(self._stream.read(), "it", self._encoding)
        except StoreError as error:
            raise InvalidInputError(f"{error} {_NAME_IT}" if "UTF-8" in str(error) else str(error)) from None
        pipe_format.refuse_conflict(text, self.path)
        fenced = re.fullmatch(r"\s*```\w*[ \t]*\r?\n((?:(?!\n```).)*\n)```\s*", text, re.DOTALL)  # out of a chat
        return "\n" + fenced[1] if fenced else text

    @cached_property
    def lines(self) -> list[str]:
        return re.split(r"\r\n?|\n", self.text)

    @cached_property
    def note(self) -> str:
        """The text, without what comes along when it is copied from a web page or a terminal."""
        return re.sub(r"\x1b\[[\d;]*m|[\u200b\ufeff]", "", "\n".join(self.lines)).replace("\u00a0", " ")

    @property
    def is_json(self) -> bool:
        return self.suffix in JSON_SUFFIXES or bool(_OPENS_AS_JSON.match(self.text))

    @cached_property
    def first_items(self) -> list[Any]:
        """A few, to tell the format by. None of them if it is not JSON."""
        return list(islice(self._items, _ITEMS_SNIFFED)) if self.is_json else []

    def has(self, *keys: str) -> bool:
        """Whether one of the first items is an object with all these keys."""
        return any(isinstance(item, dict) and all(key in item for key in keys) for item in self.first_items)

    def items(self) -> Iterator[Any]:
        """All of them, once."""
        return chain(self.first_items, self._items)

    @cached_property
    def _items(self) -> Iterator[Any]:
        return self._streamed() if self._is_streamed else json_items(io.StringIO(self.text))

    def _streamed(self) -> Iterator[Any]:
        encoding, done = self._encoding or json.detect_encoding(self._head), 0
        try:
            with io.TextIOWrapper(self._stream, encoding) as text:
                for item in json_items(text):
                    self._advance(self._stream.tell() - done)
                    done = self._stream.tell()
                    yield item
        except LookupError:
            raise InvalidInputError(f"Unknown encoding {encoding!r}.") from None
        except UnicodeError:
            raise InvalidInputError(f"it is not valid {encoding}. Save it as UTF-8. {_NAME_IT}") from None


def _other_format(suffix: str, head: bytes) -> str | None:
    if suffix[1:] in OTHER_FORMATS:
        return suffix[1:]
    if markup := _OPENS_AS_MARKUP.match(head):
        return markup[1].decode()
    kind: str | None = filetype.guess_extension(head)
    # A text may open with the letters of a signature, as "BMW" does with a bitmap's.
    return kind if kind in OTHER_FORMATS or re.search(rb"[\0-\x08]", head) else None
