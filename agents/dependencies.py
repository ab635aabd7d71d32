"""What the agents of one user work with."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ltm.memory_store.search.embedder import TextEncoder
from ltm.memory_store.search.recall import Recall
from ltm.memory_store.store import Store
from ltm.models.chat.client import ChatModel
from ltm.prompts import Prompts

Trace = Callable[[str, str], None]
"""Is given a speaker and what it said."""


@dataclass
class Dependencies:
    client: ChatModel
    store: Store
    recall: Recall
    encoder: TextEncoder
    prompts: Prompts
    strategy: str
    has_trained_manager: bool
    """The model is the one that the manager was trained on."""
    trace: Trace
    _heard: deque[str] = field(default_factory=lambda: deque(maxlen=1_000))

    def is_first_to_hear(self, message_id: str) -> bool:
        """Every agent of a team gets the user's message, and one of them is enough to learn from it."""
        is_new = message_id not in self._heard
        self._heard.append(message_id)
        return is_new
