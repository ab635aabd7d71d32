"""What the user said, as the manager and the guard get it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from ltm.memory_store.records import Fact, MessageKey

Age = Literal["new", "late", "old", "undated"]
"""A late message waited for the end of its conversation, and an old one for longer."""
NEXT_MESSAGE = "\n\u2029\n"
"""Joins messages that are read together, so that a paste in one does not swallow the next."""


class Line(NamedTuple):
    speaker: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Turn:
    said: str
    """The newest message, with secrets masked: the only source of new facts."""
    at: datetime
    earlier: tuple[Line, ...] = ()
    """The lines just before it, which say who "we" or "she" is."""
    age: Age = "new"
    by: str | None = None
    """The role that the user was talking to."""
    wants: Callable[[str], bool] | None = None
    """Which facts may be written, if not all."""
    sources: tuple[MessageKey, ...] = ()
    """The messages that `said` is made of, if they are kept."""
    notes: tuple[str, ...] = ()
    """What the conversing agent took from it."""
    removed_before: int = 0
    """How many facts a role has removed in this turn already."""

    @property
    def text(self) -> str:
        return "\n".join([*(line.text for line in self.earlier), self.said])

    def may_correct(self, fact: Fact) -> bool:
        """An imported or queued message corrects only older facts; without a date, only those of its own import."""
        is_older = self.age == "old" and fact.learned_at < self.at
        return self.age in ("new", "late") or fact.learned_at == self.at or is_older
