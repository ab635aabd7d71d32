"""Who a ConversingAgent is: the plain assistant, or a role with its own prompt, model, tools and rights."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ltm.memory_store.records import Fact, Message
from ltm.memory_store.store import Store
from ltm.prompts import Prompts

if TYPE_CHECKING:
    from ltm.models.chat.client import ChatModel

Access = Literal["none", "read", "write"]

_VARIABLE = re.compile(r"\{\{(\w+)\}\}|\$?\{([^\W\d]\w*)\}")
_THE_USER = re.compile(r"(user|human)(_?proxy)?(_?agent)?", re.IGNORECASE)


class Variables(Protocol):
    """The memories that fill a role's prompt."""

    keeps_history: bool

    def of(self, chat: str) -> Mapping[str, Any]: ...

    def tools(self, chat: str) -> list[Callable[..., Any]]: ...

    async def load(self, chat: str, message: str) -> dict[str, str]: ...

    def facts_shown(self) -> list[Fact]: ...

    async def save(self, chat: str, messages: Sequence[Message]) -> None: ...


@dataclass(frozen=True)
class Persona:
    client: ChatModel
    calls_tools: bool
    """Without it, code issues the intents that a capable model would."""
    role: str | None = None
    description: str = "Talks with the user and remembers what they say."
    prompt: str | None = None
    access: Access = "write"
    tools: Sequence[Callable[..., Any]] = ()
    variables: Variables | None = None
    handoffs: Mapping[str, str] = field(default_factory=dict)
    """Whom it may pass the conversation to in a team, and what each is for."""
    writable_spaces: Mapping[str, Store] = field(default_factory=dict)

    def instructions(
        self, prompts: Prompts, values: Mapping[str, str], *, calls_tools: bool, writes: bool
    ) -> str | None:
        """None stands for the plain assistant's."""
        if self.prompt is None and (writes or not calls_tools):
            return None
        own = _VARIABLE.sub(
            lambda m: f"{{{m[1]}}}" if m[1] else values.get(m[2], ""), self.prompt or prompts("assistant")
        )
        applies = {"role_read": self.access != "none", "role_write": writes}
        rules = [name for name in applies if applies[name] and calls_tools]
        rules += ["small_role_notes"] if values and not calls_tools else []
        return "\n\n".join([own, *map(prompts, rules)])


def variables_in(prompt: str) -> list[str]:
    return [match[2] for match in _VARIABLE.finditer(prompt) if match[2]]


def is_the_user(source: str, speaker: str | None = None) -> bool:
    """In a team, only the user's own words are a source of facts about the user. `speaker` is their name there."""
    return bool(_THE_USER.fullmatch(source)) if speaker is None else source == speaker


def unknown_speaker(source: str) -> str:
    return f'Nothing is learned from "{source}". If that is the user, say so with speaker=.'
