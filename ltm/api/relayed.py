"""What the server needs for a conversation that a client holds. The manual shows none of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ltm.api.base import Api
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.records import Fact, Line, Message

if TYPE_CHECKING:
    from ltm.agents.chat.relayed import FittedPrompt


class RelayOperations(Api):
    def small_model_prompt(self, lines: Sequence[Line], query: str | None, system: str, reserved: int) -> FittedPrompt:
        """The conversation, fitted to the embedded model, with what is recalled for `query`."""
        from ltm.agents.chat.relayed import fit_prompt

        return fit_prompt(self._wiring.deps, lines, query, system, self._wiring.settings.context, reserved)

    def still_current(self, said: Sequence[Message], were_kept: set[str]) -> list[Message]:
        """Without what has been forgotten, corrected, erased or deleted since, and without the replies to that."""
        store = self._wiring.store
        erased_at = [span.at for span in store.storage.peek(Journal.erased)]

        def is_still_there(message: Message) -> bool:
            # An erasure cannot look into a message that was never kept, so any may be about it.
            may_be_gone = message.id in were_kept or any(at > message.at for at in erased_at)
            return not may_be_gone or store.conversations.has(message)

        return self._wiring.recall.stale().still_holding(said, is_still_there)

    def record_exchange(
        self, heard: Message, reply: Message, earlier: Sequence[Line], facts_shown: Sequence[Fact]
    ) -> list[str]:
        """Keep a message and its reply as the chat does, and return any notes. Earlier lines may make them private."""
        from ltm.agents.chat.transcript import Transcript

        transcript = Transcript(self._wiring.store.conversations, heard.session, keeps=True)
        return transcript.keep_relayed(heard, reply, earlier, facts_shown)

    def record_reply(
        self, heard: Message, reply: Message, earlier: Sequence[Line], facts_shown: Sequence[Fact]
    ) -> None:
        """In place of an earlier reply, and only if the message is still kept."""
        store = self._wiring.store
        if store.conversations.has(heard):  # the lock would make a folder anew for a user who has been erased
            with store.storage.locked():
                if store.conversations.has(heard):
                    store.conversations.drop_reply_to(heard)
                    self.record_exchange(heard, reply, earlier, facts_shown)
