"""What one conversation's model is told: its instructions, what memory gives, the scratch pad and the turns so far."""

from collections.abc import Callable
from datetime import datetime

from autogen_core.models import LLMMessage, SystemMessage

from ltm.agents.chat.choosing import Chooser, SmallModelChooser
from ltm.agents.chat.framing import Framing, SmallModelFraming
from ltm.agents.chat.persona import Persona
from ltm.agents.chat.recalled import Recalled
from ltm.agents.chat.scratch_pad import ScratchPad
from ltm.agents.chat.transcript import Transcript
from ltm.agents.chat.window import ContextWindow, Exchange
from ltm.agents.dependencies import Dependencies
from ltm.memory_store import limits
from ltm.memory_store.records import Fact, Message
from ltm.models.chat.hints import Hints


class PromptBuilder:
    def __init__(
        self,
        deps: Dependencies,
        persona: Persona,
        transcript: Transcript,
        clock: Callable[[], datetime],
        *,
        writes: bool,
    ) -> None:
        """With `writes`, the model is told to call the write intent."""
        self._deps, self._persona, self._transcript, self._clock, self._writes = (
            deps,
            persona,
            transcript,
            clock,
            writes,
        )
        self._recalls = persona.access != "none" and persona.variables is None
        self._is_open = False
        self.calls_tools = persona.calls_tools
        self.window = ContextWindow([], [])
        self.pad = ScratchPad()
        self.values: dict[str, str] = {}
        """Of the variables in a role's prompt."""
        self.facts_in_values: list[Fact] = []
        self.looked_up = Recalled()
        self.said_here: set[str] = set()
        """The ids of the messages since this chat began."""

    def refresh(self) -> None:
        """Open the conversation, or drop from it what has been forgotten or replaced, or has expired."""
        if self._persona.access == "none":
            return
        recall, today, budget = self._deps.recall, self._clock().date(), self._memory_budget()
        facts, stale = recall.unexpired(today), recall.stale(today)

        def is_current(message: Message) -> bool:
            return stale.status(message) == "current"

        if not self._is_open:
            opening = self._chooser().opening(budget)
            self.window = ContextWindow(opening if self._recalls else [], self._transcript.earlier(stale))
            self._is_open = True
            self._trace(f"opens with {len(self.window.opening)} of {len(facts)} facts")
        self.pad.keep_only(is_current)
        conversations, notes = self._deps.store.conversations, [note.text for note in self.pad.notes]
        self.window.keep_only(facts, lambda message: is_current(message) and conversations.has(message), notes)

    def recall_for(self, exchange: Exchange) -> None:
        seen = self.window.seen()
        if self._recalls:
            exchange.recalled = self._chooser().recall(exchange.said, seen, self._memory_budget())
        exchange.recalled.notes = self.pad.unseen(seen.messages)
        if found := [*(f.text for f in exchange.recalled.facts), *(hit.passage for hit in exchange.recalled.quoted)]:
            self._trace(str(found))

    def look_up(self, hint: str) -> str:
        found = Recalled()
        if self._persona.access != "none":
            found = self._chooser().look_up(hint[: limits.MESSAGE_CHARS], self._memory_budget())
        self.looked_up = Recalled(self.looked_up.facts + found.facts, self.looked_up.messages + found.quoted)
        return self._framing().block(found) if found else "Nothing is remembered about that."

    def recalled(self) -> dict[str, Recalled]:
        if not self.window.exchanges:
            return {}
        *earlier, last = (exchange.recalled for exchange in self.window.exchanges)
        carried = Recalled([f for each in earlier for f in each.facts], [m for each in earlier for m in each.quoted])
        given = {"prompt": Recalled(self.facts_in_values), "opening": Recalled(self.window.opening)}
        return given | {"earlier": carried, "message": last, "asked": self.looked_up}

    def facts_shown(self) -> list[Fact]:
        return [*self.window.facts(), *self.looked_up.facts, *self.facts_in_values]

    def messages(self, reserved: int = 0) -> list[LLMMessage]:
        return self.window.messages(self._framing(), self._context_tokens() - self.reply_tokens() - reserved)

    def reply_tokens(self) -> int:
        return self._context_tokens() // 4

    def hints(self, *, warm_up: bool = False) -> Hints:
        # A role's prompt may hold the user's words, so it is not cached on disk.
        prefix = () if self._persona.role else (SystemMessage(content=self._framing().instructions),)
        return Hints("conversing", prefix, adapted=self._recalls and not self.calls_tools, warm_up=warm_up)

    def _chooser(self) -> Chooser:
        kind = Chooser if self.calls_tools else SmallModelChooser
        return kind(self._deps.recall, self._clock().date(), self.said_here)

    def _framing(self) -> Framing:
        prompts, kind = self._deps.prompts, Framing if self.calls_tools else SmallModelFraming
        values = {name: kind.variable(prompts, text) for name, text in self.values.items()}
        own = self._persona.instructions(prompts, values, calls_tools=self.calls_tools, writes=self._writes)
        return kind(prompts, self._clock().date(), own)

    def _memory_budget(self) -> int:
        return min(2_000, self._context_tokens() // 7)

    def _context_tokens(self) -> int:
        return self._persona.client.remaining_tokens([])

    def _trace(self, found: str) -> None:
        self._deps.trace(self._persona.role or "ConversingAgent", f"read_from_memory_intent: {found}")
