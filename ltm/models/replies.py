"""Puts a model's reply together from a whole completion or from stream chunks, whatever it is wrapped in."""

import json
import re
import uuid
from typing import Any

from autogen_core import FunctionCall

from ltm.memory_store.errors import ModelError

MOST_CHARS = 2_000_000
_THINKING = re.compile(r"^.*</think>|<think>.*", re.DOTALL)
_WRITTEN_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_BARE_CALL = re.compile(r'\s*(?:```(?:json)?\s*)?(\{\s*"name"\s*:.*\})\s*(?:```)?\s*', re.DOTALL)
_TAGS = ("<think>", "</think>", "<tool_call>")


class Reply:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self.usage: dict[str, Any] = {}
        self.raw = ""
        self._calls: dict[object, dict[str, str]] = {}
        self._shown = ""

    def take(self, event: Any) -> None:
        try:
            self.usage = event.get("usage") or self.usage
            for choice in (event.get("choices") or [])[:1]:
                self.finish_reason = choice.get("finish_reason") or self.finish_reason
                part = choice.get("delta") or choice.get("message") or {}
                content = part.get("content") or part.get("refusal") or ""
                self.raw += content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
                for position, call in enumerate(part.get("tool_calls") or []):
                    self._take_call(call, call.get("index", position))
        except (AttributeError, KeyError, TypeError) as error:
            raise ModelError(
                "The reply is not in the OpenAI chat format. Check --base-url; it usually ends in /v1."
            ) from error
        if len(self.raw) + sum(len(call["arguments"]) for call in self._calls.values()) > MOST_CHARS:
            raise ModelError(f"The model's reply ran past {MOST_CHARS:,} characters.")

    @property
    def text(self) -> str:
        """The reply without reasoning and without tool calls that were written as text."""
        spoken = _THINKING.sub("", self.raw)
        return "" if self._bare_call(spoken) else _WRITTEN_CALL.sub("", spoken).strip()

    @property
    def calls(self) -> list[FunctionCall]:
        found = list(self._calls.values())
        if not found:
            spoken = _THINKING.sub("", self.raw)
            found = [_written_call(text) for text in _WRITTEN_CALL.findall(spoken) or self._bare_call(spoken)]
        return [
            FunctionCall(
                call["id"] or uuid.uuid4().hex[:9], call["arguments"].strip() or "{}", call["name"] or "unknown"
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

    def _take_call(self, call: dict[str, Any], index: object) -> None:
        known = self._calls.get(index)
        if known and call.get("id") and known["id"] not in ("", call["id"]):  # some servers number every call 0
            self._calls = {(object() if key == index else key): value for key, value in self._calls.items()}
        whole = self._calls.setdefault(index, {"id": "", "name": "", "arguments": ""})
        function = call.get("function") or {}
        arguments = function.get("arguments") or ""
        whole["id"] = str(call.get("id") or whole["id"])
        whole["name"] = str(function.get("name") or whole["name"])
        whole["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)

    @staticmethod
    def _bare_call(text: str) -> list[str]:
        match = _BARE_CALL.fullmatch(text)
        return [match[1]] if match and re.search(r'"(arguments|parameters)"\s*:', text) else []


def _written_call(text: str) -> dict[str, str]:
    try:
        call = json.loads(text)
        arguments = call.get("arguments", call.get("parameters", {}))
        return {
            "id": "",
            "name": str(call["name"]),
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        }
    except (AttributeError, KeyError, ValueError):
        return {"id": "", "name": "", "arguments": "{}"}  # the proxy tells the model that it is no call
