"""The lists of users and of spaces."""

from fastapi import APIRouter, Request

from ltm.memory import Memory
from ltm.memory_store.records import MemoryInfo
from ltm.server import schemas
from ltm.server.dependencies import PAGE, Cursor, Limit, caller_of, user_memory
from ltm.server.paging import page_of

router = APIRouter(tags=["server"])


@router.get("/users")
async def list_users(request: Request, limit: Limit = PAGE, cursor: Cursor = None) -> schemas.Users:
    """With their counts. A user's token lists only that user."""
    page, following = await _listed(request, limit, cursor, spaces=False)
    return schemas.Users(users=page, next=following)


@router.get("/spaces")
async def list_spaces(request: Request, limit: Limit = PAGE, cursor: Cursor = None) -> schemas.Spaces:
    """With their counts. A user's token lists only those that it has a grant for."""
    page, following = await _listed(request, limit, cursor, spaces=True)
    return schemas.Spaces(spaces=page, next=following)


async def _listed(
    request: Request, limit: int, cursor: str | None, *, spaces: bool
) -> tuple[list[MemoryInfo], str | None]:
    caller = caller_of(request)

    def work(memory: Memory) -> tuple[list[MemoryInfo], str | None]:
        own = sorted(caller.spaces) if spaces else [caller.user]
        page, following = page_of(memory.names(spaces=spaces) if caller.is_admin else own, str, limit, cursor)
        return memory.summaries(page, spaces=spaces), following

    return await user_memory(request)(work, slow=True)
