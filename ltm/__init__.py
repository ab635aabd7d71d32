"""Long-term memory for chat agents, in a text file that you can read and edit."""

from pathlib import Path as _Path

# Imported straight from a checkout, `agents`, `memory_store` and `prompts` lie beside this package, not inside it.
if (_Path(__file__).parent.parent / "run_chat.py").exists():
    __path__.append(str(_Path(__file__).parent.parent))

from ltm.memory import Memory
from ltm.memory_store.errors import InvalidInputError, LtmError, ModelError, NotFoundError, StoreError
from ltm.memory_store.records import Change, Conversation, Edit, Fact, FactHit, Message, MessageHit, Outcome

__all__ = [
    "Change",
    "Conversation",
    "Edit",
    "Fact",
    "FactHit",
    "InvalidInputError",
    "LtmError",
    "Memory",
    "Message",
    "MessageHit",
    "ModelError",
    "NotFoundError",
    "Outcome",
    "StoreError",
]
