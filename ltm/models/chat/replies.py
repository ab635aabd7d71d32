"""Puts a model's reply together from a whole completion or from stream chunks, whatever it is wrapped in."""

import json
import re
import uuid
from dataclasses import dataclass, field
from typing import Any

from autogen_core import FunctionCall

from ltm.memory_store.errors import ModelError

MOST_CHARS = 2_000_000
FAILED = ("error", "insufficient_system_resource", "aborted")  # reasons to finish, inside an HTTP 200
REASONING_FIELDS = ("reasoning_content", "reasoning_details")
"""DeepSeek and OpenRouter want these back beside a tool call."""
_THINKING = re.compile(r"^.*</think>|<think>.*", re.DOTALL)
_WRITTEN_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_BARE_CALL = re.compile(r'\s*(?:```(?:json)?\s*)?(\{\s*"name"\s*:.*\})\s*(?:```)?\s*', re.DOTALL)
_DECODER = json.JSONDecoder()
_TAGS = ("<think>", "</think>", "<tool_call>")


@dataclass
class ServerCall(FunctionCall):
    """With what its server sent beside it and wants back. Other servers refuse these fields."""

    in_the_call: dict[str, Any] = field(default_factory=dict)
    in_the_message: dict[str, Any] = field(default_factory=dict)


class Reply:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self.usage: dict[str, Any] = {}
        self.raw = self.error = ""
        self._calls: dict[object, dict[str, Any]] = {}
        self._reasoning: dict[str, Any] = {}
        self._shown = ""

    def take(self, event: Any) -> None:
        try:
            self.usage = event.get("usage") or self.usage
            for choice in (event.get("choices") or [])[:1]:
                self.finish_reason = choice.get("finish_reason") or self.finish_reason
                if error := choice.get("error") or event.get("error"):
                    self.error = message_of(error)
                part = choice.get("delta") or choice.get("message") or {}
                self._take_reasoning(part)
                content = part.get("content") or part.get("refusal") or ""
                self.raw += content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
                for position, call in enumerate(part.get("tool_calls") or []):
                    self._take_call(call, call.get("index", position))
        except (AttributeError, KeyError, TypeError) as error:
            raise ModelError(
                "The reply is not in the OpenAI chat format. Check --base-url; it usually ends in /v1."
            ) from error
        arguments = (call["arguments"] for call in self._calls.values())
        if sum(map(len, (self.raw, self._reasoning.get("reasoning_content", ""), *arguments))) > MOST_CHARS:
            raise ModelError(f"The model's reply ran past {MOST_CHARS:,} characters.")

    @property
    def text(self) -> str:
        """The reply without reasoning and without tool calls that were written as text."""
        spoken = _THINKING.sub("", self.raw)
        return "" if self._bare_call(spoken) else _WRITTEN_CALL.sub("", spoken).strip()

    @property
    def has_proper_calls(self) -> bool:
        """In the protocol's own field, and not written as text."""
        return bool(self._calls)

    @property
    def calls(self) -> list[FunctionCall]:
        found = list(self._calls.values())
        if not found:
            spoken = _THINKING.sub("", self.raw)
            found = [_written_call(text) for text in _WRITTEN_CALL.findall(spoken) or self._bare_call(spoken)]
        return [
            ServerCall(
                call["id"] or uuid.uuid4().hex[:9],
                call["arguments"].strip() or "{}",
                call["name"] or "unknown",
                {"extra_content": call["extra_content"]} if call.get("extra_content") else {},
                self._reasoning,
            )
            for call in found
        ]

    def new_text(self, *, final: bool = False) -> str:
        """Text that has become safe to show: what may yet turn out to be markup is held back."""
        text = self.text
        if not final:
            if re.match(r'(`{1,3}|```j?s?o?n?\s*)?(\{\s*("(n(a(me?)?)?)?|"name".*)?)?$', text, re.DOTALL):
                return ""
            opening = text.rfind("<")
            if opening >= 0 and any(tag.startswith(text[opening:]) for tag in _TAGS):
                text = text[:opening].rstrip()
        # Reasoning that had no opening tag is already out; the answer then follows it.
        new = text[len(self._shown) :] if text.startswith(self._shown) else f"\n\n{text}" if text else ""
        self._shown = text if new else self._shown
        return new

    def _take_reasoning(self, part: dict[str, Any]) -> None:
        if isinstance(text := part.get("reasoning_content"), str):
            self._reasoning["reasoning_content"] = self._reasoning.get("reasoning_content", "") + text
        for piece in part.get("reasoning_details") or ():
            blocks = self._reasoning.setdefault("reasoning_details", [])
            last = blocks[-1] if blocks and not blocks[-1].get("signature") else {}
            name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type"))
            # A block is streamed in pieces, and its signature is over the whole.
            if name and all(last.get(key) == piece.get(key) for key in ("type", "index")):
                whole = (last.get(name) or "") + (piece.get(name) or "")
                last |= {key: value for key, value in piece.items() if value} | {name: whole}
            else:
                blocks.append(dict(piece))

    def _take_call(self, call: dict[str, Any], index: object) -> None:
        known = self._calls.get(index)
        if known and call.get("id") and known["id"] not in ("", call["id"]):  # some servers number every call 0
            self._calls = {(object() if key == index else key): value for key, value in self._calls.items()}
        whole = self._calls.setdefault(index, {"id": "", "name": "", "arguments": ""})
        function = call.get("function") or {}
        arguments = function.get("arguments") or ""
        whole["id"] = str(call.get("id") or whole["id"])
        whole["extra_content"] = call.get("extra_content") or whole.get("extra_content")  # Gemini's thought signature
        whole["name"] = str(function.get("name") or whole["name"])
        whole["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)

    @staticmethod
    def _bare_call(text: str) -> list[str]:
        match = _BARE_CALL.fullmatch(text)
        return [match[1]] if match and re.search(r'"(arguments|parameters)"\s*:', text) else []


def _written_call(text: str) -> dict[str, str]:
    try:
        call = _DECODER.raw_decode(text.strip() + "}")[0]  # small models often leave out the last brace
        arguments = call.get("arguments", call.get("parameters", {}))
        return {
            "id": "",
            "name": str(call["name"]),
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        }
    except (AttributeError, KeyError, ValueError):
        return {"id": "", "name": "", "arguments": "{}"}  # the proxy tells the model that it is no call


def text_of(content: object) -> str:
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str)).strip()


def message_of(error: object) -> str:
    """Of the `error` in an answer, which is an object or just text."""
    return str(error.get("message", error) if isinstance(error, dict) else error)
