"""What the adapters share: recalling for a conversation and learning from it, in a way that cannot end a run."""

from __future__ import annotations

import asyncio
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from ltm.agents.chat.persona import is_the_user, unknown_speaker
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, explained
from ltm.memory_store.records import ASSISTANT, USER, Line

if TYPE_CHECKING:
    from ltm.memory import Memory

    Source = Memory | Callable[[Any], Memory]
    """A memory, or a function that finds the user's memory from what the framework knows of the run."""

_MESSAGES_KNOWN = 10_000
_heard: OrderedDict[int, object] = OrderedDict()
"""Hashes of the messages that this process has queued, for any agent. One that came again could undo an erasure."""
_in_a_tool = ContextVar("ltm_in_a_tool", default=False)


class Said(NamedTuple):
    role: str
    text: str
    name: str | None = None
    id: str | None = None


class Link:
    def __init__(self, source: Source, name: str, *, learns: bool, speaker: str | None = None) -> None:
        if not callable(source) and not hasattr(source, "learn_later"):
            raise InvalidInputError(f"Expected a Memory, or a function that gives one, not {type(source).__name__}.")
        self._source, self._name, self._learns = source, name, learns
        self._speaker, self._has_given_notice = speaker, False

    def recall(self, run: object, conversation: Sequence[Said]) -> str:
        """The text for the prompt. It is empty if there is nothing, or if memory has failed."""
        asked = next((said.text for said in reversed(conversation) if said.role == USER and said.text), "")
        if memory := self._memory(run):
            with _as_a_notice(memory, "Nothing was recalled"):
                return memory.context(limits.fitted(asked), seen=[said.text for said in conversation]).text
        return ""

    async def arecall(self, run: object, conversation: Sequence[Said]) -> str:
        return await asyncio.to_thread(self.recall, run, conversation)

    def learn(self, run: object, conversation: Sequence[Said], *, is_new_turn: bool = True) -> None:
        """From the user's messages at its end, in the background. Without `is_new_turn`, they may have been heard."""
        start = next((n + 1 for n in reversed(range(len(conversation))) if conversation[n].role != USER), 0)
        if not self._learns or _in_a_tool.get() or not conversation[start:] or not (memory := self._memory(run)):
            return
        with _as_a_notice(memory, "Not saved"):
            spoken = (said for said in conversation[:start] if said.text and said.role in (USER, ASSISTANT))
            earlier = [Line("user" if said.role == USER else "assistant", said.text) for said in spoken]
            whose = (memory.settings.home, memory.settings.store, memory.owner)
            if not self._has_given_notice and not any(self._is_the_users(said, memory) for said in conversation):
                self._has_given_notice = True
                memory.give_notice(unknown_speaker(conversation[-1].name or ""))
            for said in (said for said in conversation[start:] if self._is_the_users(said, memory)):
                # One before the last may be left from a run that failed. With no id, the last is taken to be new.
                is_first = _is_first_heard(whose, said.text, said.id or tuple(earlier[-1:]))
                if is_first or (is_new_turn and said is conversation[-1] and not said.id):
                    memory.learn_later(said.text, tuple(earlier), by=self._name)
                earlier.append(Line("user", said.text))

    def _is_the_users(self, said: Said, memory: Memory) -> bool:
        """In a team, one agent gets what another wrote as a user's message with that one's name."""
        name = said.name or memory.user
        return said.role == USER and (name.casefold() == memory.user.casefold() or is_the_user(name, self._speaker))

    def _memory(self, run: object) -> Memory | None:
        try:
            memory = self._source(run) if callable(self._source) else self._source
            if not hasattr(memory, "learn_later"):
                raise TypeError(f"Expected a Memory, not {type(memory).__name__}.")
        except Exception as error:
            print(f"ltm: This run goes without memory, since finding it failed: {error!r}", file=sys.stderr)
            return None
        return memory


@contextmanager
def running_a_tool() -> Iterator[None]:
    """An agent that is run meanwhile is spoken to by a model, so it learns nothing."""
    token = _in_a_tool.set(True)
    try:
        yield
    finally:
        _in_a_tool.reset(token)


def _is_first_heard(*identity: object) -> bool:
    is_first = _heard.setdefault(hash(identity), own := object()) is own
    if len(_heard) > _MESSAGES_KNOWN:
        _heard.popitem(last=False)
    return is_first


@contextmanager
def _as_a_notice(memory: Memory, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        memory.give_notice(f"{what}: {explained(error)}")
