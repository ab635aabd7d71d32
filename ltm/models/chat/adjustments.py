"""What one server refuses in a request, and what is sent in its place."""

import re
import time
from collections.abc import Callable, Set

from ltm.models.chat.replies import REASONING_FIELDS
from ltm.models.chat.requests import Json

REMEMBERED_SECONDS = 600
NO_REASONING = "no reasoning with tools"
_OPTIONAL = (
    "temperature",
    "tool_choice",
    "max_completion_tokens",
    "max_tokens",
    "reasoning_effort",
    "stream_options",
    "stream",
)
_COMPLETION_TOKENS, _BLANK_REASONING, _NOT_SENT_BACK = "completion tokens", "blank reasoning", "not sent back"
# A passing fault can be taken for a refusal of these, so they are remembered only the second time in a row.
_UNSURE = frozenset(["stream_options", "stream"])
_TOLD = {
    _COMPLETION_TOKENS: "refused max_tokens, so max_completion_tokens is sent",
    NO_REASONING: "refused tools together with reasoning, so reasoning is turned off where tools are used",
    _BLANK_REASONING: "wants the reasoning of earlier replies, which is not kept, so it is sent blank",
    _NOT_SENT_BACK: "refused its own reasoning fields, so they are not sent back",
    "stream": "refused to stream, so the reply comes whole",
    "stream_options": "refused a request, and took it without stream_options",
}


class Adjustments:
    """Each is told once it has helped, and is tried without after a while."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._until: dict[str, float] = {}
        self._last_needed: Set[str] = frozenset()
        self._told: set[str] = set()

    def current(self) -> frozenset[str]:
        return frozenset(name for name, until in list(self._until.items()) if time.monotonic() < until)

    def helped(self, new: Set[str], *, streams: bool) -> None:
        """After a request that succeeded with these beside the current ones."""
        for name in sorted(new):
            if name not in _UNSURE or name in self._last_needed:
                self._until[name] = time.monotonic() + REMEMBERED_SECONDS
            if name not in self._told:
                self._told.add(name)
                self._notify(_TOLD.get(name, f"refused {name}, so it is left out"))
        self._last_needed = new if streams else self._last_needed


def adjusted(request: Json, adjustments: Set[str]) -> Json:
    body = dict(request)
    if body.get("stream") and "stream" not in adjustments:
        body["stream_options"] = {"include_usage": True}
    if _COMPLETION_TOKENS in adjustments and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    if NO_REASONING in adjustments and "tools" in body:
        body["reasoning_effort"] = "none"
    if _BLANK_REASONING in adjustments:
        body["messages"] = [{"reasoning_content": ""} | m if m["role"] == "assistant" else m for m in body["messages"]]
    if _NOT_SENT_BACK in adjustments:
        body["messages"] = [{k: v for k, v in m.items() if k not in REASONING_FIELDS} for m in body["messages"]]
    return {name: value for name, value in body.items() if name not in adjustments}


def remedy(body: Json, reason: str, tried: Set[str], *, is_about_tools: bool) -> str | None:
    """The next adjustment to try, after a 400 that gave this reason."""
    named = set(re.findall(r"\w+", reason.replace("streaming", "stream")))
    sent_back = {field for message in body["messages"] for field in REASONING_FIELDS if field in message}
    candidates = [
        _COMPLETION_TOKENS if "max_tokens" in body and "max_completion_tokens" in named else None,
        NO_REASONING if "tools" in body and "reasoning_effort" in named and "reasoning_effort" not in body else None,
        _BLANK_REASONING if "reasoning_content" in named and re.search("(?i)passed back|missing", reason) else None,
        _NOT_SENT_BACK if sent_back & named and not re.search("(?i)passed back|missing", reason) else None,
        *(name for name in _OPTIONAL if name in body and name in named),
        # The least known field, and a strict server may not say what it refused.
        "stream_options" if "stream_options" in body and not is_about_tools else None,
    ]
    useless = {*tried, "reasoning_effort", "stream_options"} if NO_REASONING in tried else tried
    return next((name for name in candidates if name and name not in useless), None)
