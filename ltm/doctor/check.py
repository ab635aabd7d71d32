"""One finding of `ltm doctor`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ltm.memory_store.errors import LtmError


@dataclass(frozen=True)
class Check:
    section: str
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    """Of a warning or a failure: the cause, and the remedy."""
    origin: str | None = None
    """Where a setting came from."""


def attempt(section: str, name: str, work: Callable[[], str]) -> Check:
    """Our errors name their cause and remedy."""
    try:
        return Check(section, name, "ok", work())
    except LtmError as error:
        return Check(section, name, "failed", str(error))
