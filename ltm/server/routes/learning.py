"""The routes that run the manager, and the proxy's queue."""

from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request

from ltm.extraction import extract_with
from ltm.memory import Memory, parts_of
from ltm.memory_store.job_log import Job
from ltm.profiles import Profile
from ltm.server import shapes
from ltm.server.paging import page_of
from ltm.server.requests import PAGE, Cursor, Limit, UsersMemory, reach
from ltm.waiting import wait

router = APIRouter(tags=["learning"])
storeless = APIRouter(tags=["learning"])


@router.post("/learn")
async def learn(run: UsersMemory, body: shapes.Said) -> shapes.Result:
    """Do to memory what a chat turn does when the user says `text`. It answers once that is done."""
    return shapes.Result.of(await run(lambda memory: memory.learn(body.text, body.at), slow=True))


@router.post("/profile", response_model_exclude_unset=True)
async def update_profile(run: UsersMemory, body: shapes.ProfileStep) -> shapes.Profile:
    """Learn what fits an XML template from `user_input`, and return the template filled from the user's facts."""
    template, said = body.memory_template, (body.user_input or "").strip()
    if not said:
        filled = await run(lambda memory: memory.profile(template))
        return shapes.Profile(action="reply", longterm_memory_space=filled)
    notes: list[str] = []
    done = await run(lambda memory: wait(Profile(parts_of(memory), template).update(said, notes.append)), slow=True)
    return shapes.Profile.model_validate(_with_notes(done, notes))


@storeless.post("/extract", response_model_exclude_unset=True)
async def extract(request: Request, body: shapes.Extraction) -> shapes.Extracted:
    """What a conversation adds to a list of memories that the caller keeps. Nothing is stored."""
    notes: list[str] = []

    def work(memory: Memory) -> dict[str, Any]:
        lender = replace(parts_of(memory), notify=notes.append)
        return extract_with(lender, body.chat_history, body.memories, body.is_talk)

    return shapes.Extracted.model_validate(_with_notes(await reach(request)(work, slow=True), notes))


@router.get("/queue")
async def list_queue(run: UsersMemory, limit: Limit = PAGE, cursor: Cursor = None) -> shapes.Queue:
    """The proxy's messages that wait to be learned from or have failed, and the last that are done; newest first."""
    jobs = await run(lambda memory: parts_of(memory).queue.jobs())
    page, following = page_of(jobs[::-1], lambda job: job.id, limit, cursor)
    return shapes.Queue(jobs=list(map(_shown, page)), next=following)


@router.post("/queue/retry")
async def retry_failed(request: Request, run: UsersMemory) -> shapes.Queue:
    """Put the messages that failed back in the queue."""
    again = await run(lambda memory: parts_of(memory).queue.retry())
    request.state.worker.wake(run.user)
    return shapes.Queue(jobs=list(map(_shown, again)), next=None)


@router.delete("/queue/{id}")
async def discard_queued(run: UsersMemory, id: str) -> shapes.Done:
    """Take a message out of the queue."""
    await run(lambda memory: parts_of(memory).queue.discard(id))
    return shapes.Done(status="deleted")


def _with_notes(answer: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """Other programs know these shapes, so the key is there only when it has something to tell."""
    return answer | ({"notes": notes} if notes else {})


def _shown(job: Job) -> shapes.QueuedMessage:
    result = shapes.Result.of(job.outcome) if job.outcome else None
    return shapes.QueuedMessage(
        id=job.id, said=job.said, at=job.at, state=job.state, attempts=job.attempts, error=job.error, result=result
    )
