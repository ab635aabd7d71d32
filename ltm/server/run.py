"""`ltm serve`: the socket, the administrator's token, the log, and a clean stop."""

import logging
import re
import signal
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import uvicorn

from ltm.memory import Memory
from ltm.memory_store.backends.api_tokens import new_secret
from ltm.memory_store.errors import InvalidInputError, LtmError
from ltm.prompts import Prompts
from ltm.server.app import create_app
from ltm.server.auth import Auth, Caller
from ltm.server.middleware import log
from ltm.settings.sources import Sources

_SHORTEST_SAFE_TOKEN = 20
_LAST_REQUESTS_SECONDS = 30
_SERVERS_REASON = re.compile(r"( answered( HTTP \d+)?): .*", re.DOTALL)  # it may quote what was sent


def serve(host: str, port: int, rate_limit: int, settings: Mapping[str, Any], *, verbose: bool) -> None:
    _start_log(verbose=verbose)
    given = (Sources().get("LTM_TOKEN") or "").strip()
    if not (given.isascii() and given.isprintable()):
        raise InvalidInputError("LTM_TOKEN must be plain ASCII, since it is sent in a header.")
    token = given or new_secret()
    with (
        Memory(notify=lambda notice: log.info(_SERVERS_REASON.sub(r"\1.", notice)), **settings) as root,
        _listening(host, port) as listener,
    ):
        Prompts(root.settings.prompts)  # a wrong folder is refused now, and not at the first request
        has_no_user = root.settings.sources.get("LTM_USER") is None
        admin = Caller(root.user, is_admin=True, must_name_a_user=has_no_user, spaces=root.settings.spaces)
        app = create_app(root, Auth(token, admin, root.api_tokens(), rate_limit))
        threading.Thread(target=_warm_up, args=(root,), daemon=True).start()
        _announce(listener, root, token, was_given=bool(given))
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,  # longer than a client's or a balancer's, so that they close first
            timeout_graceful_shutdown=root.settings.timeout + _LAST_REQUESTS_SECONDS,
        )
        signal.signal(signal.SIGTERM, lambda *_: None)  # uvicorn raises it again once it has stopped
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2_048)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise LtmError(f"Cannot listen on {host}, port {port}: {reason}. Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets of its own making
    return listener


def _announce(listener: socket.socket, root: Memory, token: str, *, was_given: bool) -> None:
    host, port = listener.getsockname()[:2]
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}"
    log.info("Chat messages go to %s.", root.settings.destination or "the embedded model, on this machine")
    if not host.startswith("127.") and host != "::1":
        log.warning("Other machines can connect, and ltm does not encrypt. Put it behind a proxy with TLS.")
        if len(token) < _SHORTEST_SAFE_TOKEN:
            log.warning("LTM_TOKEN is short enough to guess. Use %s or more random characters.", _SHORTEST_SAFE_TOKEN)
    # After the #, a token is never sent, so it reaches no log.
    print(f"Open {url}/" + (" and enter LTM_TOKEN." if was_given else f"#token={quote(token)}"))
    print(f"OpenAI clients: {url}/v1    MCP: {url}/mcp    API: {url}/openapi.json", flush=True)


def _warm_up(root: Memory) -> None:
    """So that the first search need not wait. The chat model loads when it is first needed."""
    with suppress(LtmError):
        if root.models.vector_space:
            root.models.vector_space.current()


def _start_log(*, verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    log.propagate = False
    # Libraries log what they were given, such as a tool's arguments.
    logging.getLogger().addHandler(logging.NullHandler())
