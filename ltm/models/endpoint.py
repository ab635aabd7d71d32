"""Any OpenAI-compatible endpoint. It learns which fields a server refuses, and explains the errors that remain."""

import json
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from ltm.agents.model_use import ContextOverflowError, Hints, ToolsUnsupportedError
from ltm.memory_store.errors import ModelError
from ltm.models.client import Emit, Json
from ltm.settings import Settings

RETRIES = 3
_OPTIONAL_FIELDS = ("temperature", "tool_choice", "max_completion_tokens", "max_tokens", "stream_options", "stream")
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum context|too many tokens|(prompt|input) is too long", re.IGNORECASE
)
_NO_TOOLS = re.compile(r"\btools?\b|tool[ _-](use|call|choice)|function[ _-]call|--jinja", re.IGNORECASE)
_REMEDIES = {
    401: "Check OPENAI_API_KEY.",
    403: "Check that OPENAI_API_KEY may use this model.",
    404: "Check --model, and --base-url, which usually ends in /v1.",
    429: "The rate limit or quota is used up: wait, or use --local.",
}


def address(base_url: str, key: str | None) -> tuple[str, dict[str, str], dict[str, str]]:
    """The URL without its query, that query, and the headers that this host needs beside the usual ones."""
    url = urlsplit(base_url)
    is_azure = (url.hostname or "").endswith(".azure.com")
    return url._replace(query="").geturl(), dict(parse_qsl(url.query)), {"api-key": key} if is_azure and key else {}


def open_client(base_url: str, key: str | None, timeout: int, retries: int) -> openai.OpenAI:
    url, query, headers = address(base_url, key)
    return openai.OpenAI(
        base_url=url,
        api_key=key or "no-key",
        default_query=query,
        default_headers=headers,
        timeout=openai.Timeout(timeout, connect=min(10, timeout)),
        max_retries=retries,
    )


def reason_of(error: openai.APIError, key: str | None) -> str:
    body: Any = error.body
    if isinstance(body, dict):
        body = body.get("error", body)
    if isinstance(body, dict) and body.get("message"):
        body = f"{body['message']} ({body['param']})" if body.get("param") else body["message"]
    reason = " ".join(str(body or error.message).split())
    return (reason.replace(key, "[key]") if key and len(key) > 7 else reason)[:400]


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._model = settings.model
        self._refused: set[str] = set()
        self._uses_completion_tokens = self._reasons_only_without_tools = False
        self._client = open_client(settings.base_url or "", settings.api_key, settings.timeout, RETRIES)

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        if hints.warm_up:
            return None
        where = self._settings.destination
        try:
            self.model_name()
            while True:  # each round drops, renames or sets a field once, so it ends
                body = self._adapted(request)
                try:
                    return self._post(body, emit)
                except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                    if _OVERFLOW.search(self._reason(error)) or not self._adapt(body, self._reason(error)):
                        raise
        except (openai.APITimeoutError, httpx2.TimeoutException) as error:
            raise ModelError(
                f"{where} did not answer within {self._settings.timeout} s. Raise --timeout, or use --local."
            ) from error
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            raise ModelError(
                f"Cannot reach {where}, or it hung up. Check that the server is running, and --base-url."
            ) from error
        except openai.APIError as error:
            raise self._explained(error, request) from error
        except json.JSONDecodeError as error:
            raise ModelError(f"{where} did not answer in JSON. Check --base-url; it usually ends in /v1.") from error

    def model_name(self) -> str:
        self._model = self._model or self._only_model()
        return self._model

    def close(self) -> None:
        self._client.close()

    def _post(self, body: Json, emit: Emit) -> None:
        stream = self._client.post(
            "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=openai.Stream[Any]
        )
        with stream:
            # A server may answer whole although a stream was asked for.
            if "event-stream" not in stream.response.headers.get("content-type", ""):
                whole = json.loads(stream.response.read())
                if not isinstance(whole, dict) or not whole.get("choices"):
                    raise openai.APIError("The answer holds no reply", stream.response.request, body=whole)
                emit(whole)
                return
            for chunk in stream:
                if emit(chunk):
                    return

    def _adapted(self, request: Json) -> Json:
        body = {"model": self._model, **request}
        if request.get("stream") and "stream" not in self._refused:
            body["stream_options"] = {"include_usage": True}
        if self._uses_completion_tokens and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if self._reasons_only_without_tools and "tools" in body:
            body["reasoning_effort"] = "none"
        return {name: value for name, value in body.items() if name not in self._refused}

    def _adapt(self, body: Json, reason: str) -> bool:
        if "max_tokens" in body and "max_completion_tokens" in reason:
            self._uses_completion_tokens = True
            return True
        if "tools" in body and "reasoning_effort" in reason and "reasoning_effort" not in body:
            self._reasons_only_without_tools = True  # as OpenAI's newest models do, on this route
            return True
        named = next((name for name in _OPTIONAL_FIELDS if name in body and name in reason), None)
        if named is None and "stream_options" in body and not _NO_TOOLS.search(reason):
            named = "stream_options"  # the least known field, and a strict server may not say what it refused
        self._refused.update([named] if named else [])
        return named is not None

    def _only_model(self) -> str:
        try:
            names = [model.id for model in self._client.models.list().data]
        except (openai.APIStatusError, AttributeError, TypeError):
            names = []
        if len(names) > 1:
            raise ModelError(
                f"{self._settings.destination} serves several models. Choose one with --model: {', '.join(names[:20])}"
            )
        return names[0] if names else "default"  # a server with one model takes any name

    def _reason(self, error: openai.APIError) -> str:
        return reason_of(error, self._settings.api_key)

    def _explained(self, error: openai.APIError, request: Json) -> ModelError:
        reason, status = self._reason(error), getattr(error, "status_code", None)
        said = f"{self._settings.destination} answered{f' HTTP {status}' if status else ''}: {reason.rstrip('.')}."
        if status != 429 and _OVERFLOW.search(reason):
            return ContextOverflowError(f"{said} Set --context to the model's context size.")
        if status not in (401, 403, 429) and "tools" in request and _NO_TOOLS.search(reason):
            return ToolsUnsupportedError(f"{said} Use --strategy steps.")
        remedy = (
            f"It was tried {RETRIES + 1} times; try later, or use --local."
            if (status or 0) >= 500
            else _REMEDIES.get(status or 0, "")
        )
        return ModelError(f"{said} {remedy}".strip())
