"""Reading, searching and changing facts."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError
from ltm.memory_store.records import Outcome, Proposal
from ltm.server import schemas
from ltm.server.dependencies import PAGE, Cursor, Limit, PathUserMemory
from ltm.server.paging import page_of

router = APIRouter(tags=["facts"])


@router.get("/search")
async def search_facts(run: PathUserMemory, q: str, k: Limit = 10) -> schemas.FactHits:
    """The facts relevant to `q`, best first."""
    return schemas.FactHits(hits=await run(lambda memory: memory.search(q, k)))


@router.get("/facts")
async def list_facts(
    run: PathUserMemory,
    limit: Limit = PAGE,
    cursor: Cursor = None,
    as_of: Annotated[datetime | None, Query(description="As they were at this time")] = None,
    newest_first: bool = False,
) -> schemas.Facts:
    """In the file's order, which puts new facts last."""

    def work(memory: Memory) -> schemas.Facts:
        facts, pinned = memory.facts(as_of=as_of), {fact.id for fact in memory.standing()}
        page, following = page_of(facts[::-1] if newest_first else facts, lambda fact: fact.id, limit, cursor)
        listed = [schemas.ListedFact(**asdict(fact), pinned=fact.id in pinned) for fact in page]
        return schemas.Facts(facts=listed, total=len(facts), next=following)

    return await run(work)


@router.post("/facts")
async def add_facts(run: PathUserMemory, body: schemas.NewFacts) -> schemas.Result:
    """Store each text as typed, with no model."""
    return schemas.Result.of(await run(lambda memory: memory.add(body.facts)))


@router.patch("/facts/{id}")
async def update_fact(run: PathUserMemory, id: str, body: schemas.FactUpdate) -> schemas.Result:
    """Reword a fact, or pin or unpin it."""
    if body.text is None and body.pinned is None:
        raise InvalidInputError("Give `text`, `pinned` or both.")

    def work(memory: Memory) -> schemas.Result:
        _require_id(memory, id)
        text = None if body.text is None else limits.checked_text(body.text, "A fact", limits.FACT_CHARS)
        if body.pinned is not None:
            memory.pin(id) if body.pinned else memory.unpin(id)
        result = schemas.Result.of(Outcome() if text is None else memory.replace(id, text))
        return result if body.pinned is None else result.model_copy(update={"status": "saved"})

    return await run(work)


@router.delete("/facts/{id}")
async def forget_fact(run: PathUserMemory, id: str) -> schemas.Result:
    """Take a fact out of memory. Undo brings it back."""
    return schemas.Result.of(await run(lambda memory: memory.forget(_require_id(memory, id))))


@router.post("/approve")
async def approve(run: PathUserMemory, body: schemas.Approval) -> schemas.Result:
    """Give the user's yes to changes that were held."""
    held = tuple(Proposal(*(text and _checked(text) for text in (each.before, each.after))) for each in body.held)
    return schemas.Result.of(await run(lambda memory: memory.approve(Outcome(held=held))))


def _checked(text: str) -> str:
    return limits.checked_text(text, "A fact", limits.FACT_CHARS)


def _require_id(memory: Memory, fact_id: str) -> str:
    """The library would also take a word of the fact, which in a path is a mistake."""
    if all(fact.id != fact_id for fact in memory.facts()):
        raise NotFoundError(f'No fact has the id "{fact_id[:100]}".')
    return fact_id
