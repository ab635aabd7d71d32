"""What routes ask of a request: its caller, the memory that they may reach, and a page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.server.auth import Caller
from ltm.server.pool import MemoryPool

T = TypeVar("T")
PAGE = 500


@dataclass(frozen=True)
class UserMemory:
    """The only way from a route to a memory."""

    pool: MemoryPool
    user: str

    async def __call__(self, work: Callable[[Memory], T], *, slow: bool = False) -> T:
        return await self.pool.run(self.user, work, slow=slow)


def caller_of(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


def user_memory(request: Request, user: str | None = None) -> UserMemory:
    caller = caller_of(request)
    return UserMemory(request.state.pool, caller.user if user is None else caller.acting_for(user))


def named_user_memory(request: Request, user: str | None, how_to_name_one: str) -> UserMemory:
    if user is None and caller_of(request).must_name_a_user:
        raise InvalidInputError(
            f"This request names no user, and the administrator's token is not one user's. {how_to_name_one}; "
            "or use a token from `ltm token create USER`; or start the server with `ltm serve --user NAME`."
        )
    return user_memory(request, user)


async def _path_user_memory(request: Request, user: Annotated[str, Path(examples=["ines"])]) -> UserMemory:
    allowed = user_memory(request, unquote(user))  # the middleware left / and % encoded
    _refuse_unknown_query(request)
    return allowed


def _refuse_unknown_query(request: Request) -> None:
    """Ignoring one, such as a misplaced `dry_run`, would do something else than was asked."""
    known = [parameter.alias for parameter in request.scope["route"].dependant.query_params]
    if unknown := [name[:100] for name in request.query_params if name not in known]:
        raise InvalidInputError(f"Unknown query parameter `{unknown[0]}`; this takes {', '.join(known) or 'none'}.")


PathUserMemory = Annotated[UserMemory, Depends(_path_user_memory)]
Limit = Annotated[int, Query(ge=1, le=limits.HITS)]
Cursor = Annotated[str | None, Query(pattern="^[0-9a-f]{0,32}$", description="The `next` of the page before")]
