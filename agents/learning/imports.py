"""Learns facts from kept messages, oldest first. Each is marked when it is done, so a run can stop at any point."""

from collections.abc import Sequence

from ltm.agents.learning import learn
from ltm.agents.team import MemoryTeam
from ltm.memory_store.errors import ModelError
from ltm.memory_store.progress import Progress
from ltm.memory_store.records import ASSISTANT, USER, Message, Outcome, notices
from ltm.memory_store.turn import Line

_LINES_OF_CONTEXT = 4
_FAILURES_IN_A_ROW = 3


async def learn_from(team: MemoryTeam, messages: Sequence[Message], progress: Progress) -> Outcome:
    """Only what the speaker `user` said is a source of facts."""
    conversations = team.store.conversations
    waiting = conversations.not_learned(message for message in messages if message.speaker == USER)
    learned, failed, in_a_row = Outcome(), 0, 0
    with progress(f"Learning from {len(waiting):,} messages") as advance:
        for done, message in enumerate(sorted(waiting, key=lambda message: message.at)):
            try:
                learned += await _learn(team, message)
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
    return Outcome(learned.edits, learned.known, (*notices(learned), *notes))


async def _learn(team: MemoryTeam, message: Message) -> Outcome:
    before = team.store.conversations.before(message, _LINES_OF_CONTEXT)
    earlier = [Line("assistant" if line.speaker == ASSISTANT else "user", line.text) for line in before]
    return await learn(team, [message], earlier, age="old" if message.dated else "undated", imported=True)
