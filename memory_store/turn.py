"""What the user said, as the manager and the guard get it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from ltm.memory_store.records import Fact, MessageKey

Age = Literal["new", "old", "undated"]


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

    def may_correct(self, fact: Fact) -> bool:
        """An imported or queued message corrects only older facts; without a date, only those of its own import."""
        return self.age == "new" or fact.learned_at == self.at or (self.age == "old" and fact.learned_at < self.at)
