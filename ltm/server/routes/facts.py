"""Reading, searching and changing facts."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError
from ltm.memory_store.records import Outcome, Proposal
from ltm.server import shapes
from ltm.server.paging import page_of
from ltm.server.requests import PAGE, Cursor, Limit, UsersMemory

router = APIRouter(tags=["facts"])


@router.get("/search")
async def search_facts(run: UsersMemory, q: str, k: Limit = 10) -> shapes.FactHits:
    """The facts that bear on `q`, best first."""
    return shapes.FactHits(hits=await run(lambda memory: memory.search(q, k)))


@router.get("/facts")
async def list_facts(
    run: UsersMemory,
    limit: Limit = PAGE,
    cursor: Cursor = None,
    as_of: Annotated[datetime | None, Query(description="As they were at this time")] = None,
    newest_first: bool = False,
) -> shapes.Facts:
    """In the file's order, which puts new facts last."""

    def work(memory: Memory) -> shapes.Facts:
        facts, pinned = memory.facts(as_of=as_of), {fact.id for fact in memory.standing()}
        page, following = page_of(facts[::-1] if newest_first else facts, lambda fact: fact.id, limit, cursor)
        listed = [shapes.ListedFact(**asdict(fact), pinned=fact.id in pinned) for fact in page]
        return shapes.Facts(facts=listed, total=len(facts), next=following)

    return await run(work)


@router.post("/facts")
async def add_facts(run: UsersMemory, body: shapes.NewFacts) -> shapes.Result:
    """Store each text as typed, with no model."""
    return shapes.Result.of(await run(lambda memory: memory.add(body.facts)))


@router.patch("/facts/{id}")
async def update_fact(run: UsersMemory, id: str, body: shapes.FactUpdate) -> shapes.Result:
    """Reword a fact, or pin or unpin it."""
    if body.text is None and body.pinned is None:
        raise InvalidInputError("Give `text`, `pinned` or both.")

    def work(memory: Memory) -> shapes.Result:
        _require_id(memory, id)
        text = None if body.text is None else limits.checked_text(body.text, "A fact", limits.FACT_CHARS)
        if body.pinned is not None:
            memory.pin(id) if body.pinned else memory.unpin(id)
        result = shapes.Result.of(Outcome() if text is None else memory.replace(id, text))
        return result if body.pinned is None else result.model_copy(update={"status": "saved"})

    return await run(work)


@router.delete("/facts/{id}")
async def forget_fact(run: UsersMemory, id: str) -> shapes.Result:
    """Take a fact out of memory. Undo brings it back."""
    return shapes.Result.of(await run(lambda memory: memory.forget(_require_id(memory, id))))


@router.post("/approve")
async def approve(run: UsersMemory, body: shapes.Approval) -> shapes.Result:
    """Give the user's yes to changes that were held."""
    held = tuple(Proposal(*(text and _checked(text) for text in (each.before, each.after))) for each in body.held)
    return shapes.Result.of(await run(lambda memory: memory.approve(Outcome(held=held))))


def _checked(text: str) -> str:
    return limits.checked_text(text, "A fact", limits.FACT_CHARS)


def _require_id(memory: Memory, fact_id: str) -> str:
    """The library would also take a word of the fact, which in a path is a mistake."""
    if all(fact.id != fact_id for fact in memory.facts()):
        raise NotFoundError(f'No fact has the id "{fact_id[:100]}".')
    return fact_id
