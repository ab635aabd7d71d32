"""What every kind of memory for a role has in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from ltm.memories.scopes import Scope
from ltm.memory_store.records import Fact, Message

if TYPE_CHECKING:
    from autogen_core.models import ChatCompletionClient

    from ltm.agents.dependencies import Dependencies


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())


class ModelChoice(Strict):
    """A model other than the one in the settings."""

    model: str | None = None
    base_url: str | None = Field(default=None, pattern=r"^https?://[^/\s]")
    api_key_env: str | None = None
    """The variable that holds its key, so that no key stands in a role's file."""
    local: bool = False
    context: int | None = Field(default=None, ge=1024, le=2_000_000)


@dataclass(frozen=True)
class RoleContext:
    """Where a memory is used. Its fields are not public: a subclass only hands it on."""

    session: str
    user: str
    agent: str
    tokens: int
    deps: Dependencies
    client_for: Callable[[str | ModelChoice | None], ChatCompletionClient]
    notify: Callable[[str], None]
    keeps_conversations: bool
    facts_shown: list[Fact] = field(default_factory=list)
    """What all of a role's memories loaded for this reply, which is not kept if one of these is erased meanwhile."""


class PromptMemory:
    """Fills one variable of a role's prompt. Subclass it, and its `Config` for settings of your own."""

    keeps_history: ClassVar[bool] = False
    """It shows the conversation itself, so the model is sent only the newest message."""

    class Config(Strict):
        memory_key: str = Field(pattern=r"^[^\W\d]\w*$")
        session_scope: Scope = "chat"
        session_prefix: str | None = Field(default=None, min_length=1, max_length=100)
        max_token_limit: int = Field(default=1_000, ge=20, le=1_000_000)

    def __init__(self, config: Any, context: RoleContext) -> None:
        self.config, self._context = config, context
        self.session, self.user = context.session, context.user
        self.tokens: int = min(config.max_token_limit, context.tokens)
        """What `load` may give; more is cut."""

    async def load(self, message: str) -> str:
        """The variable's text, for a reply to `message`."""
        raise NotImplementedError

    async def save(self, messages: Sequence[Message]) -> None:
        """Is given what the agent heard and answered, after each reply."""

    def tools(self) -> list[Callable[..., Any]]:
        return []
