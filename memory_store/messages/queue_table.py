"""The table of messages that wait to be learned from, and of what became of the last ones."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

from ltm.memory_store.backends.sql import Db, stored_time
from ltm.memory_store.facts.labels import checked_labels
from ltm.memory_store.records import Edit, Outcome, Proposal, Usage

JobState = Literal["waiting", "failed", "done"]
_COLUMNS = "id, said, at, asked, state, attempts, error, outcome, due, author"
BY_THE_PAGE = "page"
"""The author of a job whose message is kept, if at all, in the conversation that it was said in."""
_DONE_KEPT = 50


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    said: str
    at: datetime
    asked: str | None = None
    """The question that it answers."""
    state: JobState = "waiting"
    attempts: int = 0
    error: str | None = None
    outcome: Outcome | None = None
    due: float = 0
    """When it may next be tried, in seconds since the epoch."""
    by: str = "proxy"
    """Who heard it, for the history."""


class QueueTable:
    def __init__(self, db: Db) -> None:
        self._db = db

    def all(self) -> list[Job]:
        return [_job(*row) for row in self._db.execute(f"SELECT {_COLUMNS} FROM jobs ORDER BY number")]

    def first_waiting(self) -> Job | None:
        query = f"SELECT {_COLUMNS} FROM jobs WHERE state = 'waiting' ORDER BY number LIMIT 1"
        row = self._db.execute(query).fetchone()
        return _job(*row) if row else None

    def open_count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM jobs WHERE state != 'done'").fetchone()[0])

    def newest(self) -> Job | None:
        row = self._db.execute(f"SELECT {_COLUMNS} FROM jobs ORDER BY number DESC LIMIT 1").fetchone()
        return _job(*row) if row else None

    def add(self, job: Job) -> None:
        with self._db:
            self._db.execute(
                "INSERT INTO jobs (id, said, at, asked, state, attempts, due, author) "
                "VALUES (?, ?, ?, ?, 'waiting', 0, 0, ?)",
                (job.id, job.said, job.at.isoformat(), job.asked, job.by),
            )

    def claim(self, job_id: str, claim: str, last_change: int) -> None:
        """Whoever held it before can no longer write for it."""
        with self._db:
            self._db.execute(
                "UPDATE jobs SET claim = ?, attempts = attempts + 1, after_change = coalesce(after_change, ?) "
                "WHERE id = ?",
                (claim, last_change, job_id),
            )

    def is_claimed(self, job_id: str, claim: str) -> bool:
        return self._db.execute("SELECT 1 FROM jobs WHERE id = ? AND claim = ?", (job_id, claim)).fetchone() is not None

    def changes_made(self, job_id: str) -> list[int]:
        """A change that a job made follows its first claim, and carries its time to the microsecond."""
        query = "SELECT changes.id FROM jobs JOIN changes ON changes.id > after_change AND changes.at = jobs.at"
        return [row[0] for row in self._db.execute(f"{query} WHERE jobs.id = ? ORDER BY 1", (job_id,))]

    def settle(self, job: Job) -> None:
        outcome = job.outcome and json.dumps(asdict(job.outcome), ensure_ascii=False, default=str)
        kept = f"SELECT number FROM jobs WHERE state = 'done' ORDER BY number DESC LIMIT {_DONE_KEPT}"
        with self._db:
            self._db.execute(
                "UPDATE jobs SET state = ?, attempts = ?, error = ?, outcome = ?, due = ?, claim = NULL WHERE id = ?",
                (job.state, job.attempts, job.error, outcome, job.due, job.id),
            )
            self._db.execute("UPDATE jobs SET said = '', asked = NULL WHERE id = ? AND state = 'done'", (job.id,))
            self._db.execute(f"DELETE FROM jobs WHERE state = 'done' AND number NOT IN ({kept})")

    def delete(self, job_id: str) -> bool:
        with self._db:
            return self._db.execute("DELETE FROM jobs WHERE id = ?", (job_id,)).rowcount > 0

    def delete_failed(self, said: str, asked: str | None) -> None:
        query = "DELETE FROM jobs WHERE state = 'failed' AND said = ? AND coalesce(asked, '') = ?"
        with self._db:
            self._db.execute(query, (said, asked or ""))

    def erase(self, job_ids: Collection[str]) -> None:
        """These jobs, and all that a model wrote about any job, since it may quote them."""
        with self._db:
            self._db.executemany("DELETE FROM jobs WHERE id = ?", [(job_id,) for job_id in job_ids])
            self._db.execute("DELETE FROM jobs WHERE state = 'done'")
            self._db.execute("UPDATE jobs SET error = 'The reason was erased.' WHERE error IS NOT NULL")


def _job(
    job_id: str,
    said: str,
    at: str,
    asked: str | None,
    state: JobState,
    attempts: int,
    error: str | None,
    outcome: str | None,
    due: float,
    by: str,
) -> Job:
    return Job(
        job_id, said, stored_time(at), asked, state, attempts, error, _outcome(outcome) if outcome else None, due, by
    )


def _outcome(stored: str) -> Outcome:
    fields = json.loads(stored)
    edits, held = (
        (Edit(**_labelled(each)) for each in fields["edits"]),
        (Proposal(**_labelled(each)) for each in fields["held"]),
    )
    usage = Usage(**fields.get("usage", {}))
    return Outcome(tuple(edits), tuple(fields["known"]), tuple(fields["notes"]), tuple(held), 0, usage)


def _labelled(change: dict[str, Any]) -> dict[str, Any]:
    return change | {"labels": checked_labels(**change["labels"]) if change.get("labels") else None}
