"""Any OpenAI-compatible endpoint. It adjusts a request that the server refuses, and explains the errors that remain."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from ltm.memory_store.errors import ContextOverflowError, ModelError, ToolsUnsupportedError
from ltm.models.chat.adjustments import NO_REASONING, Adjustments, adjusted, remedy
from ltm.models.chat.client import Emit
from ltm.models.chat.hints import Hints
from ltm.models.chat.requests import Json
from ltm.settings import Settings

RETRIES = 3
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
_NO_CREDIT = "insufficient_quota"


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
        http_client=openai.DefaultHttpxClient(event_hooks={"response": [_give_up_without_credit]}),
    )


def _give_up_without_credit(response: httpx2.Response) -> None:
    """It has the status of a rate limit, but waiting does not help."""
    if response.status_code == httpx2.codes.TOO_MANY_REQUESTS and _NO_CREDIT.encode() in response.read():
        response.headers["x-should-retry"] = "false"


def reason_of(error: openai.APIError, key: str | None) -> str:
    body: Any = error.body[0] if isinstance(error.body, list) and error.body else error.body  # a list, from Gemini
    if isinstance(body, dict):
        body = body.get("error", body)
    if isinstance(body, dict) and body.get("message"):
        body = f"{body['message']} ({body['param']})" if body.get("param") else body["message"]
    reason = " ".join(str(body or error.message).split())
    return (reason.replace(key, "[key]") if key and len(key) > 7 else reason)[:400]


def _has_code(error: openai.APIError, code: str) -> bool:
    return code in (error.code, error.type)


class Endpoint:
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self._settings = settings
        self.name = settings.model
        self._adjustments = Adjustments(lambda what: notify(f"{settings.destination} {what}."))
        self._client = open_client(settings.base_url or "", settings.api_key, settings.timeout, RETRIES)

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        if hints.warm_up:
            return
        where = self._settings.destination
        try:
            self._send({"model": self.model_name(), **request}, emit)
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
        self.name = self.name or self._only_model()
        return self.name

    def get(self, path: str) -> Any:
        """JSON from a path of the base URL, or with a leading slash from the root of its server. None on failure."""
        url = self._client.base_url.copy_with(path=path) if path.startswith("/") else path
        try:
            return self._client.with_options(max_retries=0, timeout=10).get(str(url), cast_to=object)
        except (openai.APIError, ValueError):
            return None

    def close(self) -> None:
        self._client.close()

    def _send(self, request: Json, emit: Emit) -> None:
        known = tried = self._adjustments.current()
        while True:  # each round adds an adjustment, so it ends
            body = adjusted(request, tried)
            try:
                self._post(body, emit)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                reason = self._reason(error)
                if _OVERFLOW.search(reason) or _has_code(error, "content_filter"):
                    raise
                if more := remedy(body, reason, tried, is_about_tools=bool(_NO_TOOLS.search(reason))):
                    tried |= {more}
                    continue
                if NO_REASONING in tried - known:
                    raise ToolsUnsupportedError(
                        f"{self._settings.destination} takes no tools with this model on Chat Completions: "
                        f"{reason.rstrip('.')}. Use another --model, or --strategy steps."
                    ) from error
                raise
            return self._adjustments.helped(tried - known, streams=bool(request.get("stream")))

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
        if _has_code(error, _NO_CREDIT):
            return ModelError(f"{said} The account has no credit left ({_NO_CREDIT}): see its billing, or use --local.")
        if _has_code(error, "content_filter"):
            return ModelError(f"{said} The provider's content filter blocked the request.")
        if status != 429 and _OVERFLOW.search(reason):
            return ContextOverflowError(f"{said} Set --context to the model's context size.")
        if status not in (401, 403, 429) and "tools" in request and _NO_TOOLS.search(reason):
            return ToolsUnsupportedError(f"{said} Use another --model, or --strategy steps.")
        advice = (
            f"It was tried {RETRIES + 1} times; try later, or use --local."
            if (status or 0) >= 500
            else _REMEDIES.get(status or 0, "")
        )
        return ModelError(f"{said} {advice}".strip())
