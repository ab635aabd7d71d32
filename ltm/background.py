"""Learning that goes on after a call has returned. The messages wait in the queue, so a crash loses none."""

import contextvars
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from weakref import WeakSet

_POLL_SECONDS, _QUIET_SECONDS = 1, 3
Step = Callable[[bool], bool | None]
"""Works on the next message, given whether the program is ending. True: go on. False: wait a little. None: stop."""

_open: "WeakSet[Background]" = WeakSet()


class Background:
    def __init__(self, at_once: int, notify: Callable[[str], None]) -> None:
        self._notify, self._turns = notify, threading.Semaphore(at_once)
        self._intake = ThreadPoolExecutor(1, "ltm-queue")  # one, so that messages keep their order
        self._changed = threading.Condition()
        self._has_more: dict[Hashable, bool] = {}
        """The queues that have a thread, and whether each has been added to since that last looked."""
        self._closing = threading.Event()
        _open.add(self)

    def start(self, queue: Hashable, add: Callable[[], object], step: Step) -> None:
        """Returns at once. `add` is run soon, and then `step` until it stops. Neither may raise."""
        self._intake.submit(contextvars.copy_context().run, self._take_in, queue, add, step)

    def close(self, *, patiently: bool = False) -> None:
        """Wait for what can be learned now. What has failed stays queued."""
        self._intake.shutdown()
        if not patiently:
            self._closing.set()
        with self._changed:
            if not self._changed.wait_for(lambda: not self._has_more, _QUIET_SECONDS):
                self._notify("Still learning from the last messages. If you stop it, it goes on next time.")
                self._changed.wait_for(lambda: not self._has_more)

    def _take_in(self, queue: Hashable, add: Callable[[], object], step: Step) -> None:
        add()
        with self._changed:
            if queue not in self._has_more:
                work = partial(contextvars.copy_context().run, self._work, queue, step)
                threading.Thread(target=work, name="ltm-learning", daemon=True).start()
            self._has_more[queue] = True

    def _work(self, queue: Hashable, step: Step) -> None:
        while self._goes_on(queue):
            while True:
                with self._turns:
                    has_worked = step(self._closing.is_set())
                if has_worked is None:
                    break
                if not has_worked:
                    self._closing.wait(_POLL_SECONDS)

    def _goes_on(self, queue: Hashable) -> bool:
        with self._changed:
            if self._has_more.pop(queue):
                self._has_more[queue] = False
                return True
            self._changed.notify_all()
            return False


def _close_all() -> None:
    for background in list(_open):
        background.close()


# `atexit` is too late: by then no thread can be started. This one runs before that of `concurrent.futures`.
threading._register_atexit(_close_all)  # type: ignore[attr-defined]
