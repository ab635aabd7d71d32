"""One user's queue of messages to learn from: kept with their memory, taken in order, and each applied once."""

import os
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from ltm.memory_store import limits
from ltm.memory_store.backends.base import Storage
from ltm.memory_store.errors import ConflictError, NotFoundError, QueueFullError
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.language.off_the_record import OffTheRecord
from ltm.memory_store.language.passages import sentences
from ltm.memory_store.language.secrets import Masker
from ltm.memory_store.messages.queue_table import Job
from ltm.memory_store.records import USER, Fact, Line, Outcome, with_offset
from ltm.memory_store.store import Store

PAUSES_SECONDS = (3, 20)
_DIED_WITH_IT = "ltm stopped each time that it worked on this message."
_DECLINED = "You said no, so that was left as it is."
_MOST_ATTEMPTS = 6
_QUESTION_CHARS, _LINES_MASKED = 500, 20


class Claim:
    """The right to learn from one job. It lapses if the job is erased, or taken over from a server that seems dead."""

    def __init__(self, storage: Storage, job: Job, key: str, stopped: threading.Event) -> None:
        self.job, self._storage, self._key, self._stopped = job, storage, key, stopped
        self.store = Store(storage, before_writing=self._check)

    def finish(self, outcome: Outcome) -> Job:
        return self._settle(replace(self.job, state="done", error=None, outcome=outcome))

    def fail(self, error: str) -> Job:
        """It is tried again after a pause, a few times, and later messages wait for it."""
        pauses = PAUSES_SECONDS[self.job.attempts - 1 :]
        if not pauses:
            return self._settle(replace(self.job, state="failed", error=error))
        return self._settle(replace(self.job, error=error, due=time.time() + pauses[0]))

    def _settle(self, job: Job) -> Job:
        def action(journal: Journal, _: list[Fact]) -> None:
            self._check(journal)
            journal.jobs.settle(job)

        self._storage.write(action)
        return job

    def _check(self, journal: Journal) -> None:
        if self._stopped.is_set() or not journal.jobs.is_claimed(self.job.id, self._key):
            raise ConflictError("This message is no longer for this process to learn from.")


class LearningQueue:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def jobs(self) -> list[Job]:
        return self._storage.peek(lambda journal: journal.jobs.all())

    def first_waiting(self) -> Job | None:
        return self._storage.peek(lambda journal: journal.jobs.first_waiting())

    def require_room(self) -> None:
        if self._storage.peek(lambda journal: journal.jobs.open_count()) >= limits.QUEUED:
            raise QueueFullError(
                f"{limits.QUEUED} messages wait to be learned from, or have failed, which is the limit. "
                f"Wait, or retry or discard the failed ones: ltm queue{self._storage.owner.flag}"
            )

    def add(
        self, job_id: str, said: str, earlier: Sequence[Line] = (), at: datetime | None = None, by: str = "proxy"
    ) -> Job:
        said, asked = _masked_with_question(limits.checked_text(said, "The message", limits.MESSAGE_CHARS), earlier)

        def action(journal: Journal, _: list[Fact]) -> Job:
            newest = journal.jobs.newest()
            if newest and newest.state == "waiting" and (newest.said, newest.asked) == (said, asked):
                return newest  # a client that asks again, or asks several models at once
            self._storage.queue_lease.mark_waiting(True)
            journal.jobs.delete_failed(said, asked)  # this one stands in for them
            journal.jobs.add(job := Job(job_id, said, with_offset(at), asked, by=by))
            return job

        return self._storage.write(action)

    def retry(self) -> list[Job]:
        """Put the failed ones back, and end the pause of one that is to be tried again."""

        def action(journal: Journal, _: list[Fact]) -> list[Job]:
            put_off = (
                job
                for job in journal.jobs.all()
                if job.state == "failed" or (job.state == "waiting" and job.due > time.time())
            )
            again = [replace(job, state="waiting", attempts=0, due=0) for job in put_off]
            for job in again:
                self._storage.queue_lease.mark_waiting(True)
                journal.jobs.settle(job)
            return again

        return self._storage.write(action)

    def answer(self, job_id: str, store: Store, *, yes: bool) -> Job:
        """Make or drop the changes that a job held for the user's yes. It can be answered only once."""
        with self._storage.locked():
            job = next((job for job in self.jobs() if job.id == job_id), None)
            if not (job and job.outcome and job.outcome.held):
                raise NotFoundError("No change waits for an answer there any longer.")
            done = store.apply(job.outcome.held, "command") if yes else Outcome(notes=(_DECLINED,))
            answered = replace(job, outcome=replace(job.outcome, held=()) + done)
            self._storage.write(lambda journal, _: journal.jobs.settle(answered))
        return answered

    def discard(self, job_id: str) -> None:
        if not self._storage.write(lambda journal, _: journal.jobs.delete(job_id)):
            raise NotFoundError(f'No message in the queue has the id "{job_id}".')

    @contextmanager
    def next_job(self, not_yet: Collection[str], stopped: threading.Event) -> Iterator[Claim | None]:
        """The first waiting job, if it is due and no other process works on this queue."""
        with self._storage.queue_lease.hold() as is_ours:
            yield self._claim(not_yet, stopped) if is_ours else None

    def _claim(self, not_yet: Collection[str], stopped: threading.Event) -> Claim | None:
        def action(journal: Journal, _: list[Fact]) -> Claim | None:
            while job := journal.jobs.first_waiting():
                if job.id in not_yet or job.due > time.time():
                    return None
                if made := journal.jobs.changes_made(job.id):
                    edits = (entry.edit for change in made for _, entry in journal.entries(change))
                    journal.jobs.settle(replace(job, state="done", error=None, outcome=Outcome(tuple(edits))))
                elif job.attempts >= _MOST_ATTEMPTS:
                    journal.jobs.settle(replace(job, state="failed", error=_DIED_WITH_IT))
                else:
                    journal.jobs.claim(job.id, key := os.urandom(8).hex(), journal.last_change_id())
                    return Claim(self._storage, replace(job, attempts=job.attempts + 1), key, stopped)
            self._storage.queue_lease.mark_waiting(False)
            return None

        return self._storage.write(action)


def _masked_with_question(said: str, earlier: Sequence[Line]) -> tuple[str, str | None]:
    """Of the reply before it, only a closing question is kept: a bare "yes" makes no sense without it."""
    masker, private, last = Masker(), OffTheRecord(), ""
    for place, line in enumerate(earlier, 1 - len(earlier)):
        text = masker.mask(line.text, is_reply=line.speaker != USER) if -place < _LINES_MASKED else ""
        last = text if private.admits(*line) and line.speaker != USER else ""
    question = "".join(sentences(last[-_QUESTION_CHARS:])[-1:])
    return masker.mask_unless_asked(said), question if question.endswith("?") else None
