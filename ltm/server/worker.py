"""Works through every user's queue in the background, one message of a user at a time."""

import threading
import time
from collections.abc import Sequence

from ltm.memory import Memory
from ltm.memory_store.errors import LtmError
from ltm.memory_store.messages.queue import Claim
from ltm.memory_store.records import Line, Message
from ltm.server.middleware import log, log_fault
from ltm.server.pool import MemoryPool

POLL_SECONDS = 1
GRACE_SECONDS = 5


class Worker:
    def __init__(self, pool: MemoryPool, threads: int) -> None:
        self._pool = pool
        self._replying_to: set[str] = set()
        """The jobs whose reply is still being sent."""
        self._changed = threading.Condition()
        self._to_visit: dict[str, None] = {}
        self._busy: set[str] = set()
        self._next_look, self._problem = 0.0, ""
        self._stopping, self._stopped = False, threading.Event()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(threads)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def wake(self, user: str) -> None:
        with self._changed:
            self._to_visit[user] = None
            self._changed.notify()

    def queue(self, memory: Memory, heard: Message, earlier: Sequence[Line], by: str) -> str:
        """Returns the job's id. It is not learned from until `replied`, so that the reply has the model to itself."""
        self._replying_to.add(heard.id)
        try:
            return memory.queue().add(heard.id, heard.text, earlier, heard.at, by).id
        except BaseException:
            self._replying_to.discard(heard.id)
            raise

    def replied(self, user: str, heard: Message) -> None:
        self._replying_to.discard(heard.id)
        self.wake(user)

    def stop(self) -> None:
        """What does not finish soon stays in the queue, for the next server."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._busy, GRACE_SECONDS)
        self._stopped.set()

    def _work(self) -> None:
        while user := self._next_user():
            has_worked = False
            try:
                has_worked = self._learn_next(self._pool.memory(user))
            except LtmError:
                pass  # the store is away, or the job was taken from us; the next look finds it again
            except Exception as error:
                log_fault(error)
            with self._changed:
                self._busy.discard(user)
                self._to_visit |= {user: None} if has_worked else {}  # behind the other users
                self._changed.notify_all()

    def _next_user(self) -> str | None:
        while True:
            self._look_for_work()
            with self._changed:
                if self._stopping:
                    return None
                if user := next((user for user in self._to_visit if user not in self._busy), None):
                    del self._to_visit[user]
                    self._busy.add(user)
                    return user
                self._changed.wait(POLL_SECONDS)

    def _look_for_work(self) -> None:
        """Left by an earlier run or another server, or due again after a failure."""
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + POLL_SECONDS
            root, problem = self._pool.root, ""
            try:
                root.check_backend(writing=True)
                for user in root.users_with_queued_messages():
                    self.wake(user)
            except (LtmError, OSError) as error:
                problem = str(error)
            if problem != self._problem:
                self._problem = problem
                log.warning(problem or f"{root.location} can be used again.")

    def _learn_next(self, memory: Memory) -> bool:
        with memory.queue().next_job(self._replying_to, self._stopped) as claim:
            if claim:
                self._learn(memory, claim)
            return claim is not None

    def _learn(self, memory: Memory, claim: Claim) -> None:
        job = memory.learn_queued(claim, log_fault)
        if job.error:
            then = "It is kept as failed" if job.state == "failed" else "It will be tried again"
            log.warning("Learning from %s failed; the queue says why. %s.", job.id, then)
