"""How one conversation reaches long-term memory: turn by turn, or all at its end."""

import json
from collections.abc import Sequence
from datetime import datetime

from ltm.agents.digest import digest, still_open
from ltm.agents.scratch_pad import ScratchPad
from ltm.agents.team import MemoryTeam
from ltm.memory_store.errors import LtmError
from ltm.memory_store.language.cues import may_hold_news
from ltm.memory_store.proposing import propose
from ltm.memory_store.records import ANY_SESSION, Message, Outcome
from ltm.memory_store.turn import Line

_WRITES_A_TURN = 3


class Learner:
    def __init__(self, team: MemoryTeam, by: str | None, *, at_end: bool) -> None:
        self._team, self._by, self.at_end = team, by, at_end
        self._conversation: list[Message] = []
        self.begin([])

    def begin(self, own: Sequence[Message]) -> None:
        """Start a turn, with the user's own messages in it."""
        self._said = "\n".join(message.text for message in own)
        self._sources = [(ANY_SESSION, message.id) for message in own]
        self._writes, self._proposals, self._outcome = 0, 0, Outcome()
        self._failure: LtmError | None = None

    @property
    def owed_to(self) -> str | None:
        """The role, or "" for the plain assistant, if this turn is put off until the end."""
        return (self._by or "") if self.at_end and self._said else None

    def abandon(self) -> None:
        self._said = ""

    async def write(self, memories: Sequence[str], at: datetime, earlier: Sequence[Line]) -> str:
        """Have the manager fit in the user's message. The answer is for the model."""
        if self._team.store.storage.read_only:
            return "Not saved: this chat is incognito."
        if not self._said:
            return "Not saved: the user has said nothing new."
        if self._failure or self._writes >= _WRITES_A_TURN:
            return "Not saved: no further writes in this turn."
        try:
            outcome = await self._team.learn(
                self._said, at, earlier, memories, self._removed(), by=self._by, sources=self._sources
            )
        except LtmError as error:
            self._failure = error
            return f"Failed, so tell the user that it was not saved: {error}"
        self._writes += 1
        self._outcome += outcome
        return told(outcome)

    def propose(self, memories: Sequence[str], replaces: Sequence[str]) -> str:
        """Write what the role itself has found out."""
        self._proposals += 1
        if self._proposals > _WRITES_A_TURN:
            return "Not saved: no further writes in this turn."
        outcome = propose(self._team.store, self._by or "assistant", memories, replaces, self._removed())
        self._outcome += outcome
        return told(outcome)

    async def finish_turn(self, exchange: Sequence[Message], at: datetime, earlier: Sequence[Line]) -> Outcome:
        """The manager hears of the message even if the model never called the intent."""
        if self.at_end:
            self._conversation += exchange if self._said else ()
        elif not self._writes and self._said and may_hold_news(self._said):
            self._team.trace(self._by or "ConversingAgent", "write_to_memory_intent, with the user's message")
            await self.write([], at, earlier)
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
        waiting = still_open(team, [message for message in conversation if owed is None or message.id in owed])
        async for run, outcome in digest(team, conversation, waiting, by=self._by):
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
                learned += await team.learn(said, at, notes=[note.text for note in notes], by=self._by)
        return learned

    def _removed(self) -> int:
        return sum(bool(edit.before) for edit in self._outcome.edits) + len(self._outcome.held)


def told(outcome: Outcome) -> str:
    changes = [{"before": edit.before, "after": edit.after} for edit in outcome.edits]
    status = "waiting for the user's yes" if outcome.held else outcome.status
    return json.dumps({"status": status, "changes": changes, "notes": outcome.notes}, ensure_ascii=False)
