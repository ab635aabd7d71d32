"""Listing and changing facts."""

from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import ConflictError, InvalidInputError, NotFoundError
from ltm.memory_store.facts.labels import checked_labels, labels_of
from ltm.memory_store.records import Fact, Labels, Outcome, Proposal, Reflection, Revision, fact_key
from ltm.server import schemas
from ltm.server.dependencies import PAGE, AddMemory, Cursor, FactFilter, Limit, ReadMemory, WriteMemory, while_connected
from ltm.server.paging import page_of

_CLOSE_IN_MEANING, _TAGS_LISTED = 50, 200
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
    pinned: Annotated[bool | None, Query(description="Only those that go with every turn, or only the others")] = None,
    q: Annotated[str, Query(description="Only those that hold these letters, then those close in meaning")] = "",
) -> schemas.Facts:
    """In the file's order, which puts new facts last."""

    def work(memory: Memory) -> schemas.Facts:
        standing = {fact.id for fact in memory.standing()}
        facts = memory.facts(as_of=as_of, expired=expired, **where)[:: -1 if newest_first else 1]
        facts = [fact for fact in facts if pinned in (None, fact.id in standing)]
        if q.strip():
            letters, by_id = fact_key(q), {fact.id: fact for fact in facts}
            holding = (fact.id for fact in facts if letters in fact_key(fact.text))
            close = (hit.id for hit in memory.search(q, _CLOSE_IN_MEANING, **where) if hit.id in by_id)
            facts = [by_id[fact_id] for fact_id in dict.fromkeys([*holding, *close])]
        page, following = page_of(facts, lambda fact: fact.id, limit, cursor)
        listed = [schemas.ListedFact(**asdict(fact), pinned=fact.id in standing) for fact in page]
        return schemas.Facts(facts=listed, total=len(facts), tags=memory.commonest_tags(_TAGS_LISTED), next=following)

    return await (run if run.target else run.reading([]))(work)


@router.get("/facts/{id}")
async def get_fact(run: ReadMemory, id: str) -> schemas.ListedFact:
    """One fact, as it is now."""

    def work(memory: Memory) -> schemas.ListedFact:
        fact = _with_id(memory, id)
        return schemas.ListedFact(**asdict(fact), pinned=any(each.id == id for each in memory.standing()))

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
        with memory.locked():
            _require_as_it_was(_with_id(memory, id), body)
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
    return schemas.Result.of(await run(lambda memory: memory.forget(_with_id(memory, id).id)))


@router.post("/approve")
async def approve(run: AddMemory, body: schemas.Approval) -> schemas.Result:
    """Give the user's yes to changes that were held, or that a reflection proposed."""
    if (body.held is None) == (body.revisions is None):
        raise InvalidInputError("Give either `held` or `revisions`.")
    held, revisions = tuple(map(_proposal, body.held or ())), tuple(map(_revision, body.revisions or ()))
    approved = Reflection(revisions) if revisions else Outcome(held=held)
    return schemas.Result.of(await run(lambda memory: memory.approve(approved)))


@router.post("/reflect", tags=["learning"])
async def reflect(request: Request, run: ReadMemory) -> schemas.Reflected:
    """What the manager would tidy up. Nothing changes until it is approved. Hanging up stops the work."""
    memory = await run(lambda memory: memory)
    return schemas.Reflected.model_validate(await while_connected(request, memory.areflect()), from_attributes=True)


def _revision(given: schemas.ProposedRevision) -> Revision:
    texts = (tuple(dict.fromkeys(limits.checked_texts(each))) for each in (given.before, given.after, given.because_of))
    return Revision(given.reason, *texts)


def _proposal(held: schemas.Held) -> Proposal:
    before, after = (
        text and limits.checked_text(text, "A fact", limits.FACT_CHARS) for text in (held.before, held.after)
    )
    return Proposal(before, after, labels=checked_labels(**held.labels.model_dump()) if held.labels else None)


def _with_id(memory: Memory, fact_id: str) -> Fact:
    """The library would also take a word of the fact, which in a path is a mistake."""
    with suppress(InvalidInputError, NotFoundError):
        if (fact := memory.find(fact_id)).id == fact_id:
            return fact
    raise NotFoundError(f'No fact has the id "{fact_id[:100]}".')


def _require_as_it_was(fact: Fact, update: schemas.FactUpdate) -> None:
    if (was := update.was) is None:
        return
    if was.text not in (None, fact.text):
        raise ConflictError(
            f'The fact was changed meanwhile, and now says "{fact.text}". Yours says "{update.text or was.text}". '
            "Nothing was saved."
        )
    seen, now = checked_labels(was.tags, was.metadata, was.expires) or Labels(), labels_of(fact)
    if changed := [name for name in was.labels() if getattr(seen, name) != getattr(now, name)]:
        raise ConflictError(f"The fact's `{changed[0]}` changed meanwhile. Nothing was saved.")
