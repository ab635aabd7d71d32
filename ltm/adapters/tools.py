"""The two intents for an agent that is not ours, as plain functions that any framework can call."""

import json
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any

from ltm.agents.chat.choosing import Chooser
from ltm.agents.chat.framing import Framing
from ltm.agents.chat.persona import Access
from ltm.agents.dependencies import Dependencies
from ltm.agents.tools import Memories, Replaces, as_tool_result
from ltm.memory_store import limits
from ltm.memory_store.errors import LtmError
from ltm.memory_store.guard.outside import may_be_outdated, propose_from_outside


def memory_tools(deps: Dependencies, name: str, access: Access) -> list[Callable[..., Any]]:
    def write_to_memory_intent(memories: Memories, replaces: Replaces = []) -> str:  # noqa: B006 (for the schema)
        """Save facts to long-term memory, and remove those that they make untrue."""
        try:
            outcome = propose_from_outside(deps.store, name, memories, replaces)
        except LtmError as error:
            return f"Failed, so it was not saved: {error}"
        similar = may_be_outdated(deps.recall, outcome)
        hint = {"if one of these no longer holds, name it in `replaces`": similar} if similar else {}
        return json.dumps(json.loads(as_tool_result(outcome)) | hint, ensure_ascii=False)

    def read_from_memory_intent(hint: Annotated[str, "What to look for; empty for everything"] = "") -> str:
        """Search facts about the user, and earlier conversations."""
        framing, chooser = Framing(deps.prompts, date.today()), Chooser(deps.recall, date.today())
        found = chooser.look_up(hint[: limits.MESSAGE_CHARS], limits.CONTEXT_TOKENS)
        return framing.block(found) if found else "Nothing is remembered about that."

    reading = [] if access == "none" else [_with_own_annotations(read_from_memory_intent)]
    return [_with_own_annotations(write_to_memory_intent), *reading] if access == "write" else reading


def _with_own_annotations(function: Callable[..., Any]) -> Callable[..., Any]:
    """Classic AutoGen rewrites an `Annotated` in place, and Python shares equal ones among all functions."""
    for name, kind in function.__annotations__.items():
        function.__annotations__[name] = kind.copy_with(kind.__args__) if hasattr(kind, "__metadata__") else kind
    return function
