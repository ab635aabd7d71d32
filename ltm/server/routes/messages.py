"""Kept conversations. A session's id may hold a slash, so it goes in the query."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query

from ltm.memory import Memory
from ltm.memory_store.errors import NotFoundError
from ltm.memory_store.records import Status, fact_key
from ltm.server import schemas
from ltm.server.dependencies import PAGE, Cursor, Limit, ReadMemory, WriteMemory
from ltm.server.paging import page_of

_MESSAGES_SEARCHED = 100
router = APIRouter(tags=["messages"])


@router.get("/conversations")
async def list_conversations(
    run: ReadMemory,
    limit: Limit = PAGE,
    cursor: Cursor = None,
    newest_first: Annotated[bool, Query(description="The one that was last added to comes first")] = False,
    roles: Annotated[bool, Query(description="With false, not those that are a role's own memory")] = True,
    q: Annotated[str, Query(description="Only those whose title holds these letters, or whose messages match")] = "",
) -> schemas.Conversations:
    """In the order in which they began."""

    def work(memory: Memory) -> schemas.Conversations:
        left_out = set() if roles else memory.role_sessions()
        kept = [each for each in memory.conversations() if each.session not in left_out]
        kept = kept[::-1] if newest_first else sorted(kept, key=lambda each: each.started_at)
        passages = {hit.session: hit.passage for hit in reversed(memory.search_messages(q, _MESSAGES_SEARCHED))}
        kept = [each for each in kept if each.session in passages or fact_key(q.strip()) in fact_key(each.title)]
        page, following = page_of(kept, lambda conversation: conversation.session, limit, cursor)
        listed = [schemas.ListedConversation(**asdict(each), passage=passages.get(each.session)) for each in page]
        return schemas.Conversations(conversations=listed, next=following)

    return await run(work)


@router.delete("/conversations")
async def delete_conversation(run: WriteMemory, session: str) -> schemas.Done:
    """Delete a conversation for good. Facts that were learned from it stay."""
    await run(lambda memory: memory.forget_session(session))
    return schemas.Done(status="deleted")


@router.get("/messages")
async def list_messages(run: ReadMemory, session: str, limit: Limit = PAGE, cursor: Cursor = None) -> schemas.Messages:
    """One conversation, in order."""
    if not (messages := await run(lambda memory: memory.messages(session))):
        raise NotFoundError(f'There is no conversation "{session}".')
    page, following = page_of(messages, lambda message: message.id, limit, cursor)
    return schemas.Messages(messages=page, next=following)


@router.post("/messages")
async def record_messages(run: WriteMemory, body: schemas.NewMessages) -> schemas.Recorded:
    """Keep messages, with secrets masked. No chat model is called, and no facts are learned."""
    given, notes = [each.model_dump() for each in body.messages], list[str]()
    new = await run(lambda memory: memory.record(given, body.session, notify=notes.append))
    is_known = not notes and any(each.text.strip() for each in body.messages)
    status: Status = "saved" if new else "already known" if is_known else "nothing to save"
    return schemas.Recorded(status=status, messages=new, notes=notes)


@router.delete("/messages")
async def delete_message(run: WriteMemory, session: str, id: str) -> schemas.Done:
    """Delete one message for good. Facts that were learned from it stay."""
    await run(lambda memory: memory.forget_message(session, id))
    return schemas.Done(status="deleted")


@router.get("/messages/search")
async def search_messages(run: ReadMemory, q: str, k: Limit = 10, session: str | None = None) -> schemas.MessageHits:
    """The kept messages relevant to `q`, best first."""
    return schemas.MessageHits(hits=await run(lambda memory: memory.search_messages(q, k, session=session)))
