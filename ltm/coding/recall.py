"""What the hook tells the model, and what it tells the user."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from ltm.coding import transcript
from ltm.coding.event import AUTHOR, Event
from ltm.memory import Memory
from ltm.memory_store.errors import LtmError, explained
from ltm.memory_store.records import Fact, notices
from ltm.prompts import as_data

_MOST_CHARS = 9_000  # past 10,000, Claude Code shows the model only a preview


class Answer(NamedTuple):
    context: str = ""
    """For the model."""
    news: Sequence[str] = ()
    """For the user."""


def with_repository(memory: Memory, space: str) -> Memory:
    return memory.with_spaces({**memory.settings.spaces, space: "write"})


def answer(own: Memory, event: Event, space: str) -> Answer:
    try:
        memory = with_repository(own, space)
        memory.models.forbid_downloads()
        facts = memory.context(event.prompt, messages=False).facts
        if event.hook_event_name != "SessionStart":
            # After a change, such as an undo, a fact that was given before must again be the last word.
            changes = (change.at for each in (memory, memory.space(space)) for change in each.history(1))
            injected = set(transcript.already_injected(event.transcript_path, max(changes, default=None)).splitlines())
            facts = tuple(fact for fact in facts if _line(fact) not in injected)
        if len(lines := "\n".join(_lines(facts, space))) > _MOST_CHARS:
            lines = lines[:_MOST_CHARS].rpartition("\n")[0]
        context = memory.prompt("coding_block", facts=lines) if facts else ""
        return Answer(context, [line for each in (memory, memory.space(space)) for line in _news(each, event)])
    except Exception as error:
        return Answer(news=[f"Nothing was recalled: {explained(error)}"])


def _lines(facts: Sequence[Fact], repository: str) -> Iterator[str]:
    headings = {None: "About the user:", repository: "About this repository:"}
    for space, its_own in groupby(sorted(facts, key=lambda f: (f.space or "", f.learned_at)), lambda fact: fact.space):
        yield headings.get(space) or f'From the shared space "{as_data(space or "")}", where "User" may be anyone:'
        yield from map(_line, its_own)


def _line(fact: Fact) -> str:
    until = f", holds until {fact.expires}" if fact.expires else ""
    return f"- {as_data(fact.text)} ({fact.learned_at:%Y-%m-%d}{until})"


def _news(memory: Memory, event: Event) -> Iterator[str]:
    """What became of earlier prompts. Each is told once, and a failure at the start of each session."""
    space, queue = memory.owner.space, memory.queue()
    jobs = [job for job in queue.jobs() if job.by == AUTHOR and not memory.settings.incognito]
    where = f" for this repository (--space {space})" if space else ""
    for job in jobs:
        if job.outcome:
            with suppress(LtmError):  # another session has told of it
                queue.discard(job.id)
                for edit in job.outcome.edits:
                    yield f"Saved{where}: {edit.after}" if edit.after else f"Forgotten{where}: {edit.before}"
                yield from notices(job.outcome)
    if event.hook_event_name == "SessionStart" and (errors := [job.error for job in jobs if job.state == "failed"]):
        flags = memory.settings.place_flag + memory.owner.flag
        yield f"Learning failed: {errors[-1]} Try again with: ltm queue retry{flags}"
