"""Learns from whole conversations: one that has ended, those that never reached their end, and imported ones."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from ltm.agents.dependencies import Dependencies
from ltm.agents.learning.lease import held
from ltm.agents.learning.messages import LINES_BEFORE, learn
from ltm.concurrency import in_background
from ltm.memory_store.errors import ModelError, UnusableAnswerError
from ltm.memory_store.language import secrets
from ltm.memory_store.language.budget import estimate_tokens
from ltm.memory_store.language.off_the_record import OffTheRecord
from ltm.memory_store.records import ASSISTANT, USER, Age, Labels, Line, Message, Outcome, Progress, notices

_MESSAGES_AT_ONCE = 20
_FAILURES_IN_A_ROW = 3
_SHORT_ANSWER_WORDS = 4
_LEASE_WAIT_SECONDS = 15


async def learn_conversation(
    deps: Dependencies,
    conversation: Sequence[Message],
    wanted: Sequence[Message],
    *,
    age: Age = "new",
    by: str | None = None,
    labels: Labels | None = None,
) -> AsyncIterator[tuple[list[Message], Outcome]]:
    """Learn from `wanted`, which the user said in `conversation`. Yields each batch of them when it is done."""
    places = {message.id: place for place, message in enumerate(conversation)}
    # Here, since the manager does not get each message beside the question that it answers.
    masker = secrets.Masker()
    safe = [
        masker.mask_unless_asked(m.text) if m.speaker == USER else masker.mask(m.text, is_reply=True)
        for m in conversation
    ]
    answers = {answer.id for asked, answer in pairwise(conversation) if _asks(asked)}
    for batch in _batches(deps, wanted, answers):
        first, last = places[batch[0].id], places[batch[-1].id]
        asked = list(filter(_asks, conversation[first:last]))[-LINES_BEFORE:]
        before = conversation[max(first - LINES_BEFORE, 0) : first]
        lines = [Line("user" if m.speaker == USER else "assistant", m.text) for m in [*asked, *before]]
        masked = [replace(message, text=safe[places[message.id]]) for message in batch]
        outcome = await learn(deps, masked, lines, age=age, by=by, labels=labels)
        yield batch, outcome + Outcome(notes=() if masked == batch else (secrets.NOTE,))


async def learn_chat(deps: Dependencies, chat: Sequence[Message], labels: Labels | None) -> Outcome:
    """From a program's list of messages. It may hand over the same ones again, after their facts have changed."""
    private, stale = OffTheRecord(), await in_background(deps.recall.beside([]).stale)
    admitted = [message for message in chat if private.admits(message.speaker, message.text)]
    said = [message for message in admitted if message.speaker == USER]
    left_out = len(chat) - len(admitted)
    learned = Outcome(notes=(f"Messages left out, as off the record or a reply to that: {left_out}.",) * bool(left_out))
    if not any(message.speaker == USER for message in chat):
        return learned + Outcome(
            notes=("None of these messages has the role `user` and a text, so nothing was learned.",)
        )
    wanted = [message for message in said if message is said[-1] or stale.status(message) == "current"]
    try:
        async for _, outcome in learn_conversation(deps, admitted, wanted, labels=labels):
            learned += outcome
    except ModelError as error:
        if learned.edits:
            raise ModelError(f"{error} What the messages before that one changed stays; see the history.") from error
        raise
    return learned


def _asks(message: Message) -> bool:
    return message.speaker == ASSISTANT and message.text.rstrip().endswith(("?", "？", "؟"))


def _batches(deps: Dependencies, messages: Sequence[Message], answers: set[str]) -> Iterator[list[Message]]:
    """A capable model reads many messages in one call. The trained manager knows one at a time."""
    budget = deps.client.remaining_tokens([]) // 6 if deps.strategy == "rewrite" else 0
    batch: list[Message] = []
    for message in messages:
        fits = len(batch) < _MESSAGES_AT_ONCE and sum(estimate_tokens(m.text) for m in [*batch, message]) <= budget
        # "Yesterday" needs its own day, and a bare "yes" the question just before it.
        is_bare = message.id in answers and len(message.text.split()) <= _SHORT_ANSWER_WORDS
        if batch and (not fits or is_bare or message.at.date() != batch[0].at.date()):
            yield batch
            batch = []
        batch.append(message)
    if batch:
        yield batch


async def catch_up(deps: Dependencies) -> Outcome:
    """Learn from the messages that a chat kept, and did not get to learn from."""
    conversations, learned = deps.store.conversations, Outcome()
    earlier = conversations.pending()  # one that comes during the wait is a live chat's
    async with held(deps.store.storage.queue_lease, _LEASE_WAIT_SECONDS) as is_ours:
        while is_ours and (pending := {m: role for m, role in conversations.pending().items() if m in earlier}):
            (session, role), run = next(groupby(pending, lambda message: (message.session, pending[message])))
            its_own = list(run)
            waiting = [message for message in its_own if message.speaker == USER]
            try:
                async for batch, outcome in learn_conversation(
                    deps, conversations.messages(session), waiting, age="old", by=role or None
                ):
                    conversations.mark_learned(batch)
                    learned, waiting = learned + outcome, waiting[len(batch) :]
            except UnusableAnswerError as error:  # given up, or it would hold up the rest at every start
                its_own = waiting[:1]
                learned += Outcome(notes=(f"A message of the conversation {session} is passed over. {error}",))
            conversations.mark_learned(its_own)
    return learned


async def learn_imported(deps: Dependencies, waiting: Sequence[Message], progress: Progress) -> Outcome:
    """Oldest first. Each is marked when it is done, so a run can stop at any point."""
    conversations = deps.store.conversations
    learned, failed, in_a_row = Outcome(), 0, 0
    with progress(f"Learning from {len(waiting):,} messages") as advance:
        for done, message in enumerate(sorted(waiting, key=lambda message: message.at)):
            try:
                learned += await _learn(deps, message)
            except ModelError as error:
                failed, in_a_row = failed + 1, in_a_row + 1
                if in_a_row == _FAILURES_IN_A_ROW or failed == len(waiting):
                    raise ModelError(
                        f"{error} The messages are kept, and {done + 1 - failed:,} of {len(waiting):,} were learned "
                        "from. Import the file again to go on."
                    ) from error
            else:
                conversations.mark_learned([message])
                in_a_row = 0
            advance(1 / len(waiting))
    notes = [f"The model failed on {failed:,} messages. Import the file again to retry them."] if failed else []
    return replace(learned, notes=(*notices(learned), *notes), held=())


async def _learn(deps: Dependencies, message: Message) -> Outcome:
    before = deps.store.conversations.before(message, LINES_BEFORE)
    earlier = [Line("assistant" if line.speaker == ASSISTANT else "user", line.text) for line in before]
    return await learn(deps, [message], earlier, age="old" if message.dated else "undated", imported=True)
