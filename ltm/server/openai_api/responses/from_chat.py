"""Writes a chat completion, or a stream of its chunks, as a response and its events."""

import time
from collections.abc import Iterator

from ltm.memory_store.errors import ModelError
from ltm.memory_store.messages.conversations import new_id
from ltm.models.chat.replies import FAILED, Reply, ServerCall, message_of
from ltm.server.openai_api.request import Json
from ltm.server.openai_api.responses.to_chat import function_name, objects, sealed

_CUT_OFF = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ECHOED: Json = {
    **dict.fromkeys(("instructions", "max_output_tokens", "reasoning", "temperature", "top_p", "user")),
    "tools": [],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "metadata": {},
    "truncation": "disabled",
    "text": {"format": {"type": "text"}},
}


class ResponseWriter:
    def __init__(self, request: Json) -> None:
        self._request, self._reply = request, Reply()
        self._model, self._created = request.get("model") or "", int(time.time())
        self._output: list[Json] = []
        self._text_at: Json = {}
        """Where the events of the text belong, once there is any."""

    def opening(self) -> Iterator[Json]:
        for kind in ("created", "in_progress"):
            yield {"type": f"response.{kind}", "response": self.response("in_progress")}

    def take(self, chunk: Json) -> Iterator[Json]:
        if (error := chunk.get("error")) and not chunk.get("choices"):
            raise ModelError(message_of(error))
        sent, self._model = len(self._reply.raw), chunk.get("model") or self._model
        self._reply.take(chunk)
        if text := self._reply.raw[sent:]:
            yield from self._open_text() if not self._text_at else ()
            yield {"type": "response.output_text.delta", **self._text_at, "delta": text, "logprobs": []}

    def closing(self, *, is_whole: bool) -> Iterator[Json]:
        """`is_whole` says that the endpoint marked the end of its answer."""
        reply = self._reply
        if reply.error or reply.finish_reason in FAILED:
            raise ModelError(f"The reply ended in an error: {reply.error or reply.finish_reason}")
        if not is_whole and not reply.finish_reason:
            raise ModelError("The endpoint's answer broke off.")
        cause = _CUT_OFF.get(reply.finish_reason or "")
        status = "incomplete" if cause else "completed"
        has_calls = reply.has_proper_calls and not cause  # a call that was cut off must not be run
        yield from self._open_text() if not self._text_at and not has_calls else ()
        yield from self._close_text(status) if self._text_at else ()
        yield from self._calls([call for call in reply.calls if isinstance(call, ServerCall)]) if has_calls else ()
        details = {"incomplete_details": {"reason": cause} if cause else None, "usage": _usage(reply.usage)}
        yield {"type": f"response.{status}", "response": self.response(status) | details}

    def response(self, status: str) -> Json:
        echoed = {
            name: default if (given := self._request.get(name)) is None else given for name, default in _ECHOED.items()
        }
        about = {"object": "response", "created_at": self._created, "model": self._model, "status": status}
        return about | echoed | {"output": list(self._output), "error": None, "incomplete_details": None, "usage": None}

    def _open_text(self) -> Iterator[Json]:
        self._text_at = {"item_id": new_id("msg_"), "output_index": 0, "content_index": 0}
        yield self._added(self._message("in_progress", []))
        yield {"type": "response.content_part.added", **self._text_at, "part": _part("")}

    def _close_text(self, status: str) -> Iterator[Json]:
        text = self._reply.raw
        yield {"type": "response.output_text.done", **self._text_at, "text": text, "logprobs": []}
        yield {"type": "response.content_part.done", **self._text_at, "part": _part(text)}
        yield self._done(self._message(status, [_part(text)]))

    def _message(self, status: str, parts: list[Json]) -> Json:
        return {
            "type": "message",
            "id": self._text_at["item_id"],
            "role": "assistant",
            "status": status,
            "content": parts,
        }

    def _calls(self, calls: list[ServerCall]) -> Iterator[Json]:
        if any(call.in_the_call or call.in_the_message for call in calls):
            content = sealed(calls[0].in_the_message, {call.id: call.in_the_call for call in calls})
            item = {"type": "reasoning", "id": new_id("rs_"), "summary": [], "encrypted_content": content}
            yield self._added(item)
            yield self._done(item)
        in_namespaces = {
            function_name(tool, group["name"]): {"name": tool["name"], "namespace": group["name"]}
            for group in objects(self._request, "tools")
            if group["type"] == "namespace"
            for tool in objects(group, "tools")
        }
        for call in calls:
            named = in_namespaces.get(call.name, {"name": call.name})
            item = {"type": "function_call", "id": new_id("fc_"), "call_id": call.id, **named}
            place, arguments = {"item_id": item["id"], "output_index": len(self._output)}, {"arguments": call.arguments}
            yield self._added(item | {"arguments": "", "status": "in_progress"})
            yield {"type": "response.function_call_arguments.delta", **place, "delta": call.arguments}
            yield {"type": "response.function_call_arguments.done", **place, **arguments, "name": named["name"]}
            yield self._done(item | arguments | {"status": "completed"})

    def _added(self, item: Json) -> Json:
        return {"type": "response.output_item.added", "output_index": len(self._output), "item": item}

    def _done(self, item: Json) -> Json:
        self._output.append(item)
        return {"type": "response.output_item.done", "output_index": len(self._output) - 1, "item": item}


def _part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _usage(usage: Json) -> Json:
    def count(name: str, within: str = "") -> int:
        holder = usage.get(within) if within else usage
        return found if isinstance(holder, dict) and isinstance(found := holder.get(name), int) else 0

    return {
        "input_tokens": count("prompt_tokens"),
        "input_tokens_details": {
            "cached_tokens": count("cached_tokens", "prompt_tokens_details"),
            "cache_write_tokens": 0,
        },
        "output_tokens": count("completion_tokens"),
        "output_tokens_details": {"reasoning_tokens": count("reasoning_tokens", "completion_tokens_details")},
        "total_tokens": count("prompt_tokens") + count("completion_tokens"),
    }
