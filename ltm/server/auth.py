"""Who is calling, and whether they may."""

import hmac
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from anyio import to_thread
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from ltm.memory_store.backends.api_tokens import ApiTokens
from ltm.memory_store.errors import StoreError
from ltm.memory_store.owners import Grant, Grants, checked_space

AT_ONCE = 64
STORE_IS_AWAY = "The database or folder that holds memory cannot be used now. The server's log says why."
"""All that a caller who is not known yet is told."""
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@dataclass(frozen=True)
class Caller:
    user: str
    """For the administrator, the user whose memory the page opens with."""
    is_admin: bool
    must_name_a_user: bool = False
    """Or every client that names none would share one memory."""
    spaces: Grants = field(default_factory=dict)
    """For the administrator, who may use any, those that are read unless others are named."""

    def grant_for(self, space: str) -> Grant:
        if (grant := self.spaces.get(checked_space(space))) is None and not self.is_admin:
            raise HTTPException(403, f'This token has no grant for the space "{space}".')
        return "write" if self.is_admin or grant is None else grant

    def acting_for(self, user: str) -> str:
        if user != self.user and not self.is_admin:
            raise HTTPException(403, "This token is for another user.")
        return user


class Auth:
    def __init__(self, admin_token: str, admin: Caller, tokens: ApiTokens, per_minute: int) -> None:
        self._admin_token, self._admin = admin_token.encode(), admin
        self._tokens, self._per_minute = tokens, per_minute
        self._allowances: dict[str, tuple[float, float]] = {}
        self._under_way: Counter[str] = Counter()

    async def caller(self, headers: Headers) -> Caller:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise HTTPException(401, "Send a token, as the header Authorization: Bearer TOKEN.", _CHALLENGE)
        if hmac.compare_digest(token.encode("latin-1"), self._admin_token):
            return self._admin
        try:
            found = self._tokens.known(token) or await to_thread.run_sync(self._tokens.find, token)
        except StoreError:
            raise HTTPException(503, STORE_IS_AWAY) from None
        if found is None:
            raise HTTPException(401, "That token is unknown, or has been revoked.", _CHALLENGE)
        return Caller(found.user, is_admin=False, spaces=found.spaces)

    @contextmanager
    def counted(self, caller: Caller) -> Iterator[None]:
        """All of a user's tokens share one allowance, which refills steadily."""
        if caller.is_admin:
            yield
            return
        now, user, most = time.monotonic(), caller.user, self._per_minute
        left, then = self._allowances.get(user, (most, now))
        left = min(most, left + (now - then) * most / 60)
        if left < 1:
            wait = {"Retry-After": str(math.ceil((1 - left) * 60 / most))}
            raise HTTPException(429, f"The limit is {most:,} requests a minute for each user.", wait)
        if self._under_way[user] >= AT_ONCE:
            raise HTTPException(429, f"The limit is {AT_ONCE} requests at once for each user.")
        self._allowances[user] = (left - 1, now)
        self._under_way[user] += 1
        try:
            yield
        finally:
            self._under_way[user] -= 1


def require_own_site(headers: Headers) -> None:
    """A desktop program may send an origin such as `app://notes`; only a browser's page is turned away."""
    origin = headers.get("origin", "").lower()
    is_a_page = origin == "null" or origin.startswith(("http:", "https:"))
    is_own = headers.get("sec-fetch-site") == "same-origin" or origin.partition("://")[2] == headers.get("host")
    if is_a_page and not is_own:
        raise HTTPException(403, "A page on another site may not use this server.")
