"""Reads a request of the Responses API as a request for a chat completion."""

import base64
import json
from contextlib import suppress
from typing import Any, TypeVar

from ltm.memory_store.errors import InvalidInputError
from ltm.server.openai_api.request import Chat, Json, ResponseRequest

T = TypeVar("T")
SEALED = "ltm:"
"""Opens the `encrypted_content` of a reasoning item that holds what a chat endpoint wants back beside its calls."""
_ROLES = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}
_KINDS = {str: "text", list: "a list", dict: "an object", bool: "true or false"}
_RENAMED = {"max_output_tokens": "max_tokens"}
# Read below, or of no meaning to a chat endpoint. Any other field is passed on as it is.
_NOT_PASSED_ON = {
    *("input", "instructions", "text", "reasoning", "tools", "tool_choice", "parallel_tool_calls", "stream_options"),
    *("store", "include", "metadata", "client_metadata", "truncation", "context_management", "max_tool_calls"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "safety_identifier", "service_tier"),
    *("top_logprobs", "background", "conversation", "prompt", "messages"),
}


def field(holder: Json, name: str, kind: type[T], default: T | None = None) -> T:
    """Without a default, it must be there."""
    value = default if holder.get(name) is None else holder[name]
    if not isinstance(value, kind):
        raise InvalidInputError(f"`{name}` must be {_KINDS[kind]}.")
    return value


def objects(holder: Json, name: str) -> list[Json]:
    found = field(holder, name, list, [])
    if not all(isinstance(each, dict) for each in found):
        raise InvalidInputError(f"Each of `{name}` must be an object.")
    return found


def function_name(tool: Json, namespace: str = "") -> str:
    """Chat completions have no namespaces, so it becomes part of the name."""
    return f"{namespace}__{field(tool, 'name', str)}" if namespace else field(tool, "name", str)


def chat_from(body: Json) -> Chat:
    """`input` must be the whole conversation, as a list."""
    reader = _Reader()
    request = {_RENAMED.get(k, k): value for k, value in body.items() if k not in _NOT_PASSED_ON and value is not None}
    if instructions := field(body, "instructions", str, ""):
        reader.messages.append({"role": "system", "content": instructions})
    for item in body["input"]:
        reader.take(item)
    if not reader.messages:
        raise InvalidInputError("`input` must be text, or a list with at least one message.")
    if tools := reader.tools(objects(body, "tools")):
        request |= {"tools": tools} | reader.tool_choice(body.get("tool_choice"))
        request |= {name: body[name] for name in ["parallel_tool_calls"] if body.get(name) is not None}
    shape = field(field(body, "text", dict, {}), "format", dict, {"type": "text"})
    if (kind := field(shape, "type", str)) != "text":
        schema = {name: value for name, value in shape.items() if name != "type"}
        request["response_format"] = {"type": kind} | ({"json_schema": schema} if kind == "json_schema" else {})
    if effort := field(body, "reasoning", dict, {}).get("effort"):
        request["reasoning_effort"] = effort
    if field(body, "stream", bool, False):
        request["stream_options"] = {"include_usage": True}
    if not all(isinstance(each, str) for each in field(body, "include", list, [])):
        raise InvalidInputError("Each of `include` must be text.")
    beyond = reader.beyond_chat or ("a stored `prompt`" if body.get("prompt") else "")
    return Chat(request | {"messages": reader.messages}, ResponseRequest(body, beyond))


