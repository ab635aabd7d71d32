"""Tools for an embedded model whose chat template knows none.

It calls one only when the client demands it. Left to decide, a small model calls tools that nobody asked for.
"""

import json
from collections.abc import AsyncGenerator, Callable

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.language.budget import shortened
from ltm.memory_store.messages.conversations import new_id
from ltm.models.chat.hints import Hints
from ltm.models.chat.replies import Reply
from ltm.server.openai_api.request import Json

Complete = Callable[[Json], AsyncGenerator[Json, None]]
_DESCRIPTION_TOKENS = 40


def demanded(tools: Json) -> list[Json]:
    """The functions of which the model must call one."""
    if (choice := tools.get("tool_choice", "auto")) in ("auto", "none"):
        return []
    try:
        functions = [tool["function"] | {"name": str(tool["function"]["name"])} for tool in tools["tools"]]
        if found := [each for each in functions if choice == "required" or each["name"] == choice["function"]["name"]]:
            return found
    except (KeyError, TypeError):
        pass
    raise InvalidInputError("`tool_choice` must be auto, none, required, or name a function of `tools`.")


def with_results(messages: list[Json], following: list[Json], tokens: int) -> list[Json]:
    """What the tools gave, as text after the user's message. Without its call, the model makes nothing of a result."""
    results = [message for message in following if message["role"] == "tool"]
    if not results:
        return messages
    try:
        calls = {
            call["id"]: "{name} {arguments} ".format_map(call["function"])
            for message in following
            for call in message.get("tool_calls", ())
        }
        lines = [f"The tool {calls.get(each.get('tool_call_id'), '')}returned: {each['content']}" for each in results]
    except (KeyError, TypeError):
        raise InvalidInputError(
            "Each of `tool_calls` needs an `id`, and a `function` with `name` and `arguments`."
        ) from None
    *before, newest = messages
    told = "\n".join(shortened(line, tokens // len(lines)) for line in lines)
    return [*before, newest | {"content": f"{newest['content']}\n\n{told}\nAnswer with that result."}]


async def calling(complete: Complete, request: Json, functions: list[Json]) -> AsyncGenerator[Json, None]:
    """The one chunk of a reply that calls one of them."""

    async def ask(question: str, schema: Json) -> Reply:
        *before, newest = request["messages"]
        messages, reply = [*before, newest | {"content": f"{newest['content']}\n\n{question}"}], Reply()
        plain = {name: value for name, value in request.items() if name != "response_format"}
        async for chunk in complete(
            plain | {"messages": messages, "json_schema": schema, "hints": Hints("conversing")}
        ):
            reply.take(chunk)
        return reply

    by_name, function = {each["name"]: each for each in functions}, functions[0]
    if len(functions) > 1:
        listed = "\n".join(map(_described, functions))
        chosen = await ask(f"Tools:\n{listed}\n\nWhich tool does my message need?", {"enum": list(by_name)})
        function = by_name.get(chosen.raw.strip().strip('"'), function)
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    names = json.dumps(list(schema.get("properties") or ()) if isinstance(schema, dict) else [])
    reply = await ask(f"Call the tool {_described(function)}\nGive its arguments {names} as JSON.", schema)
    call = {"index": 0, "id": new_id("call_"), "type": "function"}
    delta = {
        "role": "assistant",
        "tool_calls": [call | {"function": {"name": function["name"], "arguments": reply.raw}}],
    }
    finish = "length" if reply.finish_reason == "length" else "tool_calls"
    yield {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": reply.usage}


def _described(function: Json) -> str:
    return f"{function['name']}: {shortened(str(function.get('description') or ''), _DESCRIPTION_TOKENS)}"
