"""The one way in which the user's words reach the manager, whether from the chat, `learn`, the queue or an import."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from autogen_agentchat.messages import StructuredMessage
from autogen_core import CancellationToken

from ltm import telemetry
from ltm.agents.dependencies import Dependencies
from ltm.agents.manager import Decision, MemoryManagerAgent, Request
from ltm.agents.proxy import content_of
from ltm.concurrency import in_background
from ltm.memory_store.language import off_the_record, secrets
from ltm.memory_store.language.cues import asks_to_keep
from ltm.memory_store.language.voice import own_sentences
from ltm.memory_store.messages.queue import Claim
from ltm.memory_store.messages.queue_table import BY_THE_PAGE
from ltm.memory_store.records import ANY_SESSION, NEXT_MESSAGE, USER, Age, Labels, Line, Message, Outcome, Turn
from ltm.memory_store.search.forgetting import what_to_forget

_UNSAVED_NOTE = "Not saved: no fact was found in that. add stores one exactly as you type it."
_FORGOTTEN_NOTE = "What it states has been forgotten since."
LINES_BEFORE = 4
_SAME_CONVERSATION = timedelta(minutes=10)


async def learn(
    deps: Dependencies,
    messages: Sequence[Message],
    earlier: Sequence[Line] = (),
    *,
    age: Age = "new",
    imported: bool = False,
    by: str | None = None,
    notes: Sequence[str] = (),
    fact_filter: Callable[[str], bool] | None = None,
    removed_before: int = 0,
    labels: Labels | None = None,
) -> Outcome:
    """Learn from the user's `messages`, read together. The other arguments are those of a `Turn`."""
    deps.store.storage.require_writable()
    heard, left_out = _worth_reading(deps, messages, age, imported=imported)
    if not heard:
        return left_out
    masker, private = secrets.Masker(), off_the_record.OffTheRecord()
    safe = (line._replace(text=masker.mask(line.text, is_reply=line.speaker != USER)) for line in earlier)
    lines = tuple(line for line in safe if private.admits(*line))
    said = NEXT_MESSAGE.join(masker.mask_unless_asked(message.text) for message in heard)
    holds_a_secret = said.count(secrets.MASK) > sum(message.text.count(secrets.MASK) for message in heard)
    turn = Turn(
        said,
        heard[-1].at,
        lines,
        age,
        by,
        fact_filter,
        sources=tuple(m.key if imported else (ANY_SESSION, m.id) for m in heard if m.id),
        # Notes may hold the secret in a form that the masker does not know.
        notes=() if holds_a_secret else tuple(map(secrets.mask_secrets, notes)),
        removed_before=removed_before,
        labels=labels,
        is_for_a_space=deps.store.storage.owner.is_space,
    )
    request = StructuredMessage[Request](source="ConversingAgent", content=Request(turn=turn))
    with telemetry.span("ltm.learn") as counts:
        response = await MemoryManagerAgent(deps).on_messages([request], CancellationToken())
        outcome = left_out + content_of(response.chat_message, Decision).outcome
        counts.update({"ltm.messages": len(heard), "ltm.edits": len(outcome.edits), "ltm.held": len(outcome.held)})
    if holds_a_secret:
        return outcome + Outcome(notes=(secrets.NOTE,))
    was_ignored = outcome == Outcome() and fact_filter is None and any(map(asks_to_keep, own_sentences(said)))
    return replace(outcome, notes=(_UNSAVED_NOTE,)) if was_ignored else outcome


async def learn_text(deps: Dependencies, text: str, at: datetime, labels: Labels | None) -> Outcome:
    return await learn(
        deps, unsaved_message(text, at), await in_background(lambda: recent_lines(deps, at)), labels=labels
    )


async def learn_queued(deps: Dependencies, claim: Claim) -> Outcome:
    """Learn from a message that was put off, so that its reply did not wait."""
    job = claim.job
    kept = job.by == BY_THE_PAGE and deps.store.storage.peek(lambda journal: journal.messages.newest_with_id(job.id))
    if kept:
        before = deps.recall.stale().without_forgotten(deps.store.conversations.before(kept, LINES_BEFORE))
        earlier = [Line("user" if each.speaker == USER else "assistant", each.text) for each in before]
    else:
        earlier = [*recent_lines(deps, job.at), *([Line("assistant", job.asked)] if job.asked else [])]
    message = Message(job.id, "", USER, job.said, job.at)  # if it is kept, it has the job's id
    outcome = await learn(replace(deps, store=claim.store), [message], earlier, age="old", by=job.by)
    return outcome + Outcome(notes=(secrets.NOTE,) if secrets.MASK in job.said else ())


def unsaved_message(text: str, at: datetime) -> list[Message]:
    """A message that belongs to no kept conversation."""
    return [Message("", "", USER, text, at)]


def recent_lines(deps: Dependencies, at: datetime) -> list[Line]:
    """For a message that comes without its conversation: "Sorry, it's Braga" needs the one before it."""
    return [
        Line("user", change.said)
        for change in deps.store.changes(1)
        if change.said and timedelta() <= at - change.at <= _SAME_CONVERSATION and all(e.after for e in change.edits)
    ]


def _worth_reading(
    deps: Dependencies, messages: Sequence[Message], age: Age, *, imported: bool
) -> tuple[list[Message], Outcome]:
    heard = [message for message in messages if not off_the_record.is_off_the_record(message.text)]
    notes = [off_the_record.NOTE] if len(heard) < len(messages) else []
    if age != "new" and heard:
        stale, count = deps.recall.stale(), len(heard)
        if imported:
            heard = [message for message in heard if stale.status(message) == "current"]
        else:
            heard = [m for m in heard if what_to_forget(m.text) or not stale.was_forgotten_since(m)]
            notes += [_FORGOTTEN_NOTE] if len(heard) < count and age == "old" else []
    return heard, Outcome(notes=tuple(notes))
