"""What the adapters share: recalling for a conversation and learning from it, in a way that cannot end a run."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, explained
from ltm.memory_store.records import ASSISTANT, USER, Line

if TYPE_CHECKING:
    from ltm.memory import Memory

    Source = Memory | Callable[[Any], Memory]
    """A memory, or a function that finds the user's memory from what the framework knows of the run."""


class Said(NamedTuple):
    role: str
    text: str
    name: str | None = None


class Link:
    def __init__(self, source: Source, name: str, *, learns: bool) -> None:
        if not callable(source) and not hasattr(source, "learn_later"):
            raise InvalidInputError(f"Expected a Memory, or a function that gives one, not {type(source).__name__}.")
        self._source, self._name, self._learns = source, name, learns

    def recall(self, run: object, conversation: Sequence[Said]) -> str:
        """The text for the prompt. It is empty if there is nothing, or if memory has failed."""
        asked = next((said.text for said in reversed(conversation) if said.role == USER), "")
        if memory := self._memory(run):
            with _as_a_notice(memory, "Nothing was recalled"):
                return memory.context(limits.fitted(asked), seen=[said.text for said in conversation]).text
        return ""

    async def arecall(self, run: object, conversation: Sequence[Said]) -> str:
        return await asyncio.to_thread(self.recall, run, conversation)

    def learn(self, run: object, conversation: Sequence[Said]) -> None:
        """From the user's messages at its end, in the background."""
        start = next((n + 1 for n in reversed(range(len(conversation))) if conversation[n].role != USER), 0)
        if self._learns and conversation[start:] and (memory := self._memory(run)):
            with _as_a_notice(memory, "Not saved"):
                spoken = (said for said in conversation[:start] if said.text and said.role in (USER, ASSISTANT))
                earlier = [Line("user" if said.role == USER else "assistant", said.text) for said in spoken]
                for said in conversation[start:]:
                    # In a team, one agent gets what another wrote as a user's message with that one's name.
                    if not said.name or said.name.casefold() in (USER, memory.user.casefold()):
                        memory.learn_later(said.text, tuple(earlier), by=self._name)
                        earlier.append(Line("user", said.text))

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
def _as_a_notice(memory: Memory, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        memory.give_notice(f"{what}: {explained(error)}")
