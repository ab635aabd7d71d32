"""The hook for Claude Code. It answers with what is recalled, and leaves learning to a process of its own."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from ltm.coding import learner, transcript
from ltm.coding.event import Event
from ltm.coding.repository import space_of
from ltm.memory import Memory
from ltm.memory_store.errors import LtmError, explained
from ltm.memory_store.records import Fact, notices
from ltm.prompts import as_data

EVENTS = ("SessionStart", "UserPromptSubmit")
_BY_MEANING_SECONDS, _BY_WORDS_SECONDS = 1, 1.5
_MOST_CHARS = 9_000  # past 10,000, Claude Code shows the model only a preview


class Answer(NamedTuple):
    context: str = ""
    """For the model."""
    news: Sequence[str] = ()
    """For the user."""
    is_late: bool = False
    """A thread is still at work."""


def handle(event: Event, given: Mapping[str, Any]) -> Answer:
    """`given` holds the settings from the command line."""
    if event.hook_event_name not in EVENTS or (event.hook_event_name != "SessionStart" and not event.prompt):
        return Answer()
    answers: SimpleQueue[Answer] = SimpleQueue()

    def attempt(settings: Mapping[str, Any]) -> None:
        try:
            answers.put(_answer(event, settings))
        except Exception as error:
            answers.put(Answer(news=[f"Nothing was recalled: {explained(error)}"]))

    # Facts that have no vectors yet, or a slow store, must not hold up the user's turn.
    attempts = ((given, _BY_MEANING_SECONDS), ({**given, "embeddings": "off"}, _BY_WORDS_SECONDS))
    for number, (settings, seconds) in enumerate(attempts):
        threading.Thread(target=attempt, args=[settings], daemon=True).start()
        with suppress(Empty):
            answer = answers.get(timeout=seconds)._replace(is_late=number > 0)
            break
    else:
        answer = Answer(news=["Nothing was recalled: memory did not answer in time."], is_late=True)
    learner.start(event, given)
    return answer


def _answer(event: Event, given: Mapping[str, Any]) -> Answer:
    # The working folder is often a project that somebody else wrote, so its .env is not read.
    with Memory(notify=lambda _: None, dotenv=False, **given) as own:
        space = space_of(Path(event.cwd), own.user)
        memory = own.with_spaces({**own.settings.spaces, space: "write"})
        memory.models.forbid_downloads()
        facts = memory.context(event.prompt, messages=False).facts
        if event.hook_event_name != "SessionStart":
            injected = set(transcript.already_injected(event.transcript_path).splitlines())
            facts = tuple(fact for fact in facts if _line(fact) not in injected)
        news = [line for each in (memory, memory.space(space)) for line in _news(each, event)]
        lines = "\n".join(_lines(facts, space))
        if len(lines) > _MOST_CHARS:
            lines = lines[:_MOST_CHARS].rpartition("\n")[0]
        return Answer(memory.prompt("coding_block", facts=lines) if facts else "", news)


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
    jobs = [job for job in queue.jobs() if job.by == learner.AUTHOR and not memory.settings.incognito]
    where = f" for this repository (--space {space})" if space else ""
    for job in jobs:
        if job.outcome:
            with suppress(LtmError):  # another session has told of it
                queue.discard(job.id)
                for edit in job.outcome.edits:
                    yield f"Saved{where}: {edit.after}" if edit.after else f"Forgotten{where}: {edit.before}"
                yield from notices(job.outcome)
    if event.hook_event_name == "SessionStart" and (errors := [job.error for job in jobs if job.state == "failed"]):
        yield f"Learning failed: {errors[-1]} Try again with: ltm queue retry{f' --space {space}' if space else ''}"
