"""The routes of the Responses API."""

import json
import secrets

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from ltm.memory_store.errors import InvalidInputError
from ltm.models.chat.replies import text_of
from ltm.server.openai_api.exchange import ANSWER, COMMON_FIELDS, CurrentExchange, described_body
from ltm.server.openai_api.request import Answer, Json, json_object
from ltm.server.openai_api.responses.events import as_response
from ltm.server.openai_api.responses.history import History, Past, is_a_reference
from ltm.server.openai_api.responses.to_chat import chat_from, field, objects

_FIELDS = {
    "input": {"description": "The user's message, or a list of items"},
    "instructions": {"type": "string"},
    "previous_response_id": {"type": "string", "description": "One of this user's responses, to go on from"},
    "store": {"type": "boolean", "description": "With false, nothing can go on from this response"},
}
_REFUSED = {
    "conversation": "ltm has no Conversations API. Use `previous_response_id`, or send the whole conversation.",
    "background": "ltm does not run a response in the background. Leave out `background`.",
}
router = APIRouter(tags=["proxy"], default_response_class=Response)


@router.post("/responses", responses=ANSWER, openapi_extra=described_body(COMMON_FIELDS | _FIELDS, "input"))
async def create_response(exchange: CurrentExchange) -> Response:
    """OpenAI's Responses API, with memory as for chat completions."""
    history: History = exchange.request.state.responses
    body = json_object(await exchange.request.body())
    run = exchange.memory_for(body)
    if refused := [why for name, why in _REFUSED.items() if body.get(name)]:
        raise InvalidInputError(refused[0])
    previous, stores = field(body, "previous_response_id", str, ""), field(body, "store", bool, True)
    past = await run(lambda memory: history.up_to(memory, previous)) if previous else Past()
    given = _new_items(body, past)
    if any(map(is_a_reference, given)):
        past, given = await run(lambda memory: history.resolved(memory, past, given))
    request = {name: value for name, value in body.items() if name != "previous_response_id"}
    chat = chat_from(request | {"input": [*past.items, *given]})
    chat.is_heard = not any(item.get("role") == "user" for item in given)
    own = {"id": f"resp_{secrets.token_hex(24)}", "previous_response_id": previous or None, "store": stores}
    replies: list[str] = []

    async def keep(response: Json) -> None:
        replies.extend(text_of(item.get("content")) for item in response["output"] if item.get("type") == "message")
        if stores:
            await run(lambda m: history.add(m, past, given, response, chat.facts_shown, may_write=exchange.may_learn))

    async def shaped(answer: Answer) -> Answer:
        return await as_response(answer, body, own, keep)

    return await exchange.answer(run, chat, shaped, lambda: "\n\n".join(replies))


@router.get("/responses/{id}", responses=ANSWER)
async def get_response(exchange: CurrentExchange, id: str, stream: bool = False) -> Response:
    """A response that was stored."""
    if stream:
        raise InvalidInputError("A stored response cannot be streamed. Leave out `stream`.")
    history: History = exchange.request.state.responses
    past = await exchange.memory_for({})(lambda memory: history.up_to(memory, id))
    return Response(json.dumps(past.turns[-1]["response"]), media_type="application/json")


@router.delete("/responses/{id}", responses=ANSWER)
async def delete_response(exchange: CurrentExchange, id: str) -> Response:
    """Nothing can go on from it, or from those that followed it."""
    history: History = exchange.request.state.responses
    await exchange.memory_for({})(lambda memory: history.delete(memory, id))
    return JSONResponse({"id": id, "object": "response.deleted", "deleted": True})


def _new_items(body: Json, past: Past) -> list[Json]:
    if isinstance(text := body.get("input"), str):
        return [{"role": "user", "content": text}]
    if not isinstance(text, list):
        raise InvalidInputError("`input` must be text, or a list of items.")
    items, known = objects(body, "input"), {item["id"] for item in past.items if isinstance(item.get("id"), str)}
    return [item for item in items if field(item, "id", str, "") not in known]
