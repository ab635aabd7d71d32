"""What is relevant to a text, from a user's memory and their spaces, or from one space."""

from typing import Annotated

from fastapi import APIRouter, Query

from ltm.server import schemas
from ltm.server.dependencies import FactFilter, Limit, ReadMemory

router = APIRouter(tags=["facts"])
Spaces = Annotated[list[str] | None, Query(description="Which spaces to read too. By default, those of the token")]


@router.get("/search")
async def search_facts(
    run: ReadMemory, where: FactFilter, q: str, k: Limit = 10, spaces: Spaces = None
) -> schemas.FactHits:
    """The facts relevant to `q`, best first."""
    return schemas.FactHits(hits=await run.reading(spaces)(lambda memory: memory.search(q, k, **where)))


@router.post("/context")
async def get_context(run: ReadMemory, body: schemas.ContextRequest) -> schemas.ContextAnswer:
    """What to put in a prompt for this message: the standing facts, and what is relevant to it."""
    given = body.model_dump(exclude={"spaces"})
    context = await run.reading(body.spaces)(lambda memory: memory.context(**given))
    return schemas.ContextAnswer.model_validate(context, from_attributes=True)
