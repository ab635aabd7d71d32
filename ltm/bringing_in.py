"""Imports a file: its facts, its conversations, and what can be learned from those."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ltm.concurrency import run_sync
from ltm.memory_store.records import Message, Outcome, with_offset
from ltm.memory_store.transfer.importers import reading
from ltm.wiring import Parts


def bring_in(
    parts: Parts,
    path: Path,
    encoding: str | None,
    summarized: Callable[[Message], Message],
    *,
    dry_run: bool,
    learn: bool,
) -> Outcome:
    found = reading.read_file(path, encoding)
    saved_at = with_offset(datetime.fromtimestamp(path.stat().st_mtime))
    outcome = parts.store.take_in(found.facts, found.past, found.pins, saved_at, dry_run=dry_run)
    outcome += Outcome(notes=tuple(found.notes))
    if not (incoming := found.transcripts.conversations):
        return outcome
    if not dry_run:
        incoming = [each._replace(messages=list(map(summarized, each.messages))) for each in incoming]
    kept, messages = parts.store.conversations.take_in(incoming, dry_run=dry_run)
    if dry_run or not messages:
        return outcome + kept
    parts.recall.catch_up()
    if learn:
        from ltm.agents.learning.conversations import learn_from

        kept += run_sync(learn_from(parts.deps, messages, parts.models.reporter.task))
    return outcome + kept
