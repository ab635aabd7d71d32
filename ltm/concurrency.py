"""Runs a coroutine from plain code."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from autogen_core import CancellationToken

T = TypeVar("T")


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run to the end, also when called from inside a running event loop, as in a notebook."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)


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
