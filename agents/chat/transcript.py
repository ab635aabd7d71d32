"""Keeps a chat's exchanges as a conversation in the store, and brings them back to resume it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ltm.agents.chat.window import Exchange
from ltm.memory_store import limits
from ltm.memory_store.language.off_the_record import OffTheRecord
from ltm.memory_store.messages.conversations import Conversations, new_id
from ltm.memory_store.records import ASSISTANT, USER, Fact, Line, Message
from ltm.memory_store.search.stale import StaleMessages

_MESSAGES_RESUMED = 200


class Transcript:
    def __init__(self, conversations: Conversations, session: str | None, *, keeps: bool) -> None:
        self._conversations, self.keeps = conversations, keeps
        self.session = session or new_id("c")
        self.off_the_record = OffTheRecord()
        self._unkept: list[str] = []

    def earlier(self, stale: StaleMessages) -> list[Exchange]:
        """The end of the conversation so far, without the exchanges whose facts were forgotten or corrected."""
        messages = self._conversations.messages(self.session, limit=_MESSAGES_RESUMED, newest_first=True)[::-1]
        exchanges: list[Exchange] = []
        for message in stale.still_holding(messages):
            if message.speaker == ASSISTANT:
                exchanges[-1].reply = f"{exchanges[-1].reply}\n\n{message.text}".strip()
            else:
                speaker = "" if message.speaker == USER else f"{message.speaker}: "
                exchanges.append(Exchange(speaker + message.text, by_the_user=not speaker))
        return exchanges

    def exchange(self, heard: Sequence[Message], reply: Message) -> list[Message]:
        """What may be kept of an exchange."""
        if unsaved_message := [message.text for message in heard if not self.off_the_record.admits(USER, message.text)]:
            self._unkept += unsaved_message
            return []
        text = limits.storable(reply.text).strip()[: limits.MESSAGE_CHARS]
        is_usable = text and not self.off_the_record.gives_away(text)
        return [*heard, replace(reply, text=text)] if is_usable else list(heard)

    def keep(
        self,
        messages: Sequence[Message],
        facts_seen: Sequence[Fact],
        earlier: Sequence[Line],
        *,
        pending_for: str | None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        """A message can hold a secret without its label, from a fact or from what was said `earlier`."""
        if self.keeps:
            new = [message for message in messages if not self._conversations.has(message)]  # a team shares a session
            shown = [
                *(line.text for line in earlier if line.speaker == USER),
                *(fact.text for fact in facts_seen),
                *self._unkept,
            ]
            before = earlier[-1].text if earlier else ""
            self._conversations.keep(
                new,
                learned=pending_for is None,
                pending_for=pending_for,
                shown=shown,
                facts_seen=own_texts(facts_seen),
                before=before,
                notify=notify,
            )

    def keep_relayed(
        self, heard: Message, reply: Message, earlier: Sequence[Line], facts_seen: Sequence[Fact]
    ) -> list[str]:
        """An exchange of another program's conversation, whose `earlier` lines did not pass through here.

        Returns what the user should be told.
        """
        notes: list[str] = []
        for line in earlier:
            self.off_the_record.admits(*line)
        self.keep(self.exchange([heard], reply), facts_seen, earlier, pending_for=None, notify=notes.append)
        return notes


def own_texts(facts: Sequence[Fact]) -> list[str]:
    return [fact.text for fact in facts if fact.space is None]
