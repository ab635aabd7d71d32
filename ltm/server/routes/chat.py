"""The routes of the web page's chat, which are no part of the public API."""

import json
from collections.abc import AsyncGenerator
from dataclasses import asdict

from fastapi import APIRouter, Request, Response

from ltm.memory import Memory
from ltm.memory_store.records import ASSISTANT
from ltm.server.dependencies import Cursor, Limit, ReadMemory
from ltm.server.markdown import tree_of
from ltm.server.openai_api.exchange import Relayed
from ltm.server.openai_api.request import Answer, Json
from ltm.server.page_turn import PageTurn, TurnRequest
from ltm.server.paging import page_of

router = APIRouter(include_in_schema=False)


@router.get("/chat")
async def read_chat(run: ReadMemory, session: str, limit: Limit = 100, cursor: Cursor = None) -> Json:
    """The end of a conversation, newest first."""

    def work(memory: Memory) -> Json:
        page, following = page_of(memory.messages(session)[::-1], lambda message: message.id, limit, cursor)
        shown = [asdict(each) | {"tree": tree_of(each.text) if each.speaker == ASSISTANT else None} for each in page]
        return {"messages": shown, "next": following}

    return await run(work)


@router.post("/chat")
async def take_turn(request: Request, run: ReadMemory, body: TurnRequest) -> Response:
    """Lines of JSON: `heard`, then `recalled`, then the `reply` so far again and again, or an `error`."""
    turn = PageTurn(run, request.state.relay, request.state.worker, body)
    heard = await run(turn.hear)
    events = _lines(heard, turn.answer())
    return Relayed(Answer(200, events, events.aclose, {"content-type": "application/x-ndjson"}), turn.end)


async def _lines(heard: Json, events: AsyncGenerator[Json, None]) -> AsyncGenerator[bytes, None]:
    yield json.dumps({"heard": heard}).encode() + b"\n"
    async for event in events:
        yield json.dumps(event).encode() + b"\n"
