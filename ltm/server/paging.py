"""Pages of a list that may change between two requests."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from ltm.memory_store.errors import ConflictError

T = TypeVar("T")


def page_of(items: Sequence[T], key: Callable[[T], str], limit: int, cursor: str | None) -> tuple[list[T], str | None]:
    """A cursor names the items on both sides of the cut, so either may be deleted and none is skipped or repeated."""

    def mark(item: T) -> str:
        return hashlib.blake2b(key(item).encode(), digest_size=8).hexdigest()

    start = 0
    if cursor:
        last, following = cursor[:16], cursor[16:]
        places = (place + (seen == last) for place, seen in enumerate(map(mark, items)) if seen in (last, following))
        if (start := next(places, -1)) < 0:
            raise ConflictError("The list has changed around that cursor. Start again without one.")
    end = start + limit
    return list(items[start:end]), mark(items[end - 1]) + mark(items[end]) if end < len(items) else None
