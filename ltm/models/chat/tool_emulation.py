"""Tool calls for a GGUF model whose chat template knows none, by holding its reply to a JSON schema.

The model cannot decline such a call, so it is only for a request that must end in one. It writes the arguments of the
tool that is named, or else of the last, which for the manager is `rewrite_memory`.
"""

from collections.abc import Callable

from ltm.models.chat.client import Emit
from ltm.models.chat.hints import Hints
from ltm.models.chat.replies import Reply
from ltm.models.chat.requests import Json


def is_wanted(request: Json, hints: Hints) -> bool:
    return hints.agent == "manager" or request.get("tool_choice", "auto") not in ("auto", "none")


def without_tools(request: Json) -> Json:
    plain = {name: value for name, value in request.items() if name not in ("tools", "tool_choice")}
    return plain | {"messages": _as_plain_text(request["messages"])}


def send(send_plain: Callable[[Json, Hints, Emit], None], request: Json, hints: Hints, emit: Emit) -> None:
    tools, choice, reply = [each["function"] for each in request["tools"]], request.get("tool_choice"), Reply()
    named = choice["function"]["name"] if isinstance(choice, dict) else None
    tool = next((each for each in tools if each["name"] == named), tools[-1])
    if properties := tool["parameters"].get("properties"):
        plain = without_tools(request)
        plain["messages"][-1]["content"] += (
            f"\n\nGive the arguments of {tool['name']} as JSON: {', '.join(properties)}."
        )
        schema = tool["parameters"] | {"required": list(properties)}

        def collect(event: Json) -> bool:
            reply.take(event)
            return emit({})

        send_plain(plain | {"json_schema": schema}, hints, collect)
    call = {"function": {"name": tool["name"], "arguments": reply.text}}
    emit({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": reply.finish_reason}], "usage": reply.usage})


def _as_plain_text(messages: list[Json]) -> list[Json]:
    plain = []
    for message in messages:
        if "tool_calls" in message:
            calls = [f"{call['function']['name']} {call['function']['arguments']}" for call in message["tool_calls"]]
            plain.append({"role": "assistant", "content": "\n".join(calls)})
        elif message["role"] == "tool":
            plain.append({"role": "user", "content": f"Result:\n{message['content']}"})
        else:
            plain.append(dict(message))
    return plain
