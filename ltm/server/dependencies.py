"""What routes ask of a request: its caller, the memory that they may reach, and a page."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError
from ltm.memory_store.facts.labels import parsed_metadata
from ltm.memory_store.owners import Grants, checked_grants
from ltm.server.auth import Caller
from ltm.server.pool import MemoryPool

T = TypeVar("T")
PAGE = 500


@dataclass(frozen=True)
class MemoryRunner:
    """The only way from a route to a memory: a user's with some spaces, or one space."""

    pool: MemoryPool
    caller: Caller
    user: str
    spaces: Grants
    target: str | None = None
    """The space that the route is about."""
    may_be_new: bool = False

    async def __call__(self, work: Callable[[Memory], T], *, slow: bool = False) -> T:
        return await self.pool.run(self.user, lambda own: work(self._reached_from(own)), slow=slow)

    def reading(self, names: Sequence[str] | None) -> "MemoryRunner":
        """With just these spaces, if the request names any. An empty name stands for none."""
        if names is None:
            return self
        if self.target is not None:
            raise InvalidInputError("`spaces` is for the routes of a user. A space is read alone.")
        wanted = checked_grants([name for name in names if name], "write")
        spaces = {name: min(grant, self.caller.grant_for(name)) for name, grant in wanted.items()}  # read < write
        return replace(self, spaces=spaces)

    def _reached_from(self, own: Memory) -> Memory:
        memory = own.with_spaces(self.spaces)
        for name in self.spaces.keys() - self.caller.spaces.keys() if not self.may_be_new else ():
            if not memory.space(name).exists():  # the administrator may name any, and so may misspell one
                raise NotFoundError(f'Unknown space "{name}". GET /v1/spaces lists those that there are.')
        return memory if self.target is None else memory.space(self.target)


def caller_of(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


def user_memory(request: Request, user: str | None = None) -> MemoryRunner:
    caller = caller_of(request)
    return MemoryRunner(
        request.state.pool, caller, caller.user if user is None else caller.acting_for(user), caller.spaces
    )


def named_user_memory(request: Request, user: str | None, how_to_name_one: str) -> MemoryRunner:
    if user is None and caller_of(request).must_name_a_user:
        raise InvalidInputError(
            f"This request names no user, and the administrator's token is not one user's. {how_to_name_one}; "
            "or use a token from `ltm token create USER`; or start the server with `ltm serve --user NAME`."
        )
    return user_memory(request, user)


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """Nobody waits for the answer of a client that has hung up, so the model is not left to work on it."""
    await request.body()  # after it, only the hang-up can arrive
    answering, hanging_up = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([answering, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        if not answering.done():
            raise ClientDisconnect
        return answering.result()
    finally:
        answering.cancel()
        hanging_up.cancel()


async def user_in_path(user: Annotated[str, Path(examples=["ines"])]) -> None:
    """Describes the parameter, for routes that serve both users and spaces."""


async def space_in_path(space: Annotated[str, Path(examples=["support"])]) -> None:
    """Likewise."""


def _in_path(*, writes: bool, may_be_new: bool = False) -> Callable[[Request], Awaitable[MemoryRunner]]:
    async def dependency(request: Request) -> MemoryRunner:
        # The middleware left / and % encoded.
        names = {kind: unquote(name) for kind, name in request.path_params.items()}
        run = user_memory(request, names.get("user"))
        if (space := names.get("space")) is not None:
            if (grant := run.caller.grant_for(space)) == "read" and writes:
                raise HTTPException(403, f'This token may only read the space "{space}".')
            run = replace(run, spaces={space: grant}, target=space, may_be_new=may_be_new)
        _refuse_unknown_query(request)
        return run

    return dependency


def _refuse_unknown_query(request: Request) -> None:
    """Ignoring one, such as a misplaced `dry_run`, would do something else than was asked."""
    own = request.scope["route"].dependant
    known = [parameter.alias for each in (own, *own.dependencies) for parameter in each.query_params]
    if unknown := [name[:100] for name in request.query_params if name not in known]:
        raise InvalidInputError(f"Unknown query parameter `{unknown[0]}`; this takes {', '.join(known) or 'none'}.")


async def _filter(
    tags: Annotated[list[str] | None, Query(description="Only facts with this tag. Repeat it for several")] = None,
    metadata: Annotated[str | None, Query(description="Only facts with the entries of this JSON object")] = None,
    since: Annotated[str | None, Query(description="Only facts learned on this day or time, or later")] = None,
    until: Annotated[str | None, Query(description="Only facts learned on this day or time, or earlier")] = None,
) -> dict[str, Any]:
    entries = None if metadata is None else parsed_metadata(metadata)
    return {"tags": tags, "metadata": entries, "since": since, "until": until}


ReadMemory = Annotated[MemoryRunner, Depends(_in_path(writes=False))]
WriteMemory = Annotated[MemoryRunner, Depends(_in_path(writes=True))]
AddMemory = Annotated[MemoryRunner, Depends(_in_path(writes=True, may_be_new=True))]
FactFilter = Annotated[dict[str, Any], Depends(_filter)]
Limit = Annotated[int, Query(ge=1, le=limits.HITS)]
Cursor = Annotated[str | None, Query(pattern="^[0-9a-f]{0,32}$", description="The `next` of the page before")]
