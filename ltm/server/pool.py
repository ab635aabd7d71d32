"""The open memories of the users who are being served, and the threads that work on them."""

import asyncio
import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from ltm.memory import Memory

T = TypeVar("T")
_MOST_OPEN, _MOST_TEXTS = 2_000, 300_000
_WEIGHED_EVERY = 200
_THREADS, _MODEL_THREADS, _THREADS_PER_USER = 64, 64, 4
_LANES, _LANE_SECONDS = min(os.cpu_count() or 2, 4), 0.05


class MemoryPool:
    """Work that waits for a chat model has threads of its own, and no user can take many of either kind."""

    def __init__(self, root: Memory) -> None:
        self.root = root
        self._open: OrderedDict[str, Memory] = OrderedDict()
        self._lock = threading.Lock()
        self._uses = 0
        self._threads = {False: anyio.CapacityLimiter(_THREADS), True: anyio.CapacityLimiter(_MODEL_THREADS)}
        self._lanes = asyncio.Semaphore(_LANES)
        self._shares: WeakValueDictionary[tuple[str, bool], anyio.Semaphore] = WeakValueDictionary()

    def memory(self, user: str) -> Memory:
        with self._lock:
            memory = self._open[user] = self._open.get(user) or self._opened(user)
            self._open.move_to_end(user)
            self._uses += 1
            if self._uses % _WEIGHED_EVERY == 0:
                self._close_the_idlest()
            return memory

    async def run(self, user: str, work: Callable[[Memory], T], *, slow: bool = False) -> T:
        share = self._shares.setdefault((user, slow), anyio.Semaphore(_THREADS_PER_USER, fast_acquire=True))
        async with share:
            with nullcontext() if slow else await self._lane():
                return await to_thread.run_sync(work, self.memory(user), limiter=self._threads[slow])

    def _opened(self, user: str) -> Memory:
        """With no spaces: each request adds those of its caller."""
        # A notice about one user's memory quotes it, so it stays out of the log. History has the same news.
        return self.root.for_user(user, spaces=(), notify=lambda _: None)

    async def _lane(self) -> ExitStack:
        """More busy threads than cores only fight over the interpreter. One that takes long gives up its lane."""
        await self._lanes.acquire()
        lane = ExitStack()
        lane.callback(self._lanes.release)
        lane.callback(asyncio.get_running_loop().call_later(_LANE_SECONDS, lane.close).cancel)
        return lane

    def _close_the_idlest(self) -> None:
        texts = sum(memory.cached_texts for memory in self._open.values())
        while len(self._open) > _MOST_OPEN or (texts > _MOST_TEXTS and len(self._open) > 1):
            texts -= self._open.popitem(last=False)[1].cached_texts
