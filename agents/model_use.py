"""What the agents and the model client agree on beyond AutoGen's own interface."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeVar

from autogen_core import CancellationToken
from autogen_core.models import LLMMessage

from ltm.memory_store.errors import ModelError

T = TypeVar("T")


@dataclass(frozen=True)
class Hints:
    """Passed as `extra_create_args["hints"]`. The embedded model uses them, and an endpoint never sees them."""

    agent: Literal["conversing", "manager"]
    prefix: tuple[LLMMessage, ...] = ()
    """How every such request opens. It is cached on disk, so it must hold no text of the user's."""
    grammar: str | None = None
    adapted: bool = False
    """The request is for the trained manager, so the adapter is switched on."""
    warm_up: bool = False
    """The request is only there to have its prompt read ahead of time."""


class ToolsUnsupportedError(ModelError):
    """The endpoint refuses requests that carry tools."""


class ContextOverflowError(ModelError):
    """The prompt was too long. The client has lowered its limit, so a prompt built afresh will be shorter."""


async def unless_cancelled(work: Awaitable[T], token: CancellationToken) -> T:
    """A team cancels by the token alone, so whatever may take long must be linked to it."""
    running = asyncio.ensure_future(work)
    token.link_future(running)
    return await running


async def in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, except that work which was abandoned does not keep the program from ending."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def run() -> None:
        try:
            result = work()
            finish: Callable[[], None] = lambda: future.set_result(result)  # noqa: E731
        except BaseException as caught:
            error = caught
            finish = lambda: future.set_exception(error)  # noqa: E731
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lambda: None if future.done() else finish())

    threading.Thread(target=run, daemon=True).start()
    return await future
