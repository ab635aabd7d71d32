"""How one conversation reaches long-term memory: turn by turn, or all at its end."""

from asyncio import Lock, to_thread
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from datetime import datetime

from ltm.agents.chat.scratch_pad import ScratchPad
from ltm.agents.dependencies import Dependencies
from ltm.agents.learning.conversations import learn_conversation
from ltm.agents.learning.lease import AtWork
from ltm.agents.learning.messages import learn, unsaved_message
from ltm.agents.tools import as_tool_result
from ltm.memory_store.errors import LtmError, StoreError
from ltm.memory_store.guard.outside import propose
from ltm.memory_store.records import USER, Line, Message, Outcome, notices
from ltm.memory_store.store import Store

_PROPOSALS_PER_TURN = 3


class TurnLearner:
    """For one exchange. It may still be at work when the next one begins."""

    def __init__(self, deps: Dependencies, by: str | None, user_messages: Sequence[Message], order: Lock) -> None:
        self._deps, self._by, self.user_messages, self._order = deps, by, user_messages, order
        self._proposals, self._removed_in_spaces, self._outcome = 0, 0, Outcome()
        self._tool_result: str | None = None
        self._failure: LtmError | None = None

    @property
    def is_pending(self) -> bool:
        return bool(self.user_messages) and (self._tool_result is None or self._failure is not None)

    async def send_to_manager(self, memories: Sequence[str], earlier: Sequence[Line]) -> str:
        """Have the manager fit in the user's message. It reads all of it, so once is enough. Answers the model."""
        if self._deps.store.storage.read_only:
            return "Not saved: this chat is incognito."
        if not self.user_messages:
            return "Not saved: the user has said nothing new."
        if self._tool_result is None:
            try:
                async with self._order:
                    outcome = await learn(
                        self._deps,
                        self.user_messages,
                        earlier,
                        by=self._by,
                        notes=memories,
                        removed_before=self._removed(),
                    )
            except LtmError as error:
                self._failure, self._tool_result = error, f"Failed, so tell the user that it was not saved: {error}"
            else:
                self._outcome, self._tool_result = self._outcome + outcome, as_tool_result(outcome)
        return self._tool_result

    def propose(self, memories: Sequence[str], replaces: Sequence[str], store: Store) -> str:
        """Write what the role itself has found out, to the user's memory or to a space."""
        self._proposals += 1
        if self._proposals > _PROPOSALS_PER_TURN:
            return "Not saved: no further writes in this turn."
        outcome = propose(store, self._by or "assistant", memories, replaces, self._removed())
        self._removed_in_spaces += sum(edit.removes_text for edit in outcome.edits) * store.storage.owner.is_space
        self._outcome += _as_notes(outcome) if store.storage.owner.is_space else outcome
        return as_tool_result(outcome)

    async def finish(self, earlier: Sequence[Line]) -> Outcome:
        """The manager hears of the message even if the model never called the intent."""
        if self._tool_result is None and self.user_messages:
            self._deps.trace(self._by or "ConversingAgent", "write_to_memory_intent, with the user's message")
            await self.send_to_manager([], earlier)
        if self._failure and not self._outcome.edits:
            raise self._failure
        return self._outcome + Outcome(notes=(str(self._failure),) if self._failure else ())

    def _removed(self) -> int:
        return (
            sum(edit.removes_text for edit in self._outcome.edits) + len(self._outcome.held) + self._removed_in_spaces
        )


class Learner:
    def __init__(self, deps: Dependencies, by: str | None, *, at_end: bool, is_kept: bool) -> None:
        self._deps, self._by, self.at_end, self._is_kept = deps, by, at_end, is_kept
        self._at_work = AtWork(deps.store.storage.queue_lease)
        self._conversation: list[Message] = []
        self._order = Lock()

    def begin(self, user_messages: Sequence[Message]) -> TurnLearner:
        """Start a turn, with the user's own messages in it."""
        return TurnLearner(self._deps, self._by, user_messages, self._order)

    def at_work(self, messages: Sequence[Message]) -> AbstractAsyncContextManager[None]:
        """Around keeping them and learning from them, so that no other chat catches up with them meanwhile."""
        return self._at_work if self._is_kept and messages else nullcontext()

    def pending_for(self, turn: TurnLearner) -> str | None:
        """The role, or "" for the plain assistant, if this turn is still to be learned from."""
        return (self._by or "") if turn.is_pending else None

    async def finish_turn(self, turn: TurnLearner, exchange: Sequence[Message], earlier: Sequence[Line]) -> Outcome:
        if self.at_end and turn.user_messages:
            self._conversation += exchange
            turn.user_messages = []
        was_pending = turn.is_pending
        outcome = await turn.finish(earlier)
        if self._is_kept and exchange and was_pending and not turn.is_pending:
            with suppress(StoreError):  # what was saved must still be told, and catching up will find it known
                await to_thread(self._deps.store.conversations.mark_learned, exchange)
        return outcome

    async def finish(self, pad: ScratchPad, at: datetime) -> Outcome:
        """The end of the conversation: learn what was put off, and keep what is lasting on the scratch pad."""
        deps, learned, is_kept = self._deps, Outcome(), self._is_kept
        if deps.store.storage.read_only:
            return learned
        conversation = self._conversation
        # Another chat may have caught up with some, and some may have been erased.
        pending = {message.id for message in deps.store.conversations.pending()} if is_kept and conversation else None
        waiting = [m for m in conversation if m.speaker == USER and (pending is None or m.id in pending)]
        async with self.at_work(waiting):
            async for batch, outcome in learn_conversation(deps, conversation, waiting, age="late", by=self._by):
                if is_kept:
                    deps.store.conversations.mark_learned(batch)
                learned += outcome
        if is_kept and conversation:
            deps.store.conversations.mark_learned(conversation)
        self._conversation = []
        return learned + await self._keep_what_lasts(pad, at)

    async def _keep_what_lasts(self, pad: ScratchPad, at: datetime) -> Outcome:
        """The manager has already read the notes that code wrote, and the messages that waited for the end."""
        deps, learned = self._deps, Outcome()
        sources = {fact.source for fact in deps.store.facts()} if pad.notes else set()
        stale = deps.recall.stale()
        for said in dict.fromkeys(note.said for note in pad.notes if note.said not in sources and note.said):
            notes = [note for note in pad.notes if note.said == said]
            is_unjudged = any(note.writer == "user" or (note.writer == "model" and not self.at_end) for note in notes)
            if is_unjudged and stale.status(Message("", "", "user", said, notes[0].at)) == "current":
                learned += await learn(
                    deps, unsaved_message(said, at), notes=[note.text for note in notes], by=self._by
                )
        return learned


def _as_notes(outcome: Outcome) -> Outcome:
    """A turn's outcome is about the user's own memory, where its held changes would be approved."""
    done = (f'{"saved" if edit.after else "removed"} "{edit.after or edit.before}"' for edit in outcome.edits)
    return Outcome(notes=tuple(f"In the space {outcome.space}: {note}" for note in (*done, *notices(outcome))))
