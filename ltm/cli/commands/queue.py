"""The command that shows what waits to be learned from."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from ltm.cli.options import open_target, show
from ltm.cli.output import Row, one_line, outcome_rows, quoted
from ltm.memory_store.errors import InvalidInputError

if TYPE_CHECKING:
    from ltm.memory_store.messages.queue_table import Job


def run_queue(options: Namespace) -> int:
    if (options.action == "discard") != (options.id is not None):
        raise InvalidInputError("`discard` needs a message's id, and the other actions take none.")
    memory = open_target(options)
    queue = memory.queue()
    if options.action == "discard":
        queue.discard(options.id)
        return show(options, {"status": "deleted"}, [Row(one_line(f"discarded: {options.id}"))])
    if options.action == "retry":
        queue.retry()
        memory.work_off_queue()
        memory.finish_learning()
    jobs = queue.jobs()
    show(options, list(map(asdict, jobs)), [row for job in jobs for row in _rows(job)], "The queue is empty.")
    return int(options.action == "retry" and any(job.error for job in jobs))


def _rows(job: Job) -> Iterator[Row]:
    yield Row(
        one_line(f"{job.id}  {job.at:%Y-%m-%d %H:%M}  {job.state:7}  {job.by}  {quoted(job.said)}".rstrip()), "bold"
    )
    if job.error:
        yield Row(f"  {one_line(job.error)}", "yellow")
    if job.outcome:
        yield from (Row(f"  {row.text}", row.style) for row in outcome_rows(job.outcome))
