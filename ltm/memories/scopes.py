"""The id of a partition: `[prefix_]scope_id`."""

from typing import Literal
from urllib.parse import quote, unquote

Scope = Literal["chat", "agent", "task", "user"]


def session_id(prefix: str | None, scope: Scope, scope_id: str) -> str:
    """The id's own underscores are escaped, so the last two mark the scope, and no two partitions are spelt alike."""
    escaped = quote(scope_id, safe="").replace("_", "%5F")
    return "_".join(filter(None, (prefix, scope, escaped)))


def chat_of(session: str) -> str | None:
    """The chat that a partition belongs to, if it belongs to one."""
    *_, scope, scope_id = ["", *session.split("_")]
    return unquote(scope_id) if scope == "chat" and "/" not in scope_id else None
