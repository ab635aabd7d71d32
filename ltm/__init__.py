"""Long-term memory for chat agents, in a text file that you can read and edit."""

from pathlib import Path as _Path
from typing import TYPE_CHECKING as _TYPE_CHECKING

# Imported straight from a checkout, `agents`, `memory_store` and `prompts` lie beside this package, not inside it.
if (_Path(__file__).parent.parent / "run_chat.py").exists():
    __path__.append(str(_Path(__file__).parent.parent))

from ltm.memory import Memory, aextract, extract
from ltm.memory_store.errors import InvalidInputError, LtmError, ModelError, NotFoundError, StoreError
from ltm.memory_store.records import (
    Change,
    Context,
    Conversation,
    Edit,
    Erasure,
    Fact,
    FactHit,
    Imported,
    Labels,
    MemoryInfo,
    Message,
    MessageHit,
    Outcome,
    Proposal,
    Reflection,
    Revision,
    Usage,
)

__all__ = [
    "Change",
    "Context",
    "Conversation",
    "Edit",
    "Erasure",
    "Fact",
    "FactHit",
    "Imported",
    "InvalidInputError",
    "Labels",
    "LtmError",
    "Memory",
    "MemoryInfo",
    "Message",
    "MessageHit",
    "ModelError",
    "NotFoundError",
    "Outcome",
    "Proposal",
    "Reflection",
    "Revision",
    "Role",
    "StoreError",
    "Usage",
    "aextract",
    "extract",
]

if _TYPE_CHECKING:
    from ltm.roles.role import Role
else:

    def __getattr__(name: str) -> object:
        if name != "Role":
            raise AttributeError(f"module 'ltm' has no attribute {name!r}")
        from ltm.roles.role import Role  # it needs pydantic, which takes longer to import than a listing takes

        return Role
