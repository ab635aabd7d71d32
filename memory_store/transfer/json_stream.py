"""Reads JSON an item at a time, so that a file of any size takes the memory of its largest item."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError

_CHUNK_CHARS = 500_000
_LONGEST_TOKEN = 12
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


def parse_json_items(text: str) -> list[Any]:
    return list(json_items(io.StringIO(text)))


def json_items(stream: TextIO) -> Iterator[Any]:
    """The items of an array; or one document, or several in a row as in JSON Lines."""
    window = _Window(stream)
    if window.next_character() == "[" and not window.opens_lines_of_arrays():
        window.take("[")
        while window.next_character() != "]":
            yield window.value()
            if window.next_character() != "]":
                window.take(",")
        window.take("]")
    while window.next_character():
        yield window.value()


class _Window:
    """The part of a stream that is being decoded. The standard decoder is used since it takes half an emoji."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._text, self._at, self._decoder = stream, "", 0, json.JSONDecoder()
        self._lines_before = self._columns_before = 0

    def next_character(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def opens_lines_of_arrays(self) -> bool:
        try:
            after = _NOT_SPACE.search(self._text, self._decoder.raw_decode(self._text, self._at)[1])
        except (RecursionError, ValueError):
            return False
        return after is not None

    def take(self, character: str) -> None:
        if self.next_character() != character:
            raise self._invalid(self._at, f"Expecting {character!r} delimiter")
        self._at += 1

    def value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _LONGEST_TOKEN
                if not (may_go_on and self._read_more()):
                    raise self._invalid(error.pos, error.msg) from None
            except (RecursionError, ValueError):
                raise InvalidInputError("its JSON is nested too deeply, or holds too long a number.") from None
            else:
                if end <= len(self._text) - _LONGEST_TOKEN or not self._read_more():  # a number may go on
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        if (held := len(self._text) - self._at) > limits.JSON_ITEM_CHARS:
            raise InvalidInputError(
                f"one item of its JSON is past the limit of {limits.JSON_ITEM_CHARS // 10**6:,} MB."
            )
        if more := self._stream.read(max(held, _CHUNK_CHARS)):
            self._lines_before, self._columns_before = self._place(self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _place(self, at: int) -> tuple[int, int]:
        lines = self._text.count("\n", 0, at)
        return self._lines_before + lines, at - self._text.rfind("\n", 0, at) - 1 + (
            0 if lines else self._columns_before
        )

    def _invalid(self, at: int, problem: str) -> InvalidInputError:
        line, column = self._place(at)
        hint = " Is the file cut short?" if problem.startswith("Unterminated") or at >= len(self._text) else ""
        return InvalidInputError(f"line {line + 1}, column {column + 1} is not valid JSON: {problem}.{hint}")
