"""Shares one model between replies and learning, so that a reply does not wait."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ltm.models.chat.client import Emit
from ltm.models.chat.requests import Json

_GIVES_WAY_SECONDS = 300  # or a server that is never idle would never learn


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_taken, self._waiting = False, 0

    @contextmanager
    def first(self) -> Iterator[None]:
        """A turn ahead of all that is in the background."""
        with self._changed:
            self._waiting += 1
            self._changed.wait_for(lambda: not self._is_taken)
            self._waiting -= 1
            self._is_taken = True
        try:
            yield
        finally:
            self._release()

    def in_background(self, work: Callable[[Emit], None], emit: Emit) -> None:
        """Stop `work` whenever a reply is wanted, and start it again afterwards. Only a whole run is emitted."""
        deadline = time.monotonic() + _GIVES_WAY_SECONDS
        events: list[Json] = []
        gave_way = False

        def hold(event: Json) -> bool:
            nonlocal gave_way
            events.append(event)
            gave_way = gave_way or self._waiting > 0
            return emit({}) or gave_way

        while self._take_if_idle(deadline - time.monotonic()):
            gave_way = False
            events.clear()
            try:
                work(hold)
            finally:
                self._release()
            if not gave_way:
                for event in events:
                    emit(event)
                return
        with self.first():
            work(emit)

    def _take_if_idle(self, seconds: float) -> bool:
        with self._changed:
            is_idle = seconds > 0 and self._changed.wait_for(lambda: not self._is_taken and not self._waiting, seconds)
            self._is_taken |= is_idle
            return is_idle

    def _release(self) -> None:
        with self._changed:
            self._is_taken = False
            self._changed.notify_all()
