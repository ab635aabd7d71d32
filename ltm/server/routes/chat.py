"""The routes of the web page's chat, which are no part of the public API."""

import json
from collections.abc import AsyncGenerator
from dataclasses import asdict
from functools import partial
from itertools import islice, takewhile

from fastapi import APIRouter, Request, Response

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.records import ASSISTANT, Message
from ltm.server import schemas
from ltm.server.dependencies import Cursor, Limit, ReadMemory
from ltm.server.markdown import tree_of
from ltm.server.openai_api.exchange import Relayed
from ltm.server.openai_api.request import Answer, Json
from ltm.server.page_turn import PageTurn, TurnRequest
from ltm.server.paging import page_of

router = APIRouter(include_in_schema=False)


class _Shown(schemas.Body):
    session: schemas.Name
    known: list[schemas.Name]


@router.get("/chat")
async def read_chat(run: ReadMemory, session: str, limit: Limit = 100, cursor: Cursor = None) -> Json:
    """The end of a conversation, newest first."""

    def work(memory: Memory) -> Json:
        newest = partial(page_of, memory.messages(session)[::-1], lambda message: message.id, cursor=cursor)
        page, following = newest(limit)
        if page and page[-1].speaker == ASSISTANT:  # with the message that it answers
            page, following = newest(limit + 1)
        return {"messages": list(map(_shown, page)), "next": following}

    return await run(work)


@router.post("/chat/changes")
async def read_changes(run: ReadMemory, body: _Shown) -> Json:
    """Which of the known messages are still `kept`, and the `messages` after the last of those, newest first."""

    def work(memory: Memory) -> Json:
        known, messages = set(body.known), memory.messages(body.session)[::-1]
        later = islice(takewhile(lambda message: message.id not in known, messages), limits.HITS)
        return {"kept": [each.id for each in messages if each.id in known], "messages": list(map(_shown, later))}

    return await run(work)


@router.post("/chat")
async def take_turn(request: Request, run: ReadMemory, body: TurnRequest) -> Response:
    """Lines of JSON: `heard`, then `recalled`, then the `reply` so far again and again, or an `error`."""
    run = run.reading([*run.spaces, body.space]) if body.space else run
    turn = PageTurn(run, request.state.relay, request.state.worker, body)
    heard = await run(turn.hear)
    events = _lines(heard, turn.answer())
    return Relayed(Answer(200, events, events.aclose, {"content-type": "application/x-ndjson"}), turn.end)


def _shown(message: Message) -> Json:
    return asdict(message) | {"tree": tree_of(message.text) if message.speaker == ASSISTANT else None}


async def _lines(heard: Json, events: AsyncGenerator[Json, None]) -> AsyncGenerator[bytes, None]:
    yield json.dumps({"heard": heard}).encode() + b"\n"
    async for event in events:
        yield json.dumps(event).encode() + b"\n"
