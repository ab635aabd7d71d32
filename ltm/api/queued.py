"""Learning from the queue, so that no reply waits for it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ltm.api.base import Api, run_sync
from ltm.memory_store import limits
from ltm.memory_store.errors import ConflictError, LtmError, explained
from ltm.memory_store.records import Line, notices, with_offset

if TYPE_CHECKING:
    from ltm.memory_store.messages.queue import Claim, LearningQueue
    from ltm.memory_store.messages.queue_table import Job


class QueueOperations(Api):
    def queue(self) -> LearningQueue:
        from ltm.memory_store.messages.queue import LearningQueue

        return LearningQueue(self._wiring.store.storage)

    def users_with_queued_messages(self) -> list[str]:
        return self._wiring.resources.backend.users_with_queued_messages()

    def learn_queued(self, claim: Claim, on_fault: Callable[[Exception], None] = lambda _: None) -> Job:
        """The job as it then stands. `on_fault` gets an error that ltm did not foresee."""
        from ltm.agents.learning.messages import learn_queued

        try:
            return claim.finish(run_sync(learn_queued(self._wiring.deps, claim)))
        except ConflictError:
            raise
        except Exception as error:
            if not isinstance(error, LtmError):
                on_fault(error)
            return claim.fail(explained(error))

    def answer_queued(self, job_id: str, *, yes: bool) -> Job:
        return self.queue().answer(job_id, self._wiring.store, yes=yes)

    def learn_later(self, said: str, earlier: Sequence[Line] = (), *, by: str) -> None:
        """Returns at once and never raises: what goes wrong is a notice. `close` waits for it."""
        wiring, at = self._wiring, with_offset()

        def add() -> None:
            from ltm.memory_store.language import off_the_record
            from ltm.memory_store.messages.conversations import new_id

            try:
                if off_the_record.is_off_the_record(said):
                    wiring.notify(off_the_record.NOTE)
                else:
                    self.queue().require_room()
                    self.queue().add(new_id("j"), limits.ends_of(said), earlier, at, by)
            except Exception as error:
                wiring.notify(f"Not saved: {explained(error)}")

        if said.strip() and not wiring.settings.incognito:
            wiring.resources.background().start(wiring.store.storage.owner, add, self._learn_next)

    def work_off_queue(self) -> None:
        """Returns at once."""
        self._wiring.resources.background().start(self._wiring.store.storage.owner, lambda: None, self._learn_next)

    def finish_learning(self, *, patiently: bool = False) -> None:
        """With `patiently`, also wait to try again what has failed."""
        self._wiring.resources.finish_learning(patiently=patiently)

    def _learn_next(self, is_closing: bool) -> bool | None:
        notify, queue = self._wiring.notify, self.queue()
        try:
            if (first := queue.first_waiting()) is None:
                return None
            if first.due > time.time():
                return None if is_closing else False
            with queue.next_job((), threading.Event()) as claim:
                job = self.learn_queued(claim) if claim else None
            if job is None:  # another process is at work, and will get to it
                return None
            if job.outcome:
                for notice in notices(job.outcome):
                    notify(notice)
            else:
                flags = self._wiring.settings.place_flag + self._wiring.store.storage.owner.flag
                then = f"Try again with: ltm queue retry{flags}" if job.state == "failed" else "It stays in the queue."
                notify(f"Not learned yet: {job.error} {then}")
        except ConflictError:
            pass  # it was erased meanwhile
        except Exception as error:
            notify(f"Not learned yet: {explained(error)}")
            return None
        return True
