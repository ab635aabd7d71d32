"""Kept conversations. A session's id may hold a slash, so it goes in the query."""

from fastapi import APIRouter

from ltm.memory import Memory
from ltm.memory_store.errors import NotFoundError
from ltm.memory_store.records import Status
from ltm.server import shapes
from ltm.server.paging import page_of
from ltm.server.requests import PAGE, Cursor, Limit, UsersMemory

router = APIRouter(tags=["messages"])


@router.get("/conversations")
async def list_conversations(run: UsersMemory, limit: Limit = PAGE, cursor: Cursor = None) -> shapes.Conversations:
    """In the order in which they began."""
    kept = sorted(await run(Memory.conversations), key=lambda conversation: conversation.started_at)
    page, following = page_of(kept, lambda conversation: conversation.session, limit, cursor)
    return shapes.Conversations(conversations=page, next=following)


@router.delete("/conversations")
async def delete_conversation(run: UsersMemory, session: str) -> shapes.Done:
    """Delete a conversation for good. Facts that were learned from it stay."""
    await run(lambda memory: memory.forget_session(session))
    return shapes.Done(status="deleted")


@router.get("/messages")
async def list_messages(run: UsersMemory, session: str, limit: Limit = PAGE, cursor: Cursor = None) -> shapes.Messages:
    """One conversation, in order."""
    if not (messages := await run(lambda memory: memory.messages(session))):
        raise NotFoundError(f'There is no conversation "{session}".')
    page, following = page_of(messages, lambda message: message.id, limit, cursor)
    return shapes.Messages(messages=page, next=following)


@router.post("/messages")
async def record_messages(run: UsersMemory, body: shapes.NewMessages) -> shapes.Recorded:
    """Keep messages, with secrets masked. No chat model is called, and no facts are learned."""
    given, notes = [each.model_dump() for each in body.messages], list[str]()
    new = await run(lambda memory: memory.record(given, body.session, notify=notes.append))
    is_known = not notes and any(each.text.strip() for each in body.messages)
    status: Status = "saved" if new else "already known" if is_known else "nothing to save"
    return shapes.Recorded(status=status, messages=new, notes=notes)


@router.delete("/messages")
async def delete_message(run: UsersMemory, session: str, id: str) -> shapes.Done:
    """Delete one message for good. Facts that were learned from it stay."""
    await run(lambda memory: memory.forget_message(session, id))
    return shapes.Done(status="deleted")


@router.get("/messages/search")
async def search_messages(run: UsersMemory, q: str, k: Limit = 10, session: str | None = None) -> shapes.MessageHits:
    """The kept messages that bear on `q`, best first."""
    return shapes.MessageHits(hits=await run(lambda memory: memory.search_messages(q, k, session=session)))
