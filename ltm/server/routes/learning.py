"""Profiles, extraction, and the proxy's queue."""

from typing import Any

from fastapi import APIRouter, Request

from ltm.memory import Memory
from ltm.memory_store.messages.queue_table import Job
from ltm.server import schemas
from ltm.server.dependencies import PAGE, Cursor, Limit, ReadMemory, WriteMemory, user_memory
from ltm.server.paging import page_of

router = APIRouter(tags=["learning"])
storeless = APIRouter(tags=["learning"])


@router.post("/profile", response_model_exclude_unset=True)
async def update_profile(run: WriteMemory, body: schemas.ProfileStep) -> schemas.Profile:
    """Learn what fits an XML template from `user_input`, and return the template filled from the user's facts."""
    template, said = body.memory_template, (body.user_input or "").strip()
    if not said:
        filled = await run(lambda memory: memory.profile(template))
        return schemas.Profile(action="reply", longterm_memory_space=filled)
    notes: list[str] = []
    done = await run(lambda memory: memory.update_profile(template, said, notify=notes.append), slow=True)
    return schemas.Profile.model_validate(_with_notes(done, notes))


@storeless.post("/extract", response_model_exclude_unset=True)
async def extract(request: Request, body: schemas.Extraction) -> schemas.Extracted:
    """What a conversation adds to a list of memories that the caller keeps. Nothing is stored."""
    notes: list[str] = []

    def work(memory: Memory) -> dict[str, Any]:
        return memory.extract_facts(body.chat_history, body.memories, body.is_talk, notes.append)

    return schemas.Extracted.model_validate(_with_notes(await user_memory(request)(work, slow=True), notes))


@router.get("/queue")
async def list_queue(run: ReadMemory, limit: Limit = PAGE, cursor: Cursor = None) -> schemas.Queue:
    """The proxy's messages that wait to be learned from or have failed, and the last that are done; newest first."""
    jobs = await run(lambda memory: memory.queue().jobs())
    page, following = page_of(jobs[::-1], lambda job: job.id, limit, cursor)
    return schemas.Queue(jobs=list(map(_shown, page)), next=following)


@router.post("/queue/retry")
async def retry_failed(request: Request, run: WriteMemory) -> schemas.Queue:
    """Put the messages that failed back in the queue."""
    again = await run(lambda memory: memory.queue().retry())
    request.state.worker.wake(run.user)
    return schemas.Queue(jobs=list(map(_shown, again)), next=None)


@router.post("/queue/{id}/answer")
async def answer_held(run: WriteMemory, id: str, body: schemas.YesOrNo) -> schemas.QueuedMessage:
    """Make or drop the changes that a message's result lists as `held`."""
    return _shown(await run(lambda memory: memory.answer_queued(id, yes=body.yes)))


@router.delete("/queue/{id}")
async def discard_queued(run: WriteMemory, id: str) -> schemas.Done:
    """Take a message out of the queue."""
    await run(lambda memory: memory.queue().discard(id))
    return schemas.Done(status="deleted")


def _with_notes(answer: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """Other programs know these shapes, so the key is there only when it has something to tell."""
    return answer | ({"notes": notes} if notes else {})


def _shown(job: Job) -> schemas.QueuedMessage:
    result = schemas.Result.of(job.outcome) if job.outcome else None
    return schemas.QueuedMessage(
        id=job.id, said=job.said, at=job.at, state=job.state, attempts=job.attempts, error=job.error, result=result
    )
