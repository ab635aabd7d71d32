"""What all parts of `Memory` share: the wiring, the way to a space, and the async form of a call."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from copy import copy
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar

from ltm.memory_store import limits
from ltm.wiring import Wiring

P = ParamSpec("P")
T = TypeVar("T")


class Api:
    _wiring: Wiring
    _owns_resources: bool

    def space(self, name: str) -> Self:
        """One of the spaces that it was given, as a `Memory` of its own: to list, change, undo, export or erase."""
        return self._on(self._wiring.of_space(name))

    def _on(self, wiring: Wiring) -> Self:
        other = copy(self)
        other._wiring, other._owns_resources = wiring, False
        return other

    def _target(self, space: str | None) -> Wiring:
        return self._wiring if space is None else self._wiring.of_space(space)


def in_a_thread(call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async form of a call. Cancelling it ends the wait, and the call still runs to its end."""

    @wraps(call)
    async def wrapper(*arguments: P.args, **keywords: P.kwargs) -> T:
        import asyncio

        return await asyncio.to_thread(call, *arguments, **keywords)

    return wrapper


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    from ltm import concurrency  # asyncio takes longer to import than a listing takes

    return concurrency.run_sync(work)


def checked_reference(id_or_text: str) -> str:
    return limits.checked_text(id_or_text, "The fact's id or text", limits.MESSAGE_CHARS)
