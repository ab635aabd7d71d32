"""The manager reads, reflects and reorganises, a part at a time. Nothing is written: the result is a plan."""

import json
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated

from autogen_core.tools import FunctionTool

from ltm.agents.manager import GaveUpError
from ltm.agents.memory_tools import RemovedFact
from ltm.agents.model_use import ContextOverflowError, ToolsUnsupportedError, in_background
from ltm.agents.rewrite import with_tools
from ltm.agents.steps.tidying import tidy
from ltm.agents.team import MemoryTeam
from ltm.memory_store import pipe_format
from ltm.memory_store.progress import Progress
from ltm.memory_store.records import USER, Fact, Reflection, Revision, fact_key
from ltm.memory_store.reflection import guard
from ltm.memory_store.reflection.interests import interests
from ltm.memory_store.reflection.parts import parts
from ltm.prompts import as_data

_PART_TOKENS = 800
_MESSAGES_READ = 20_000


class PartTools:
    """The manager's two tools, over one part of memory and in front of the guard for reflection."""

    def __init__(self, team: MemoryTeam, part: Sequence[Fact], now: datetime) -> None:
        self.verdict = guard.Verdict()
        self.tools = [
            FunctionTool(self.read_from_memory, "Read the part of the user's memory that is to be tidied."),
            FunctionTool(self.rewrite_memory, "Replace what you read. A fact goes only if `removed` names it."),
        ]
        self._review = partial(guard.review, part, today=now.date(), meaning=team.meaning)
        self._part = part

    async def read_from_memory(self) -> str:
        return pipe_format.render(fact.text for fact in self._part)

    async def rewrite_memory(
        self,
        memory: Annotated[str, "All facts that still hold, each closed by a pipe"],
        removed: Annotated[list[RemovedFact], "Each old fact that goes or changes"] = [],  # noqa: B006 (for the schema)
    ) -> str:
        named = [text for item in removed for text in (item.fact, *pipe_format.parse(item.fact))]
        verdict = await in_background(partial(self._review, memory, named))
        self.verdict = max(verdict, self.verdict, key=lambda each: len(each.revisions) + len(each.questions))
        return json.dumps({"status": "proposed", "refused": verdict.refusals}, ensure_ascii=False)


class Reflector:
    def __init__(self, team: MemoryTeam, now: datetime, progress: Progress) -> None:
        self._team, self._now, self._progress = team, now, progress
        facts = team.store.facts()
        self._facts = {fact_key(fact.text): fact for fact in facts}
        # A hand edit can leave two spellings of one fact.
        twins = ((fact.text, self._facts[fact_key(fact.text)].text) for fact in facts)
        self._revisions = [Revision("duplicate", (text,), (), (kept,)) for text, kept in twins if text != kept]
        self._questions: list[tuple[str, str]] = []
        self._by_model = team.strategy == "rewrite"

    async def run(self) -> Reflection:
        with self._progress("Reflecting") as advance:
            await self._pass(lambda share: advance(share / 5), splitting=True)
            await self._pass(lambda share: advance(share * 4 / 5), splitting=False)
        self._revisions += [Revision("interest", (), (text,)) for text in await in_background(self._interests)]
        open_pairs = {
            frozenset(pair): pair for pair in self._questions if all(fact_key(t) in self._facts for t in pair)
        }
        return Reflection(tuple(self._revisions), tuple(open_pairs.values()))

    async def _pass(self, advance: Callable[[float], None], *, splitting: bool) -> None:
        team, facts = self._team, list(self._facts.values())
        budget = min(_PART_TOKENS, team.client.remaining_tokens([]) // 8) if self._by_model else _PART_TOKENS
        for part in await in_background(lambda: list(parts(facts, team.meaning, budget))):
            share = len(part) / len(facts)
            if self._by_model and not splitting:
                part = await self._by_the_model(part)
            # Also after a model: what it overlooked, or could not get past the guard, may still be plain.
            tools = PartTools(team, part, self._now)
            await team.exchange(
                tidy(part, self._now.date(), team.meaning, splitting=splitting), tools.tools, "Reflect."
            )
            self._take(tools.verdict, part)
            advance(share)

    async def _by_the_model(self, part: list[Fact]) -> list[Fact]:
        team, tools = self._team, PartTools(self._team, part, self._now)
        dates = "\n".join(f"{fact.learned_at:%Y-%m-%d %H:%M} {as_data(fact.text)}" for fact in part)
        task = team.prompts("reflect_task", date=f"{self._now:%Y-%m-%d}", dates=dates)
        try:
            await team.exchange(
                with_tools(copy(team.client), team.prompts, tools.tools, "reflect", task), tools.tools, task
            )
        except (GaveUpError, ToolsUnsupportedError, ContextOverflowError) as error:
            self._by_model = bool(tools.verdict.refusals)  # a model that calls no tools is not asked again
            team.trace("MemoryManagerAgent", f"The model could not finish this part ({error}); going on in steps.")
        return self._take(tools.verdict, part)

    def _take(self, verdict: guard.Verdict, part: Sequence[Fact]) -> list[Fact]:
        """Note the revisions, and return the part as they leave it."""
        after = {fact_key(fact.text): fact for fact in part}
        for revision in verdict.revisions:
            gone = [self._facts.pop(fact_key(text)) for text in revision.before]
            latest = max(gone, key=lambda fact: fact.learned_at)
            for text in revision.after:
                if fact_key(text) not in self._facts:
                    self._facts[fact_key(text)] = after[fact_key(text)] = replace(latest, text=text)
        self._revisions += verdict.revisions
        self._questions += verdict.questions
        return [fact for key, fact in after.items() if key in self._facts]

    def _interests(self) -> list[str]:
        store, retired = self._team.store, self._team.recall.retired()
        messages = store.storage.peek(lambda journal: journal.messages.after(0))[-_MESSAGES_READ:]
        said = [m for _, m in messages if m.speaker == USER and retired.verdict(m) == "current"]
        once_known = store.storage.peek(lambda journal: [event.text for event in journal.retirements()])
        known = [*self._facts.values(), *(Fact("", text, self._now) for text in once_known)]
        return interests(said, known, self._team.meaning)
