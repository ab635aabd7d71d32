"""Reads a large JSON file an item at a time, so that only one is ever parsed in memory."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

from ltm.memory_store.errors import InvalidInputError

_SPACE = re.compile(r"\s*")


def json_items(text: str) -> Iterator[Any]:
    """The items of an array; or one document, or several in a row as in JSON Lines."""
    try:
        position = _after_space(text, 0)
        if text.startswith("[", position) and not re.match(r"[^\n]*\]\s*\n\s*\[", text[: 10**6]):
            position = yield from _array(text, position + 1)
        while position < len(text):
            document, position = _value(text, position)
            yield document
    except json.JSONDecodeError as error:
        raise InvalidInputError(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise InvalidInputError("its JSON is nested too deeply, or holds too long a number.") from None


def _array(text: str, position: int) -> Generator[Any, None, int]:
    position = _after_space(text, position)
    is_over = text.startswith("]", position)
    while not is_over:
        item, position = _value(text, position)
        yield item
        is_over = text.startswith("]", position)
        if not is_over and not text.startswith(",", position):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
        position = position if is_over else _after_space(text, position + 1)
    return _after_space(text, position + 1)


def _value(text: str, position: int) -> tuple[Any, int]:
    value, end = json.JSONDecoder().raw_decode(text, position)
    return value, _after_space(text, end)


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
