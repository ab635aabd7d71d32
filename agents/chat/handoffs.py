"""How a role passes a conversation on in an AutoGen Swarm."""

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import takewhile
from typing import Any

from autogen_agentchat.messages import BaseChatMessage, HandoffMessage, TextMessage
from autogen_core.tools import BaseTool, FunctionTool

from ltm.agents.chat.persona import is_the_user
from ltm.memory_store.search.recall import Recall

_NO_WORDS = {"said": "nothing"}
_CLOSER_BY = 0.03  # set on the tuning cases


class Handoffs:
    """For one reply. `targets` says, by name, what each is for."""

    def __init__(self, targets: Mapping[str, str], heard: Sequence[BaseChatMessage] = ()) -> None:
        self._targets = targets
        since_the_user = list(takewhile(lambda message: not is_the_user(message.source), reversed(heard)))
        self._passed_it_on = {message.source for message in since_the_user if isinstance(message, HandoffMessage)}
        """`route` does not send it back to these."""
        self.chosen: str | None = None

    def tools(self) -> list[BaseTool[Any, Any]]:
        return list(map(self._tool, self._targets))

    def route(self, recall: Recall, said: str, own_purpose: str, today: date) -> None:
        """For a model without tools. The embedded one picks the right role half as often as the embedding model."""
        others = (name for name in self._targets if not is_the_user(name) and name not in self._passed_it_on)
        purposes = {name: f"{name}: {self._targets[name]}" for name in others}
        if not purposes or recall.is_small_talk(said, today):
            return
        if found := recall.closeness(said, [own_purpose, *purposes.values()], today):
            own, *of_others = found
            best, name = max(zip(of_others, purposes, strict=True))
            self.chosen = name if best >= max(own, 0) + _CLOSER_BY else None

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
