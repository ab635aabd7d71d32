"""What every request passes first: the checks of site, token, rate and size. It also writes the log."""

import logging
import re
import time
import traceback
from contextlib import ExitStack
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ltm.server.auth import Auth, require_own_site
from ltm.server.errors import EXPECTED, failure, response_for

BODY_BYTES = 4_000_000
CHAT_BODY_BYTES = 32_000_000  # it may hold images
UPLOAD_BYTES = 4_000_000_000
_IMPORT = re.compile("/v1/(users|spaces)/[^/]+/import")
_TO_THE_MODEL = ("/v1/chat/completions", "/v1/responses", "/v1/embeddings")
_PUBLIC = ("/", "/health", "/openapi.json")
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
]
log = logging.getLogger("ltm.server")


class RequestMiddleware:
    def __init__(self, app: ASGIApp, auth: Auth) -> None:
        self._app, self._auth = app, auth

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 0

        async def send_guarded(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message.get("headers", ()), *_HEADERS]
            await send(message)

        try:
            await self._admit(scope, receive, send_guarded)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not isinstance(error, EXPECTED):
                log_fault(error)
            if not status:
                unexpected = failure(500, "ltm has a fault. The server's log says where.")
                await (response_for(error) if isinstance(error, EXPECTED) else unexpected)(scope, receive, send_guarded)
        # The route's pattern, since a path or a query can hold a name or what was searched for.
        route, level = getattr(scope.get("route"), "path", "-"), logging.WARNING if status >= 400 else logging.DEBUG
        log.log(level, "%s %s %s %.0f ms", scope["method"], route, status, 1000 * (time.perf_counter() - started))
        return None

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        path = scope["path"] = _with_whole_segments(scope["raw_path"])
        require_own_site(headers)
        with ExitStack() as stack:
            if path not in _PUBLIC and not path.startswith("/page/"):
                caller = scope.setdefault("state", {})["caller"] = await self._auth.caller(headers)
                stack.enter_context(self._auth.counted(caller))
                if _IMPORT.fullmatch(path):
                    receive = _limited(receive, headers, UPLOAD_BYTES)
                else:
                    limit = CHAT_BODY_BYTES if path in _TO_THE_MODEL else BODY_BYTES
                    receive = await _with_whole_body(_limited(receive, headers, limit))
            await self._app(scope, receive, send)


def _with_whole_segments(raw_path: bytes) -> str:
    """Decoded whole, the user `ines/messages` would be routed to the messages of `ines`. So / and % stay encoded."""
    return "/".join(unquote(part).replace("%", "%25").replace("/", "%2F") for part in raw_path.split(b"/"))


def log_fault(error: BaseException) -> None:
    """Where it happened, without the message, which may quote a user."""
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


def _limited(receive: Receive, headers: Headers, limit: int) -> Receive:
    too_large, size = HTTPException(413, f"The body is larger than the limit of {limit // 10**6:,} MB."), 0
    if int(headers.get("content-length", 0)) > limit:
        raise too_large

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limit:
            raise too_large
        return message

    return counting


async def _with_whole_body(receive: Receive) -> Receive:
    body, has_more = bytearray(), True
    while has_more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        has_more = message.get("more_body", False)
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
