"""Learns from a whole conversation at once."""

from collections.abc import AsyncIterator, Iterator, Sequence

from ltm.agents.team import MemoryTeam
from ltm.memory_store.budget import estimate_tokens
from ltm.memory_store.language import secrets
from ltm.memory_store.language.cues import may_hold_news, what_to_forget
from ltm.memory_store.language.voice import NEXT_MESSAGE
from ltm.memory_store.records import ANY_SESSION, ASSISTANT, USER, Message, Outcome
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
    for run in _runs(team, wanted):
        telling = [message for message in run if may_hold_news(message.text)]
        outcome = Outcome()
        if telling:
            first, last = places[telling[0].id], places[telling[-1].id]
            before = conversation[max(first - _LINES_BEFORE, 0) : first]
            asked = [message for message in conversation[first:last] if message.speaker == ASSISTANT]
            asked = [message for message in asked if message.text.rstrip().endswith("?")]
            lines = [
                Line("user" if m.speaker == USER else "assistant", m.text) for m in [*asked[-_LINES_BEFORE:], *before]
            ]
            said = NEXT_MESSAGE.join(safe[places[message.id]] for message in telling)
            sources = [(ANY_SESSION, message.id) for message in telling]
            outcome = await team.learn(said, telling[-1].at, lines, age=age, by=by, sources=sources)
            if any(safe[places[message.id]] != message.text for message in telling):
                outcome += Outcome(notes=(secrets.NOTE,))
        yield run, outcome


def _runs(team: MemoryTeam, messages: Sequence[Message]) -> Iterator[list[Message]]:
    """A capable model reads many messages in one call. The steps cost the same, and do best one at a time."""
    budget = team.client.remaining_tokens([]) // 6 if team.strategy == "rewrite" else 0
    run: list[Message] = []
    for message in messages:
        fits = len(run) < _MESSAGES_AT_ONCE and sum(estimate_tokens(m.text) for m in [*run, message]) <= budget
        # "Yesterday" needs its own day, and a bare "yes" the question just before it.
        is_a_yes = message.text.lower().startswith("y") and len(message.text.split()) <= _SHORT_ANSWER_WORDS
        if run and (not fits or is_a_yes or message.at.date() != run[0].at.date()):
            yield run
            run = []
        run.append(message)
        if is_a_yes:
            yield run
            run = []
    if run:
        yield run


async def catch_up(team: MemoryTeam) -> Outcome:
    """Learn from the chats that were to be learned from at their end, and never reached it."""
    conversations, learned = team.store.conversations, Outcome()
    owed = conversations.owed()
    for session in dict.fromkeys(message.session for message in owed):
        its_own = [message for message in owed if message.session == session]
        whole, role = conversations.messages(session), owed[its_own[0]] or None
        async for run, outcome in digest(team, whole, still_open(team, its_own), age="old", by=role):
            conversations.mark_learned(run)
            learned += outcome
        conversations.mark_learned(its_own)
    return learned


def still_open(team: MemoryTeam, messages: Sequence[Message]) -> list[Message]:
    """The user's messages, without those that state what has been forgotten since."""
    retired = team.recall.retired()
    return [m for m in messages if m.speaker == USER and (what_to_forget(m.text) or retired.verdict(m) != "forgotten")]
