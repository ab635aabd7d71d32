"""Learns from a whole conversation at once."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ltm.agents.learning import learn
from ltm.agents.team import MemoryTeam
from ltm.memory_store.budget import estimate_tokens
from ltm.memory_store.language import secrets
from ltm.memory_store.records import ASSISTANT, USER, Message, Outcome
from ltm.memory_store.turn import Age, Line

_LINES_BEFORE = 4
_MESSAGES_AT_ONCE = 20
_SHORT_ANSWER_WORDS = 4


async def digest(
    team: MemoryTeam,
    conversation: Sequence[Message],
    wanted: Sequence[Message],
    *,
    age: Age = "new",
    by: str | None = None,
) -> AsyncIterator[tuple[list[Message], Outcome]]:
    """Learn from `wanted`, which the user said in `conversation`. Yields each run of them when it is done."""
    places = {message.id: place for place, message in enumerate(conversation)}
    # Here, since the manager does not get each message beside the question that it answers.
    masker = secrets.Masker()
    safe = [
        masker.mask_unless_asked(m.text) if m.speaker == USER else masker.mask(m.text, is_reply=True)
        for m in conversation
    ]
    answers = {answer.id for asked, answer in pairwise(conversation) if _asks(asked)}
    for run in _runs(team, wanted, answers):
        first, last = places[run[0].id], places[run[-1].id]
        asked = list(filter(_asks, conversation[first:last]))[-_LINES_BEFORE:]
        before = conversation[max(first - _LINES_BEFORE, 0) : first]
        lines = [Line("user" if m.speaker == USER else "assistant", m.text) for m in [*asked, *before]]
        masked = [replace(message, text=safe[places[message.id]]) for message in run]
        outcome = await learn(team, masked, lines, age=age, by=by)
        yield run, outcome + Outcome(notes=() if masked == run else (secrets.NOTE,))


def _asks(message: Message) -> bool:
    return message.speaker == ASSISTANT and message.text.rstrip().endswith(("?", "？", "؟"))


def _runs(team: MemoryTeam, messages: Sequence[Message], answers: set[str]) -> Iterator[list[Message]]:
    """A capable model reads many messages in one call. The trained manager knows one at a time."""
    budget = team.client.remaining_tokens([]) // 6 if team.strategy == "rewrite" else 0
    run: list[Message] = []
    for message in messages:
        fits = len(run) < _MESSAGES_AT_ONCE and sum(estimate_tokens(m.text) for m in [*run, message]) <= budget
        # "Yesterday" needs its own day, and a bare "yes" the question just before it.
        is_bare = message.id in answers and len(message.text.split()) <= _SHORT_ANSWER_WORDS
        if run and (not fits or is_bare or message.at.date() != run[0].at.date()):
            yield run
            run = []
        run.append(message)
    if run:
        yield run


async def catch_up(team: MemoryTeam) -> Outcome:
    """Learn from the chats that were to be learned from at their end, and never reached it."""
    conversations, learned = team.store.conversations, Outcome()
    owed = conversations.owed()
    for session in dict.fromkeys(message.session for message in owed):
        its_own = [message for message in owed if message.session == session]
        whole, role = conversations.messages(session), owed[its_own[0]] or None
        async for run, outcome in digest(team, whole, [m for m in its_own if m.speaker == USER], age="old", by=role):
            conversations.mark_learned(run)
            learned += outcome
        conversations.mark_learned(its_own)
    return learned
