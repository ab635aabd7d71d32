"""How a role passes a conversation on in an AutoGen Swarm."""

from collections.abc import Mapping, Sequence
from typing import Any

from autogen_agentchat.messages import BaseChatMessage, HandoffMessage, TextMessage
from autogen_core.tools import BaseTool, FunctionTool

from ltm.agents.chat.persona import is_the_user

_NO_WORDS = {"said": "nothing"}


class Handoffs:
    """For one reply. `targets` says, by name, what each is for."""

    def __init__(self, targets: Mapping[str, str]) -> None:
        self._targets = targets
        self.chosen: str | None = None

    def tools(self) -> list[BaseTool[Any, Any]]:
        return list(map(self._tool, self._targets))

    def message(self, source: str, reply: str, reply_id: str) -> BaseChatMessage:
        """A Swarm has the same agent speak again and again, so a reply that is not passed on goes to the user."""
        if (target := self.chosen or next(filter(is_the_user, self._targets), None)) is None:
            return TextMessage(id=reply_id, source=source, content=reply)
        content, metadata = (reply, {}) if reply else (f"Transferred to {target}.", _NO_WORDS)
        return HandoffMessage(id=reply_id, source=source, target=target, content=content, metadata=metadata)

    def _tool(self, target: str) -> BaseTool[Any, Any]:
        def transfer() -> str:
            self.chosen = self.chosen or target
            return f"Transferred to {self.chosen}."

        description = f"Pass the conversation on to {target}. {self._targets[target]}".strip()
        return FunctionTool(transfer, description, name=f"transfer_to_{target}"[:64])


def spoken(messages: Sequence[BaseChatMessage]) -> list[BaseChatMessage]:
    return [message for message in messages if message.to_model_text().strip() and message.metadata != _NO_WORDS]
