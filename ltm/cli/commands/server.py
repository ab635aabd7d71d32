"""The commands that open memory to other programs."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from ltm.cli.options import given_settings, open_memory, show
from ltm.cli.output import Row, one_line, print_rows, warn
from ltm.memory_store import limits
from ltm.memory_store.backends.api_tokens import ApiToken
from ltm.memory_store.errors import InvalidInputError, LtmError, needs_extra
from ltm.memory_store.owners import checked_grants


def run_serve(options: Namespace) -> int:
    port = limits.checked_number(options.port, "--port", 0, 65_535)
    rate_limit = limits.checked_number(options.rate_limit, "--rate-limit", 1, 10**9)
    with _server_extra():
        from ltm.server.run import serve
    serve(options.host, port, rate_limit, given_settings(options), verbose=options.verbose)
    return 0


def run_mcp(options: Namespace) -> int:
    with _server_extra():
        from ltm.server.mcp import serve_stdio
    # The client chooses the working folder, which is often a project that somebody else wrote.
    with open_memory(options, dotenv=False) as memory:
        serve_stdio(memory)
    return 0


def run_token(options: Namespace) -> int:
    memory = open_memory(options)
    tokens = memory.api_tokens()
    if options.action == "list":
        user = options.subject or options.user
        listed = [token for token in tokens.all() if user in (None, token.user)]
        rows = [Row(one_line(f"{t.id}  {t.created_at:%Y-%m-%d}  {t.user}  {t.name or ''}{_grants(t)}")) for t in listed]
        return show(options, listed, rows, "There are no tokens. Make one with: ltm token create USER")
    if options.action == "revoke":
        if options.subject is None:
            raise InvalidInputError("Say which token to revoke, by its id. ltm token list shows them.")
        token = tokens.revoke(options.subject)
        return show(options, {"status": "revoked", **asdict(token)}, [Row(one_line(f"revoked: {token.id}"))])
    grants = checked_grants(options.spaces, None)  # never from LTM_SPACES
    token, secret = tokens.create(memory.user if options.subject is None else options.subject, options.name, grants)
    for name in (name for name in grants if not memory.space(name).exists()):
        warn(f'The space "{name}" holds nothing yet. If it should, check its name with: ltm spaces')
    if options.json:
        return show(options, {"token": secret, **asdict(token)}, [])
    print_rows([Row(one_line(f"Token {token.id}, for {token.user}. It is shown only this once:"), "dim")], aside=True)
    print(secret)
    return 0


def _grants(token: ApiToken) -> str:
    return "".join(f"  {name}:{grant}" for name, grant in token.spaces.items())


@contextmanager
def _server_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise LtmError(needs_extra(f"{error}. This command", "server")) from None
