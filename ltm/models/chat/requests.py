"""Turns AutoGen's messages and tools into a request in the OpenAI chat format."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from autogen_core import FunctionCall
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
)
from autogen_core.tools import Tool, ToolSchema

from ltm.models.chat.replies import ServerCall

Json = dict[str, Any]
_ROLES = ((SystemMessage, "system"), (AssistantMessage, "assistant"))
_CONTROL_TOKEN = re.compile(r"<\|(?=\w+\|>)")


def wire_messages(messages: Sequence[LLMMessage]) -> list[Json]:
    """Only the keys that every server knows or that this one sent, and no blank content."""
    wire: list[Json] = []
    for message in messages:
        if isinstance(message, FunctionExecutionResultMessage):
            wire += [{"role": "tool", "tool_call_id": r.call_id, "content": _inert(r.content)} for r in message.content]
        elif isinstance(message, AssistantMessage) and not isinstance(message.content, str):
            wire.append(wire_calls(message.content) | ({"content": message.thought} if message.thought else {}))
        else:
            role = next((name for kind, name in _ROLES if isinstance(message, kind)), "user")
            wire.append({"role": role, "content": _inert(str(message.content))})
    return wire


def wire_calls(calls: Sequence[FunctionCall]) -> Json:
    message: Json = {"role": "assistant", "tool_calls": []}
    for call in calls:
        function = {"name": call.name, "arguments": _valid_json(call.arguments)}
        message["tool_calls"].append({"id": call.id, "type": "function", "function": function})
        if isinstance(call, ServerCall):
            message["tool_calls"][-1] |= call.in_the_call
            message |= call.in_the_message
    return message


def _inert(text: str) -> str:
    """Local servers read `<|im_end|>` in a message as the real end of that message."""
    return _CONTROL_TOKEN.sub("<\u200b|", text) if text.strip() else "…"


def _valid_json(arguments: str) -> str:
    """Servers parse earlier calls again, and reject the whole request for one that was malformed."""
    with suppress(ValueError):
        if isinstance(json.loads(arguments), dict):
            return arguments
    return "{}"


def wire_tool(tool: Tool | ToolSchema) -> Json:
    schema = tool if isinstance(tool, dict) else tool.schema  # a check for `Tool` would work out the schema too
    return {"type": "function", "function": {key: value for key, value in schema.items() if key != "strict"}}


def wire_request(
    messages: Sequence[LLMMessage],
    tools: Sequence[Tool | ToolSchema] = (),
    tool_choice: Tool | Literal["auto", "required", "none"] = "auto",
    json_output: object = None,
    extra_create_args: Mapping[str, Any] | None = None,
) -> Json:
    request: Json = {"messages": wire_messages(messages), **(extra_create_args or {})}
    if tools:
        request["tools"] = [wire_tool(tool) for tool in tools]
        if not isinstance(tool_choice, str):
            request["tool_choice"] = {"type": "function", "function": {"name": tool_choice.name}}
        elif tool_choice != "auto":
            request["tool_choice"] = tool_choice
    if json_output:
        request["response_format"] = {"type": "json_object"}
    return request
