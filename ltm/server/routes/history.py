"""What has changed, and taking it back or away."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.exceptions import HTTPException

from ltm.memory import Memory
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import Erasure, fact_key
from ltm.server import schemas
from ltm.server.dependencies import PAGE, Cursor, Limit, ReadMemory, WriteMemory
from ltm.server.paging import page_of

router = APIRouter(tags=["history"])


@router.get("/history")
async def list_changes(
    run: ReadMemory, limit: Limit = PAGE, cursor: Annotated[str | None, Query(pattern="^[0-9]{0,18}$")] = None
) -> schemas.Changes:
    """Each change, with the user's words that caused it."""
    changes = (await run(lambda memory: memory.history(limit + 1, before=int(cursor) if cursor else None)))[::-1]
    return schemas.Changes(changes=changes[:limit], next=str(changes[limit - 1].id) if changes[limit:] else None)


@router.get("/facts/{id}/history")
async def list_changes_of_fact(run: ReadMemory, id: str, limit: Limit = PAGE, cursor: Cursor = None) -> schemas.Changes:
    """Where one fact, present or past, came from and what it replaced."""
    changes = (await run(lambda memory: memory.why(id)))[::-1]
    page, following = page_of(changes, lambda change: str(change.id), limit, cursor)
    return schemas.Changes(changes=page, next=following)


@router.post("/undo")
async def undo(run: WriteMemory, body: schemas.Undo | None = None) -> schemas.Result:
    """Reverse a change."""
    return schemas.Result.of(await run(lambda memory: memory.undo(body.change if body else None)))


@router.post("/redo")
async def redo(run: WriteMemory) -> schemas.Result:
    """Reverse the last undo, unless something else was changed after it."""
    return schemas.Result.of(await run(Memory.redo))


@router.get("/forgotten")
async def list_forgotten(
    run: ReadMemory,
    limit: Limit = PAGE,
    cursor: Cursor = None,
    q: Annotated[str, Query(description="Only those that hold these letters")] = "",
) -> schemas.ForgottenFacts:
    """The facts that are out of memory but not erased. The one that went last comes first."""
    letters = fact_key(q.strip())
    gone = await run(lambda memory: [each for each in memory.forgotten() if letters in fact_key(each.fact.text)])
    page, following = page_of(gone, lambda each: each.fact.id, limit, cursor)
    listed = [schemas.ForgottenFact(id=fact.id, text=fact.text, forgotten_at=at) for fact, at, _ in page]
    return schemas.ForgottenFacts(facts=listed, total=len(gone), next=following)


@router.post("/facts/{id}/restore")
async def restore_fact(run: WriteMemory, id: str) -> schemas.Result:
    """Put a forgotten fact back, as it last was."""
    return schemas.Result.of(await run(lambda memory: memory.restore(id)))


@router.get("/revision", include_in_schema=False)
async def get_revision(run: ReadMemory) -> dict[str, object]:
    """For the web page, which reads its lists again only when this has changed."""
    return await run(lambda memory: {"revision": memory.revision(), "erasures": memory.erasure_count()})


@router.post("/erase")
async def erase(run: WriteMemory, body: schemas.Erase) -> schemas.Erased:
    """Remove every trace of a fact, or all that is kept for the user or space. This cannot be undone."""
    if body.all == (body.fact is not None):
        raise InvalidInputError('Give either `fact`, or "all": true.')

    if body.all and (body.include or body.preview):
        raise InvalidInputError("`include` and `preview` are for erasing one fact.")
    if body.revoke and not (body.all and run.caller.is_admin):
        raise HTTPException(403, "`revoke` is for the administrator, together with `all`.")
    fact, dry_run = body.fact, body.dry_run

    def work(memory: Memory) -> Erasure:
        if fact is None:
            return memory.erase_all(dry_run=dry_run, revoke=body.revoke)
        return memory.erase(fact, dry_run=dry_run, include=body.include, preview=body.preview)

    # A space that has been emptied may still have grants.
    return schemas.Erased.of(await replace(run, may_be_new=body.revoke)(work, slow=True), dry_run=dry_run)