class _Reader:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.beyond_chat = ""
        self._sealed: Json = {}

    def take(self, item: Json) -> None:
        match kind := field(item, "type", str, "message"):
            case "message":
                self._message(item)
            case "function_call":
                self._call(item)
            case "function_call_output":
                output = self._content(item, "output")
                if not isinstance(output, str):
                    self._cannot_say("a file or an image as a tool's result")
                self.messages.append({"role": "tool", "tool_call_id": field(item, "call_id", str), "content": output})
            case "reasoning":
                self._sealed = _unsealed(field(item, "encrypted_content", str, ""))
            case _:
                self._cannot_say(f'an item of the type "{kind[:100]}"')
                if kind.endswith("_output"):  # so that the user's message is not taken for new again
                    self.messages.append({"role": "tool", "content": ""})

    def tools(self, tools: list[Json], namespace: str = "") -> list[Json]:
        functions = []
        for tool in tools:
            if (kind := field(tool, "type", str)) == "function":
                about = {key: tool[key] for key in ("description", "parameters", "strict") if tool.get(key) is not None}
                functions.append({"type": "function", "function": {"name": function_name(tool, namespace), **about}})
            elif kind == "namespace" and not namespace:
                functions += self.tools(objects(tool, "tools"), field(tool, "name", str))
            else:
                self._cannot_say(f'a tool of the type "{kind[:100]}"')
        return functions

    def tool_choice(self, choice: object) -> Json:
        if choice is None or choice in ("auto", "none", "required"):
            return {"tool_choice": choice} if choice else {}
        if not isinstance(choice, dict):
            raise InvalidInputError("`tool_choice` is auto, none, required or an object.")
        if choice.get("type") != "function":
            self._cannot_say("that `tool_choice`")
            return {}
        return {"tool_choice": {"type": "function", "function": {"name": field(choice, "name", str)}}}

    def _message(self, item: Json) -> None:
        if (role := _ROLES.get(field(item, "role", str))) is None:
            raise InvalidInputError("A message's `role` is user, assistant, system or developer.")
        content = self._content(item, "content")
        # Many chat templates take just one system message, and a tool's result only right after its call.
        last = self.messages[-1] if self.messages else {}
        if role == last.get("role") != "user" and isinstance(content, str) and not isinstance(last["content"], list):
            last["content"] = "\n\n".join(filter(None, [last["content"], content]))
        else:
            self.messages.append({"role": role, "content": content})

    def _call(self, item: Json) -> None:
        if not self.messages or self.messages[-1]["role"] != "assistant":
            self.messages.append({"role": "assistant", "content": None})
        name, call_id = function_name(item, field(item, "namespace", str, "")), field(item, "call_id", str)
        function = {"name": name, "arguments": field(item, "arguments", str)}
        beside = field(field(self._sealed, "calls", dict, {}), call_id, dict, {})
        message = self.messages[-1]
        message.setdefault("tool_calls", []).append(beside | {"id": call_id, "type": "function", "function": function})
        if call_id in self._sealed.get("calls", ()):
            message |= field(self._sealed, "message", dict, {}) | message

    def _content(self, item: Json, name: str) -> str | list[Json]:
        if isinstance(text := item.get(name), str):
            return text
        if not isinstance(text, list):
            raise InvalidInputError(f"An item's `{name}` must be text, or a list of parts.")
        parts = [self._part(part) for part in objects(item, name)]
        return "\n".join(part["text"] for part in parts) if all("text" in part for part in parts) else parts

    def _part(self, part: Json) -> Json:
        kind = field(part, "type", str)
        if kind in ("input_text", "output_text", "text", "refusal"):
            return {"type": "text", "text": field(part, "refusal" if kind == "refusal" else "text", str)}
        if kind == "input_image" and part.get("image_url"):
            detail = {"detail": part["detail"]} if part.get("detail") in ("low", "high") else {}
            return {"type": "image_url", "image_url": {"url": field(part, "image_url", str), **detail}}
        if kind == "input_file" and not part.get("file_url"):
            return {"type": "file", "file": {k: part[k] for k in ("file_data", "file_id", "filename") if part.get(k)}}
        self._cannot_say(f'that part of the type "{kind[:100]}"')
        return {"type": kind}

    def _cannot_say(self, what: str) -> None:
        self.beyond_chat = self.beyond_chat or what


def sealed(message: Json, calls: dict[str, Json]) -> str:
    return SEALED + base64.b64encode(json.dumps({"message": message, "calls": calls}).encode()).decode()


def _unsealed(content: str) -> Json:
    """Another server's reasoning means nothing to a chat endpoint."""
    found: Any = None
    with suppress(ValueError, RecursionError):
        found = content.startswith(SEALED) and json.loads(base64.b64decode(content.removeprefix(SEALED)))
    return found if isinstance(found, dict) else {}
