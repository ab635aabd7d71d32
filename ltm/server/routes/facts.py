"""Listing and changing facts."""

from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError
from ltm.memory_store.facts.labels import checked_labels
from ltm.memory_store.records import Outcome, Proposal
from ltm.server import schemas
from ltm.server.dependencies import PAGE, AddMemory, Cursor, FactFilter, Limit, ReadMemory, WriteMemory
from ltm.server.paging import page_of

router = APIRouter(tags=["facts"])


@router.get("/facts")
async def list_facts(
    run: ReadMemory,
    where: FactFilter,
    limit: Limit = PAGE,
    cursor: Cursor = None,
    as_of: Annotated[datetime | None, Query(description="As they were at this time")] = None,
    newest_first: bool = False,
    expired: Annotated[bool | None, Query(description="Only those that have expired, or only the others")] = None,
) -> schemas.Facts:
    """In the file's order, which puts new facts last."""

    def work(memory: Memory) -> schemas.Facts:
        facts, pinned = memory.facts(as_of=as_of, expired=expired, **where), {fact.id for fact in memory.standing()}
        page, following = page_of(facts[::-1] if newest_first else facts, lambda fact: fact.id, limit, cursor)
        listed = [schemas.ListedFact(**asdict(fact), pinned=fact.id in pinned) for fact in page]
        return schemas.Facts(facts=listed, total=len(facts), next=following)

    return await run(work)


@router.post("/facts")
async def add_facts(run: AddMemory, body: schemas.NewFacts) -> schemas.Result:
    """Store each text as typed, with no model."""
    return schemas.Result.of(await run(lambda memory: memory.add(body.facts, **body.labels())))


@router.post("/learn", tags=["learning"])
async def learn(run: AddMemory, body: schemas.Said) -> schemas.Result:
    """Do to memory what a chat turn does when the user says `text`, or `messages`. It answers once that is done."""
    if (body.text is None) == (body.messages is None):
        raise InvalidInputError("Give either `text` or `messages`.")
    said = body.text or body.messages or []
    return schemas.Result.of(await run(lambda memory: memory.learn(said, body.at, **body.labels()), slow=True))


@router.patch("/facts/{id}")
async def update_fact(run: WriteMemory, id: str, body: schemas.FactUpdate) -> schemas.Result:
    """Reword a fact, set its tags, metadata or expiry, or pin or unpin it."""
    changes: dict[str, Any] = body.labels() | ({} if body.text is None else {"text": body.text})
    if not changes and body.pinned is None:
        raise InvalidInputError("Give `text`, `pinned`, `tags`, `metadata` or `expires`.")

    def work(memory: Memory) -> schemas.Result:
        _require_id(memory, id)
        outcome = memory.update(id, **changes) if changes else Outcome()
        if body.pinned is not None:  # a new text may have made it one with another fact
            named = id if body.text is None else body.text
            memory.pin(named) if body.pinned else memory.unpin(named)
        result = schemas.Result.of(outcome)
        return result if body.pinned is None else result.model_copy(update={"status": "saved"})

    return await run(work)


@router.delete("/facts/{id}")
async def forget_fact(run: WriteMemory, id: str) -> schemas.Result:
    """Take a fact out of memory. Undo brings it back."""
    return schemas.Result.of(await run(lambda memory: memory.forget(_require_id(memory, id))))


@router.post("/approve")
async def approve(run: AddMemory, body: schemas.Approval) -> schemas.Result:
    """Give the user's yes to changes that were held."""
    held = tuple(map(_proposal, body.held))
    return schemas.Result.of(await run(lambda memory: memory.approve(Outcome(held=held))))


def _proposal(held: schemas.Held) -> Proposal:
    before, after = (
        text and limits.checked_text(text, "A fact", limits.FACT_CHARS) for text in (held.before, held.after)
    )
    return Proposal(before, after, labels=checked_labels(**held.labels.model_dump()) if held.labels else None)


def _require_id(memory: Memory, fact_id: str) -> str:
    """The library would also take a word of the fact, which in a path is a mistake."""
    with suppress(InvalidInputError, NotFoundError):
        if memory.find(fact_id).id == fact_id:
            return fact_id
    raise NotFoundError(f'No fact has the id "{fact_id[:100]}".')
