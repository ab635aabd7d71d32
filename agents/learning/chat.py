"""How one conversation reaches long-term memory: turn by turn, or all at its end."""

from collections.abc import Sequence
from datetime import datetime

from ltm.agents.learning import learn, unkept
from ltm.agents.learning.conversation import digest
from ltm.agents.scratch_pad import ScratchPad
from ltm.agents.team import MemoryTeam
from ltm.agents.tools import told
from ltm.memory_store.errors import LtmError
from ltm.memory_store.guard.outside import propose
from ltm.memory_store.records import USER, Message, Outcome
from ltm.memory_store.turn import Line

_PROPOSALS_A_TURN = 3


class Learner:
    def __init__(self, team: MemoryTeam, by: str | None, *, at_end: bool) -> None:
        self._team, self._by, self.at_end = team, by, at_end
        self._conversation: list[Message] = []
        self.begin([])

    def begin(self, own: Sequence[Message]) -> None:
        """Start a turn, with the user's own messages in it."""
        self._own = own
        self._proposals, self._outcome = 0, Outcome()
        self._answer: str | None = None
        self._failure: LtmError | None = None

    @property
    def owed_to(self) -> str | None:
        """The role, or "" for the plain assistant, if this turn is put off until the end."""
        return (self._by or "") if self.at_end and self._own else None

    def abandon(self) -> None:
        self._own = []

    async def write(self, memories: Sequence[str], earlier: Sequence[Line]) -> str:
        """Have the manager fit in the user's message. It reads all of it, so once is enough. Answers the model."""
        if self._team.store.storage.read_only:
            return "Not saved: this chat is incognito."
        if not self._own:
            return "Not saved: the user has said nothing new."
        if self._answer is None:
            try:
                outcome = await learn(
                    self._team, self._own, earlier, by=self._by, notes=memories, removed_before=self._removed()
                )
            except LtmError as error:
                self._failure, self._answer = error, f"Failed, so tell the user that it was not saved: {error}"
            else:
                self._outcome, self._answer = self._outcome + outcome, told(outcome)
        return self._answer

    def propose(self, memories: Sequence[str], replaces: Sequence[str]) -> str:
        """Write what the role itself has found out."""
        self._proposals += 1
        if self._proposals > _PROPOSALS_A_TURN:
            return "Not saved: no further writes in this turn."
        outcome = propose(self._team.store, self._by or "assistant", memories, replaces, self._removed())
        self._outcome += outcome
        return told(outcome)

    async def finish_turn(self, exchange: Sequence[Message], earlier: Sequence[Line]) -> Outcome:
        """The manager hears of the message even if the model never called the intent."""
        if self.at_end:
            self._conversation += exchange if self._own else ()
        elif self._answer is None and self._own:
            self._team.trace(self._by or "ConversingAgent", "write_to_memory_intent, with the user's message")
            await self.write([], earlier)
        outcome, failure = self._outcome, self._failure
        self.begin([])
        if failure and not outcome.edits:
            raise failure
        return outcome + Outcome(notes=(str(failure),) if failure else ())

    async def finish(self, pad: ScratchPad, at: datetime, *, is_kept: bool) -> Outcome:
        """The end of the conversation: learn what was put off, and keep what is lasting on the scratch pad."""
        team, learned = self._team, Outcome()
        if team.store.storage.read_only:
            return learned
        conversation = self._conversation
        # Another chat may have caught up with some, and some may have been erased.
        owed = {message.id for message in team.store.conversations.owed()} if is_kept and conversation else None
        waiting = [m for m in conversation if m.speaker == USER and (owed is None or m.id in owed)]
        async for run, outcome in digest(team, conversation, waiting, age="late", by=self._by):
            if is_kept:
                team.store.conversations.mark_learned(run)
            learned += outcome
        if is_kept and conversation:
            team.store.conversations.mark_learned(conversation)
        self._conversation = []
        return learned + await self._keep_what_lasts(pad, at)

    async def _keep_what_lasts(self, pad: ScratchPad, at: datetime) -> Outcome:
        """The notes that code wrote, and the messages that were digested, have been before the manager already."""
        team, learned = self._team, Outcome()
        sources = {fact.source for fact in team.store.facts()} if pad.notes else set()
        retired = team.recall.retired()
        for said in dict.fromkeys(note.said for note in pad.notes if note.said not in sources and note.said):
            notes = [note for note in pad.notes if note.said == said]
            is_unjudged = any(note.writer == "user" or (note.writer == "model" and not self.at_end) for note in notes)
            if is_unjudged and retired.verdict(Message("", "", "user", said, notes[0].at)) == "current":
                learned += await learn(team, unkept(said, at), notes=[note.text for note in notes], by=self._by)
        return learned

    def _removed(self) -> int:
        return sum(bool(edit.before) for edit in self._outcome.edits) + len(self._outcome.held)
