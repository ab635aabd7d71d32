"""Kept conversations, also in the shapes that users of chatmemorydb know."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any, Literal, NamedTuple, overload

from ltm.api.base import Api, in_a_thread
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.messages.conversations import checked_messages, checked_name, new_id
from ltm.memory_store.records import ASSISTANT, USER, Conversation, Message, MessageHit

Row = dict[str, Any]
_RELATED_MESSAGES = 2


class Memorized(NamedTuple):
    session_id: str
    question_id: str
    answer_id: str


class ConversationApi(Api):
    _summarize: Callable[[str], str] | None

    def record(
        self,
        messages: Iterable[Mapping[str, Any]],
        session: str | None = None,
        *,
        notify: Callable[[str], None] | None = None,
    ) -> list[Message]:
        """Keep messages, each with `speaker` and `text` and perhaps `id` and `at`. Returns those that were new.

        `notify` is told of those that are off the record, in place of the memory's own.
        """
        checked = checked_messages(messages, new_id("c") if session is None else checked_name(session, "The session"))
        return self._keep(checked, notify or self._wiring.notify)

    def conversations(self) -> list[Conversation]:
        """The kept conversations, the latest last."""
        return self._wiring.store.conversations.all()

    def messages(self, session: str) -> list[Message]:
        """One conversation, in order."""
        return self._wiring.store.conversations.messages(checked_name(session, "The session"))

    def memorize(self, question: str, answer: str, session_id: str | None = None) -> Memorized:
        """Keep a question and its answer. Without a `session_id`, a new session starts."""
        session = new_id("c") if session_id is None else _session(session_id)
        spoken = [
            {"speaker": USER, "text": limits.checked_text(question, "The question", limits.MESSAGE_CHARS)},
            {"speaker": ASSISTANT, "text": limits.checked_text(answer, "The answer", limits.MESSAGE_CHARS)},
        ]
        self._keep(messages := checked_messages(spoken, session), self._wiring.notify)
        return Memorized(session, messages[0].id, messages[1].id)

    def remember(self, session_id: str, new_prompt: str, recent_interaction_count: int = 4) -> Row:
        """The session's last messages, up to two older ones relevant to `new_prompt`, and both as text."""
        session = _session(session_id)
        prompt = limits.checked_text(new_prompt, "The prompt", limits.MESSAGE_CHARS)
        count = limits.checked_number(recent_interaction_count, "`recent_interaction_count`", 0, limits.HITS)
        last = self._wiring.store.conversations.messages(session, limit=count + 1, newest_first=True)[::-1]
        recent_ids = {message.id for message in last[::-1][:count]}
        recent = [
            message for message in self._wiring.recall.stale().without_forgotten(last) if message.id in recent_ids
        ]

        def is_older(hit: MessageHit) -> bool:
            return hit.id not in recent_ids and not hit.outdated

        related = self._wiring.recall.messages(prompt, _RELATED_MESSAGES, date.today(), is_older, session)
        parts = [
            f"{heading}\n"
            + "\n".join(f"{_kind(message)}: {' '.join(_summary(message).split())}" for message in messages)
            for heading, messages in (("Related earlier messages:", related), ("Recent messages:", recent))
            if messages
        ]
        return {
            "recent_memory": list(map(_row, recent)),
            "context_memory": [
                {"sentence": _summary(hit), "session_id": hit.session, "message_id": hit.id, "type": _kind(hit)}
                for hit in related
            ],
            "suggested_context": "\n\n".join(parts),
        }

    @overload
    def list_messages(
        self, session_id: str, count: Literal[False] = False, page: int = 1, limit: int = 20, recent_first: bool = True
    ) -> list[Row]: ...

    @overload
    def list_messages(
        self, session_id: str, count: Literal[True], page: int = 1, limit: int = 20, recent_first: bool = True
    ) -> int: ...

    def list_messages(
        self, session_id: str, count: bool = False, page: int = 1, limit: int = 20, recent_first: bool = True
    ) -> list[Row] | int:
        """One page of a session's messages or, with `count`, how many it has."""
        conversations, session = self._wiring.store.conversations, _session(session_id)
        if count:
            return conversations.count(session)
        limit = limits.checked_number(limit, "`limit`", 1, limits.HITS)
        skip = (limits.checked_number(page, "`page`", 1, 10**9) - 1) * limit
        return list(map(_row, conversations.messages(session, skip=skip, limit=limit, newest_first=recent_first)))

    def forget_message(self, session_id: str, message_id: str) -> None:
        """Delete a message for good. Facts that were learned from it stay."""
        from ltm.memory_store.erasure.erase import erase_messages

        erase_messages(self._wiring.store.storage, _session(session_id), checked_name(message_id, "The message's id"))

    def forget_session(self, session_id: str) -> None:
        """Delete a conversation for good. Facts that were learned from it stay."""
        from ltm.memory_store.erasure.erase import erase_messages

        erase_messages(self._wiring.store.storage, _session(session_id))

    arecord, aconversations, amessages = in_a_thread(record), in_a_thread(conversations), in_a_thread(messages)
    amemorize, aremember, alist_messages = in_a_thread(memorize), in_a_thread(remember), in_a_thread(list_messages)
    aforget_message, aforget_session = in_a_thread(forget_message), in_a_thread(forget_session)

    def _keep(self, messages: list[Message], notify: Callable[[str], None]) -> list[Message]:
        if self._wiring.store.storage.owner.is_space:
            raise InvalidInputError("A space holds only facts. Keep a conversation in its user's memory.")
        conversations = self._wiring.store.conversations
        if withheld := conversations.off_the_record(messages):
            notify(f"Messages left out, as off the record or a reply to that: {len(withheld)}.")
        summarized = [message if message.id in withheld else self._summarized(message) for message in messages]
        return conversations.keep(summarized, withheld=withheld, notify=notify)

    def _summarized(self, message: Message) -> Message:
        if self._summarize is None or message.summary:
            return message
        from ltm.memory_store.language.passages import LONG_CHARS
        from ltm.memory_store.language.secrets import mask_secrets

        if len(message.text) <= LONG_CHARS:
            return message
        try:
            made = self._summarize(mask_secrets(message.text))
            return replace(message, summary=limits.checked_text(made, "Its result", limits.MESSAGE_CHARS))
        except Exception as error:  # the user's function may raise anything, and the message matters more
            self._wiring.notify(
                f"`summarize` failed, so the built-in summary stands in. {type(error).__name__}: {error}"
            )
            return message


def _session(session_id: str) -> str:
    return checked_name(session_id, "The session's id")


def _kind(message: Message) -> str:
    return "answer" if message.speaker == ASSISTANT else "question"


def _summary(message: Message) -> str:
    from ltm.memory_store.language.passages import summary

    return message.summary or summary(message.text)


def _row(message: Message) -> Row:
    kind = _kind(message)
    named = {"message_id": message.id, "session_id": message.session, "timestamp": message.at.isoformat()}
    return named | {kind: message.text, f"{kind}_summary": _summary(message)}
