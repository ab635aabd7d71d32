"""What `previous_response_id` goes on from: the client's items and the model's, and nothing that was recalled."""

import json
import threading
from collections.abc import Iterator
from typing import NamedTuple

from ltm.memory import Memory
from ltm.memory_store import limits
from ltm.memory_store.errors import NotFoundError
from ltm.memory_store.language.off_the_record import is_off_the_record
from ltm.memory_store.language.secrets import Masker
from ltm.memory_store.messages.responses_table import DAYS_KEPT, StoredResponse
from ltm.memory_store.records import Fact
from ltm.models.chat.replies import text_of
from ltm.server.openai_api.request import Json

_CHARS_IN_RAM = 100_000_000
_CHARS_READ_FOR_SECRETS = 200_000  # a second's work


class Past(NamedTuple):
    chain: str | None = None
    turns: tuple[Json, ...] = ()
    """Oldest first, each with its `input` and its `response`."""
    is_private: bool = False

    @property
    def items(self) -> list[Json]:
        return [item for turn in self.turns for item in (*turn["input"], *turn["response"]["output"])]


class History:
    """A private turn is held in this process alone. Its row has no text, and is there for erasure to take."""

    def __init__(self) -> None:
        self._private: dict[tuple[str, str], StoredResponse] = {}
        self._lock = threading.Lock()

    def up_to(self, memory: Memory, response_id: str) -> Past:
        is_an_id = response_id.isascii() and response_id.isprintable()
        rows = {row.id: row for row in memory.stored_responses(response_id)} if is_an_id else {}
        turns: list[Json] = []
        wanted, chain, is_private = response_id, None, False
        while wanted:
            row = rows.get(wanted)
            if (row and not row.turn) or (not row and memory.settings.incognito):
                row, is_private = self._private.get((memory.user, wanted)), True
            if not row or not row.turn:
                raise NotFoundError(
                    f'The response "{response_id[:100]}" is not kept for this user. One goes after {DAYS_KEPT} idle '
                    "days or any erasure, a private one when the server stops, and none is kept with `store: false`. "
                    "Send the whole conversation as `input`."
                )
            turns.append(json.loads(row.turn))
            wanted, chain = row.previous or "", row.chain
        return Past(chain, tuple(reversed(turns)), is_private)

    def resolved(self, memory: Memory, past: Past, items: list[Json]) -> tuple[Past, list[Json]]:
        """With the output of an earlier response in place of each reference to it."""
        holders, found = memory.responses_by_item(), dict[str, Json]()
        for item_id in (item["id"] for item in items if is_a_reference(item)):
            if item_id not in found and item_id in holders:
                its = self.up_to(memory, holders[item_id])
                found |= {item["id"]: item for item in its.items if isinstance(item.get("id"), str)}
                past = past._replace(is_private=past.is_private or its.is_private)
            if item_id not in found:
                raise NotFoundError(f'The item "{item_id[:100]}" is not kept for this user. Send the item itself.')
        return past, [found[item["id"]] if is_a_reference(item) else item for item in items]

    def add(
        self, memory: Memory, past: Past, given: list[Json], response: Json, shown: list[Fact], *, may_write: bool
    ) -> None:
        texts = list(_texts([*given, *response["output"]]))
        # ASCII, so that a NUL or half a surrogate pair can be stored.
        turn, own_id = json.dumps({"input": given, "response": response}), response["id"]
        said = limits.ends_of("\n".join(text for role, text in texts if role in ("user", "assistant")))
        ids = limits.fitted(" ".join(str(item.get("id", "")) for item in response["output"]))
        row = StoredResponse(own_id, past.chain or own_id, response["previous_response_id"], ids, said, turn)
        before = [*_texts(past.items[-1:]), ("system", text_of(response.get("instructions")))][::-1]
        if not may_write or not memory.settings.keep_conversations or past.is_private or _is_private([*before, *texts]):
            self._hold(memory.user, row)
            row = row._replace(said=None, turn=None)
        if not memory.settings.incognito:
            memory.store_response(row, shown)

    def delete(self, memory: Memory, response_id: str) -> None:
        self.up_to(memory, response_id)
        with self._lock:
            self._private.pop((memory.user, response_id), None)
        if not memory.settings.incognito:
            memory.delete_response(response_id)

    def _hold(self, user: str, row: StoredResponse) -> None:
        with self._lock:
            self._private[user, row.id] = row._replace(said=None)
            size = sum(len(each.turn or "") for each in self._private.values())
            while size > _CHARS_IN_RAM:
                size -= len(self._private.pop(next(iter(self._private))).turn or "")


def is_a_reference(item: Json) -> bool:
    return isinstance(item.get("id"), str) and (item.get("type") == "item_reference" or item.keys() == {"id"})


def _texts(items: list[Json]) -> Iterator[tuple[str, str]]:
    for item in items:
        for name in ("content", "output", "arguments", "input"):
            if text := text_of(item.get(name)):
                yield str(item.get("role", "tool")), text


def _is_private(texts: list[tuple[str, str]]) -> bool:
    if sum(len(text) for _, text in texts) > _CHARS_READ_FOR_SECRETS:
        return True
    masker = Masker()
    return any(
        (role == "user" and is_off_the_record(text)) or masker.mask(text, is_reply=role == "assistant") != text
        for role, text in texts
    )
