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
