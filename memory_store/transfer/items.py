"""What an importer finds in a file."""

from typing import NamedTuple

from ltm.memory_store.records import Change, Fact, Message

# Reasons that several modules name. Each completes "Skipped, as".
AGENTS_OWN = "the agent's own"
ALREADY_KEPT = "messages already kept"
DELETED = "deleted or replaced there"
EMPTY = "empty, or a slot that nobody filled"
FILLER = "chatter or a template's own words"
NOT_SHOWN = "messages replaced by an edit or a new reply"


class Chat(NamedTuple):
    """A conversation. Its messages have no session yet."""

    session: str | None
    title: str
    messages: list[Message]
    is_partition: bool = False
    has_unique_ids: bool = False

    @property
    def chars(self) -> int:
        return sum(len(message.text) for message in self.messages)


class Skipped(NamedTuple):
    reason: str
    example: str = ""
    """Shown to the user, who can then tell whether it was rightly left out."""
    times: int = 1


class Note(NamedTuple):
    text: str
    example: str = ""


class Account(NamedTuple):
    """Whose the items that follow are, in the program that wrote the file. None if it does not say."""

    name: str | None

    @classmethod
    def of(cls, given: object) -> "Account":
        return cls(None if given is None else str(given).strip() or None)


class Own(NamedTuple):
    """A fact of one of ltm's own formats that has no id to show it."""

    fact: Fact


class Past(NamedTuple):
    """What only ltm's own export has."""

    history: list[Change]
    pins: dict[str, bool]
    is_of_a_space: bool
    own_texts: frozenset[str] = frozenset()
    """Of the facts that a memory has held before, and that must come back whole."""


Item = Fact | Own | Chat | Skipped | Note | Account | Past
"""A fact that brings no id has an empty one."""
