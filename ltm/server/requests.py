"""What routes ask of a request: its caller, the memory that they may reach, and a page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.server.access import Caller
from ltm.server.users import Users

T = TypeVar("T")
PAGE = 500


@dataclass(frozen=True)
class Reach:
    """The only way from a route to a memory."""

    users: Users
    user: str

    async def __call__(self, work: Callable[[Memory], T], *, slow: bool = False) -> T:
        return await self.users.run(self.user, work, slow=slow)


def caller_of(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


def reach(request: Request, user: str | None = None) -> Reach:
    caller = caller_of(request)
    return Reach(request.state.users, caller.user if user is None else caller.acting_for(user))


def reach_named(request: Request, user: str | None, how_to_name_one: str) -> Reach:
    if user is None and caller_of(request).must_name_a_user:
        raise InvalidInputError(
            f"This request names no user, and the administrator's token is not one user's. {how_to_name_one}; "
            "or use a token from `ltm token create USER`; or start the server with `ltm serve --user NAME`."
        )
    return reach(request, user)


async def _reach_by_path(request: Request, user: Annotated[str, Path(examples=["ines"])]) -> Reach:
    allowed = reach(request, unquote(user))  # the gate left / and % encoded
    _refuse_unknown_query(request)
    return allowed


def _refuse_unknown_query(request: Request) -> None:
    """Ignoring one, such as a misplaced `dry_run`, would do something else than was asked."""
    known = [parameter.alias for parameter in request.scope["route"].dependant.query_params]
    if unknown := [name[:100] for name in request.query_params if name not in known]:
        raise InvalidInputError(f"Unknown query parameter `{unknown[0]}`; this takes {', '.join(known) or 'none'}.")


UsersMemory = Annotated[Reach, Depends(_reach_by_path)]
Limit = Annotated[int, Query(ge=1, le=limits.HITS)]
Cursor = Annotated[str | None, Query(pattern="^[0-9a-f]{0,32}$", description="The `next` of the page before")]
