"""Tells the pending messages of a chat that is gone from those that a live one is learning from.

A chat at work holds the user's lease, which its death frees. Catching up needs that lease.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ltm.memory_store.backends.base import QueueLease
from ltm.memory_store.errors import StoreError

_POLL_SECONDS = 0.05


@asynccontextmanager
async def held(lease: QueueLease, seconds: float) -> AsyncIterator[bool]:
    """Whether the lease could be had in that time."""
    deadline = time.monotonic() + seconds
    while True:
        with lease.hold() as is_ours:
            if is_ours or time.monotonic() >= deadline:
                yield is_ours
                return
        await asyncio.sleep(_POLL_SECONDS)


class AtWork:
    """Holds the lease while any turn of a chat is inside. No turn waits for it: it is taken as soon as it is free."""

    def __init__(self, lease: QueueLease) -> None:
        self._lease, self._turns = lease, 0

    async def __aenter__(self) -> None:
        self._turns += 1
        if self._turns == 1:
            self._holding = asyncio.create_task(self._hold())

    async def __aexit__(self, *_: object) -> None:
        self._turns -= 1
        if not self._turns:
            self._holding.cancel()
            await asyncio.wait([self._holding])

    async def _hold(self) -> None:
        with suppress(StoreError):  # the turn's own writes meet it again
            async with held(self._lease, float("inf")):
                await asyncio.Event().wait()
