"""`extract`: what a finished conversation adds to a list of memories that the caller keeps."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from ltm.concurrency import run_sync
from ltm.memory_store import limits
from ltm.memory_store.backends.in_memory import InMemoryStorage
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.guard import TOO_MANY_REMOVALS
from ltm.memory_store.language.words import content
from ltm.memory_store.records import USER, Fact, Message, fact_key, notices, with_offset
from ltm.memory_store.store import Store
from ltm.memory_store.transfer.chats import read_conversation
from ltm.memory_store.transfer.items import Chat
from ltm.wiring import Wiring

_NOTHING = {"id": 0, "memory": "NaM"}
_WORDS_IN_COMMON = 2


def extract_with(
    wiring: Wiring, chat_history: Sequence[Mapping[str, Any]], memories: object, is_talk: bool
) -> dict[str, list[Any]]:
    """`wiring` gives its models, and its own facts play no part."""

    if not isinstance(is_talk, bool):
        raise InvalidInputError("`is_talk` must be true or false.")
    if not isinstance(chat_history, list | tuple):
        raise InvalidInputError("`chat_history` must be a list of messages, each with `role` and `content`.")
    before = _checked(memories)
    read = [item for item in read_conversation({}, chat_history) if isinstance(item, Chat)]
    messages = [replace(message, id=str(number)) for each in read for number, message in enumerate(each.messages)]
    after = before if is_talk else _learned(wiring, before, messages)
    fresh = iter(range(max([0, *map(int, before)]) + 1, sys.maxsize))
    known = set(map(fact_key, before.values()))
    replies = [
        {"id": int(fact_id) if fact_id in before else next(fresh), "memory": text}
        for fact_id, text in after.items()
        if fact_key(text) not in known
    ]
    still_there = set(map(fact_key, after.values()))
    removed = [int(id_) for id_, text in before.items() if id_ not in after and fact_key(text) not in still_there]
    return {"replies": replies or [dict(_NOTHING)]} | ({"removed": removed} if removed else {})


def _learned(wiring: Wiring, before: dict[str, str], messages: list[Message]) -> dict[str, str]:
    said = [message for message in messages if message.speaker == USER]
    if not said:
        return before

    from ltm.agents.learning.conversations import learn_conversation

    async def run(wiring: Wiring) -> None:
        async for _, outcome in learn_conversation(wiring.deps, messages, said):
            # The caller sees every change before making it, so their number alone holds none back.
            wiring.store.apply([change for change in outcome.held if change.reason == TOO_MANY_REMOVALS], "command")
            for notice in notices(
                replace(outcome, held=tuple(c for c in outcome.held if c.reason != TOO_MANY_REMOVALS))
            ):
                wiring.notify(notice)

    now = with_offset()
    distinct = {fact_key(text): Fact(fact_id, text, now) for fact_id, text in reversed(before.items())}
    with closing(InMemoryStorage(list(distinct.values())[::-1])) as folder:
        run_sync(run(wiring.over(Store(folder))))
        return _with_old_ids(before, {fact.id: fact.text for fact in folder.facts()})


def _with_old_ids(before: dict[str, str], after: dict[str, str]) -> dict[str, str]:
    """A fact that was added in one step, and outdated another in the next, is still that one changed."""

    for old_id in before.keys() - after.keys():
        overlaps = {
            id_: len(content(before[old_id]) & content(text)) for id_, text in after.items() if id_ not in before
        }
        if max(overlaps.values(), default=0) >= _WORDS_IN_COMMON:
            heir = max(overlaps, key=overlaps.__getitem__)
            after = {old_id if id_ == heir else id_: text for id_, text in after.items()}
    return after


def _checked(memories: object) -> dict[str, str]:
    if not isinstance(memories, list | tuple):
        raise InvalidInputError('`memories` must be a list such as [{"id": 1, "memory": "User loves hiking."}].')
    found: dict[str, str] = {}
    for number, item in enumerate(memories, 1):
        if not isinstance(item, Mapping):
            raise InvalidInputError(f"Memory {number} must be an object with `id` and `memory`.")
        if dict(item) == _NOTHING:  # an earlier answer, handed back as it was
            continue
        fact_id = str(limits.checked_number(item.get("id"), f"The `id` of memory {number}", 0, 2**53))
        if fact_id in found:
            raise InvalidInputError(f"Two memories have the id {fact_id}.")
        found[fact_id] = limits.checked_text(item.get("memory"), f"The `memory` of memory {number}", limits.FACT_CHARS)
    return found
