"""The two intents for an agent that is not ours, as plain functions that any framework can call."""

import json
import time
from collections import deque
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any

from ltm.agents.framing import Framing
from ltm.agents.learner import told
from ltm.agents.persona import Access
from ltm.agents.team import MemoryTeam
from ltm.memory_store import limits
from ltm.memory_store.errors import LtmError
from ltm.memory_store.proposing import propose

BUDGET = 1_000
_ONE_TURN_SECONDS = 60  # where the turns of another agent begin cannot be seen from here
_SIMILAR_SHOWN = 3
_SIMILAR = 0.25

Memories = Annotated[list[str], "Short, lasting facts, each in one sentence"]
Replaces = Annotated[list[str], "The exact text of each remembered fact that no longer holds"]


def guest_tools(team: MemoryTeam, name: str, access: Access) -> list[Callable[..., Any]]:
    removals: deque[float] = deque(maxlen=100)

    def write_to_memory_intent(memories: Memories, replaces: Replaces = []) -> str:  # noqa: B006 (for the schema)
        """Save facts to long-term memory, and remove those that they make untrue."""
        try:
            recent = sum(time.monotonic() - then < _ONE_TURN_SECONDS for then in list(removals))
            outcome = propose(team.store, name, memories, replaces, recent)
            removals.extend(time.monotonic() for edit in outcome.edits if edit.before)
        except LtmError as error:
            return f"Failed, so it was not saved: {error}"
        new = [edit.after for edit in outcome.edits if edit.after]
        hits = [hit for text in new[:_SIMILAR_SHOWN] for hit in team.recall.facts(text, _SIMILAR_SHOWN, date.today())]
        similar = list(dict.fromkeys(hit.text for hit in hits if hit.text not in new and hit.score >= _SIMILAR))
        hint = {"if one of these no longer holds, name it in `replaces`": similar} if similar else {}
        return json.dumps(json.loads(told(outcome)) | hint, ensure_ascii=False)

    def read_from_memory_intent(hint: Annotated[str, "What to look for; empty for everything"] = "") -> str:
        """Search facts about the user, and earlier conversations."""
        framing = Framing(team.prompts, team.recall, date.today())
        found = framing.look_up(hint[: limits.MESSAGE_CHARS], team.store.facts(), BUDGET)
        return framing.block(found) if found else "Nothing is remembered about that."

    if access == "write":
        return [write_to_memory_intent, read_from_memory_intent]
    return [read_from_memory_intent] if access == "read" else []
