"""The proxy in front of the configured endpoint. Only the newest user message is changed, and nothing of the answer."""

import json
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, ExitStack
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2

from ltm import telemetry
from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, ModelError
from ltm.models.chat.endpoint import Endpoint, address
from ltm.server.openai_api.request import Answer, Chat, Json, error_event, plain_text, whole_answer
from ltm.settings import OPENAI_URL, Settings

_RELAYED = ("content-type", "retry-after", "x-request-id", "x-ratelimit-", "x-should-retry")
_SHORTEST_KEY = 8


class EndpointRelay:
    def __init__(self, settings: Settings, endpoint: Endpoint) -> None:
        self._settings, self._endpoint = settings, endpoint
        self._is_openai = urlsplit(settings.base_url or "").hostname == urlsplit(OPENAI_URL).hostname
        url, query, headers = address(settings.base_url or "", settings.api_key)
        self._client = httpx2.AsyncClient(
            base_url=url,
            params=query,
            headers={"Authorization": f"Bearer {settings.api_key or 'no-key'}", **headers},
            timeout=httpx2.Timeout(settings.timeout, connect=min(10, settings.timeout)),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
        )

    def with_memory(self, chat: Chat, memory: Memory) -> Json:
        given, key, kind = chat.request, "messages", "text"
        if chat.as_response and self._keeps_its_format(chat):
            # ltm has the conversation. The endpoint's copy would hold recalled facts, where erasure cannot reach.
            given, key, kind = chat.as_response.body | {"store": False}, "input", "input_text"
            if self._is_openai:  # or its reasoning could not be sent back
                given["include"] = list(dict.fromkeys([*(given.get("include") or []), "reasoning.encrypted_content"]))
        request: Json = given | {"model": given.get("model") or self._endpoint.model_name()}
        if chat.newest is None or chat.is_the_front_ends:
            return request
        seen = list(map(plain_text, chat.messages))
        context = memory.context(limits.fitted(chat.said), seen=seen)
        chat.facts_shown, chat.quoted = list(context.facts), list(context.messages)
        block = "\n\n".join(filter(None, [context.text, memory.prompt("off_the_record") * chat.is_off_the_record]))
        if not block:
            return request
        # Beside the message, not in a system one: what comes before stays as the endpoint has cached it.
        messages = list(request[key])
        newest = max(place for place, each in enumerate(messages) if each.get("role") == "user")
        said = messages[newest]["content"]
        content = f"{block}\n\n{said}" if isinstance(said, str) else [{"type": kind, "text": block}, *said]
        messages[newest] = messages[newest] | {"content": content}
        return request | {key: messages}

    async def send(self, request: Json, chat: Chat) -> Answer:
        if not (chat.as_response and self._keeps_its_format(chat)):
            return await self._posted("chat/completions", request, "chat")
        answer = await self._posted("responses", request, "chat")
        if answer.status in (404, 405, 501) and not self._is_openai:
            raise InvalidInputError(
                f"The request has {chat.as_response.beyond_chat}, which needs an endpoint with the Responses API, and "
                f"{self._settings.destination} answered {answer.status} there. Leave that out of the request."
            )
        return replace(answer, is_a_response=True)

    async def embeddings(self, request: Json) -> Answer:
        return await self._posted("embeddings", request, "embeddings")

    async def models(self) -> Answer:
        return await self._relayed(self._client.build_request("GET", "models"))

    async def close(self) -> None:
        await self._client.aclose()

    def _keeps_its_format(self, chat: Chat) -> bool:
        """Every server has chat completions, and many have no Responses API, or only part of it."""
        return self._is_openai or bool(chat.as_response and chat.as_response.beyond_chat)

    async def _posted(self, path: str, request: Json, operation: str) -> Answer:
        kind = {"Content-Type": "application/json"}
        with ExitStack() as stack:
            counts = stack.enter_context(telemetry.model_call(str(request.get("model") or "")[:200], operation))
            answer = await self._relayed(
                self._client.build_request("POST", path, content=json.dumps(request), headers=kind)
            )
            counts.update({"error.type": str(answer.status)} if answer.status >= 400 else {})
            if not answer.streams:
                return answer
            ending = AsyncExitStack()
            ending.push(stack.pop_all())
            ending.push_async_callback(answer.close)
        return replace(answer, close=ending.aclose)

    async def _relayed(self, request: httpx2.Request) -> Answer:
        try:
            response = await self._client.send(request, stream=True)
            headers = {name: value for name, value in response.headers.items() if name.startswith(_RELAYED)}
            if response.is_success and "event-stream" in headers.get("content-type", ""):
                return Answer(response.status_code, self._streamed(response), response.aclose, headers)
            try:
                content = await response.aread()
            finally:
                await response.aclose()
        except httpx2.HTTPError as error:
            raise ModelError(self._explained(error)) from error
        if 300 <= response.status_code < 400:
            raise ModelError(f"{self._settings.destination} redirects elsewhere. Check --base-url.")
        if not response.is_success and len(key := self._settings.api_key or "") >= _SHORTEST_KEY:
            content = content.replace(key.encode(), b"[key]")
        return whole_answer(response.status_code, content, headers)

    async def _streamed(self, response: httpx2.Response) -> AsyncGenerator[bytes, None]:
        try:
            async for piece in response.aiter_bytes():
                yield piece
        except httpx2.HTTPError as error:
            yield b"\n\n" + error_event(self._explained(error))

    def _explained(self, error: httpx2.HTTPError) -> str:
        where = self._settings.destination
        if isinstance(error, httpx2.TimeoutException):
            return f"{where} did not answer within {self._settings.timeout} s."
        return f"Cannot reach {where}, or it hung up."
