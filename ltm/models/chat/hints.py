"""What the agents and the model client agree on beyond AutoGen's own interface."""

from dataclasses import dataclass
from typing import Literal, TypeVar

from autogen_core.models import LLMMessage

T = TypeVar("T")


@dataclass(frozen=True)
class Hints:
    """Passed as `extra_create_args["hints"]`. The embedded model uses them, and an endpoint never sees them."""

    agent: Literal["conversing", "manager"]
    prefix: tuple[LLMMessage, ...] = ()
    """How every such request opens. It is cached on disk, so it must hold no text of the user's."""
    grammar: str | None = None
    adapted: bool = False
    """The request is worded as in training, so the agent's adapter is switched on if the model has one."""
    warm_up: bool = False
    """The request is only there to have its prompt read ahead of time."""
