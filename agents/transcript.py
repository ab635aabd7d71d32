"""Keeps a chat's exchanges as a conversation in the store, and brings them back to resume it."""

from collections.abc import Iterable
from datetime import datetime

from ltm.agents.context import Exchange
from ltm.memory_store import limits
from ltm.memory_store.conversations import Conversations, new_id
from ltm.memory_store.language.cues import is_off_the_record
from ltm.memory_store.language.words import content, particulars, topics
from ltm.memory_store.records import ASSISTANT, USER, Message
from ltm.memory_store.search.retired import Retired

_MESSAGES_RESUMED = 200


class Transcript:
    def __init__(self, conversations: Conversations, session: str | None, *, keeps: bool) -> None:
        self._conversations, self._keeps = conversations, keeps
        self.session = session or new_id("c")
        self._unkept: list[str] = []

    def start_anew(self) -> None:
        self.session = new_id("c")

    def earlier(self, retired: Retired) -> list[Exchange]:
        """The end of the conversation so far, without the exchanges whose facts were forgotten or corrected."""
        messages = self._conversations.messages(self.session, limit=_MESSAGES_RESUMED, newest_first=True)[::-1]
        exchanges: list[Exchange] = []
        is_open = False
        for message, previous in zip(messages, [None, *messages], strict=False):
            is_current = retired.verdict(message, previous) == "current"
            if message.speaker != ASSISTANT:
                is_open = is_current
                speaker = "" if message.speaker == USER else f"{message.speaker}: "
                exchanges += [Exchange(speaker + message.text)] if is_current else []
            elif is_open and is_current:
                exchanges[-1].reply = f"{exchanges[-1].reply}\n\n{message.text}".strip()
        return exchanges

    def keep(self, said: str, reply: str, at: datetime, shown: Iterable[str]) -> None:
        """`shown` is what else the model has seen, since a reply can repeat a secret without its label."""
        if is_off_the_record(said):
            self._unkept.append(said)
        elif self._keeps:
            if any(_repeats(reply, unkept) for unkept in self._unkept):
                reply = ""
            spoken = ((USER, said), (ASSISTANT, reply.replace("\0", "").encode(errors="replace").decode().strip()))
            messages = [
                Message(new_id("m"), self.session, who, text[: limits.MESSAGE_CHARS], at) for who, text in spoken
            ]
            self._conversations.keep([m for m in messages if m.text], learned=True, shown=[*shown, *self._unkept])


def _repeats(reply: str, unkept: str) -> bool:
    told = topics(unkept) - content("record save remember store")
    return bool(particulars(unkept) & content(reply)) or 2 * len(told & content(reply)) >= max(len(told), 1)
