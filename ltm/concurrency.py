"""Between plain code, threads and coroutines."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from autogen_core import CancellationToken

T = TypeVar("T")


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run to the end, also when called from inside a running event loop, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(contextvars.copy_context().run, asyncio.run, work).result()
    return asyncio.run(work)


async def unless_cancelled(work: Awaitable[T], token: CancellationToken) -> T:
    """A team cancels by the token alone, so whatever may take long must be linked to it."""
    running = asyncio.ensure_future(work)
    token.link_future(running)
    return await running


async def in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, except that work which was abandoned does not keep the program from ending."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return await asyncio.wrap_future(future)
