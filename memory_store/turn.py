"""What the user said, as the manager and the guard get it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple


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
    is_backdated: bool = False
    """It comes from an old conversation, so it cannot correct what was learned after it."""
