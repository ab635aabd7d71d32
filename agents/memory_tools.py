"""The manager's two tools for one turn: every strategy reads and writes through them, and so through the guard."""

import asyncio
import json
from collections.abc import Sequence
from typing import Annotated

from autogen_core.tools import FunctionTool
from pydantic import BaseModel

from ltm.agents.model_use import in_background
from ltm.memory_store import guard, pipe_format
from ltm.memory_store.budget import shortened
from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.language.voice import NEXT_MESSAGE
from ltm.memory_store.language.words import content, shared, topics
from ltm.memory_store.meaning import Meaning
from ltm.memory_store.recall import Recall
from ltm.memory_store.records import MessageKey, Outcome, Proposal
from ltm.memory_store.store import Store
from ltm.memory_store.turn import Turn

EMPTY = "|"  # a memory without facts; some servers reject a blank tool result
_SOURCE_TOKENS = 1_000


class RemovedFact(BaseModel):
    fact: str
    quote: str = ""


class MemoryTools:
    def __init__(
        self, store: Store, recall: Recall, meaning: Meaning, turn: Turn, budget: int, removed_before: int
    ) -> None:
        """`removed_before` counts the facts that earlier exchanges of this turn removed."""
        self._removed_before = removed_before
        self.outcome = Outcome()
        self.refusals: list[str] = []
        """What the guard refused in the last rewrite."""
        self.tools = [
            FunctionTool(self.read_from_memory, "Read the user's memory, or the part that bears on the message."),
            FunctionTool(self.rewrite_memory, "Replace what you read. A fact goes only if `removed` names it."),
        ]
        self._store, self._meaning, self._turn, self._budget = store, meaning, turn, budget
        self._recall = recall
        self._read: list[str] | None = None

    async def read_from_memory(self) -> str:
        self._read = await in_background(self._working_set)
        return pipe_format.render(self._read) or EMPTY

    async def rewrite_memory(
        self,
        memory: Annotated[str, "All facts that still hold and the new ones, each closed by a pipe"],
        removed: Annotated[
            list[RemovedFact], "Each old fact that goes or changes, with the user's words that justify it"
        ] = [],  # noqa: B006 (the schema needs a default)
    ) -> str:
        removals = [guard.Removal(item.fact, item.quote) for item in removed]
        verdict = await in_background(lambda: self._review(memory, removals))
        if self._turn.age != "new":
            verdict.proposals[:] = self._not_overtaken(verdict.proposals)
        if wants := self._turn.wants:
            wanted = await in_background(
                lambda: [p for p in verdict.proposals if wants(p.before or "") or wants(p.after or "")]
            )
            verdict.proposals[:] = wanted
        removing = tuple(proposal for proposal in verdict.proposals if proposal.before)
        removed_so_far = self._removed_before + len(self.outcome.held) + sum(bool(e.before) for e in self.outcome.edits)
        held = removing if removed_so_far + len(removing) > guard.REMOVALS_WITHOUT_ASKING else ()
        proposals = [proposal for proposal in verdict.proposals if proposal not in held]

        # A secret that the user asked to keep is in its fact, and nowhere else.
        turn = self._turn
        said, sources = _behind(proposals, turn)
        source = shortened(mask_secrets(said), _SOURCE_TOKENS)

        def write() -> Outcome:
            written = self._store.apply(proposals, "turn", source, turn.at, turn.by, self._read or (), sources)
            self.outcome += written + Outcome(held=held)
            return written

        written = await asyncio.to_thread(write)
        self.refusals = verdict.refusals
        self._read = None if written.edits else self._read
        return json.dumps(
            {"status": "waiting for the user's yes" if held else written.status, "refused": verdict.refusals},
            ensure_ascii=False,
        )

    async def repeated(self) -> Outcome:
        """Tells "already known" from "nothing to save", which is not left to the model."""
        unchanged = [] if self.outcome.edits or self.outcome.held else self._read or []
        return Outcome(known=tuple(await in_background(lambda: guard.repeated(unchanged, self._turn, self._meaning))))

    def _not_overtaken(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Where an old message and a newer fact disagree, it is the message that is outdated."""
        newer = {fact.text for fact in self._store.facts() if not self._turn.may_correct(fact)}
        if any(proposal.before in newer and not proposal.after for proposal in proposals):
            return []  # which addition was to take its place cannot be told
        return [proposal for proposal in proposals if proposal.before not in newer]

    def _review(self, memory: str, removals: list[guard.Removal]) -> guard.Verdict:
        read = self._working_set() if self._read is None else self._read
        # A later rewrite in the same exchange may still carry what an earlier one settled.
        settled = {edit.before for edit in self.outcome.edits}
        added = [edit.after for edit in self.outcome.edits if edit.after]
        return guard.review(
            read, memory, [r for r in removals if r.fact not in settled], self._turn, self._meaning, added
        )

    def _working_set(self) -> list[str]:
        about = " ".join([self._turn.said, *(line.text for line in self._turn.earlier if line.speaker == "user")][:2])
        return [fact.text for fact in self._recall.working_set(about, self._budget, self._turn.at.date())]


def _behind(proposals: Sequence[Proposal], turn: Turn) -> tuple[str, Sequence[MessageKey]]:
    """Of messages that were read together, those that the changes came from."""
    changed = content(" ".join(f"{proposal.before or ''} {proposal.after or ''}" for proposal in proposals))
    messages = turn.said.split(NEXT_MESSAGE)
    places = [n for n, message in enumerate(messages) if shared(topics(message), changed)] or range(len(messages))
    sources = [turn.sources[n] for n in places] if len(turn.sources) == len(messages) else turn.sources
    return "\n".join(messages[n] for n in places), sources
