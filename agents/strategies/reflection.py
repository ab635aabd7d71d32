"""The manager reads, reflects and reorganises, a part at a time. Nothing is written: the result is a plan."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial, reduce
from typing import Annotated, Literal

from autogen_core.tools import FunctionTool
from pydantic import BaseModel, Field

from ltm.agents.dependencies import Dependencies
from ltm.agents.proxy import FunctionCallingUserProxy
from ltm.agents.strategies import reflection_steps
from ltm.agents.strategies.model import GaveUpError, ManagerModel
from ltm.agents.strategies.review import numbered, review
from ltm.agents.strategies.rewrite import FACTS_SHOWN, ask_to_rewrite
from ltm.agents.tools import READ, REWRITE, OldFacts, Read, Review, new_facts
from ltm.concurrency import in_background
from ltm.memory_store.errors import ToolsUnsupportedError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.facts.labels import inheriting
from ltm.memory_store.guard import UNCONFIRMED, Verdict
from ltm.memory_store.guard import reflection as guard
from ltm.memory_store.records import USER, Fact, Progress, Reflection, Revision, fact_key
from ltm.memory_store.reflection.batches import batches
from ltm.memory_store.reflection.interests import interests
from ltm.memory_store.reflection.revisions import would_lose_labels
from ltm.prompts import as_data

_PART_TOKENS = 800
_FACTS_FOR_STEPS = 30
_MESSAGES_READ = 20_000


class RetiredFact(BaseModel):
    fact: str = Field(description="The old fact, copied exactly")
    reason: Literal["duplicate", "outdated", "split", "past plan", ""] = ""
    replaced_by: str = Field("", description="The new or old facts that carry it on or outdate it")


class PartTools:
    """The manager's two tools, over one part of memory and in front of the guard for reflection."""

    def __init__(
        self, part: Sequence[Fact], now: datetime, review: Callable[[Sequence[Revision]], Awaitable[Review]]
    ) -> None:
        self._part, self._now, self._review = part, now, review
        self.tools = [
            FunctionTool(self.read_from_memory, "Read this part again. You have been given it already."),
            FunctionTool(self.rewrite_memory, "Merge, split and remove facts. One goes only if `removed` names it."),
        ]

    async def read_from_memory(self) -> Read:
        return Read([fact.text for fact in self._part])

    async def rewrite_memory(
        self,
        memory: Annotated[str, "The new facts, each closed by a pipe. Unchanged facts may be left out, and stay"],
        removed: Annotated[list[RetiredFact], "Each old fact that goes or changes"] = [],  # noqa: B006
    ) -> Reflection:
        checked = await in_background(partial(self._check, memory, removed))
        reviewed = await self._review(checked.revisions) if checked.revisions else Review({})
        passed, notes = [], [*checked.notes, *reviewed.notes]
        for position, revision in enumerate(checked.revisions):
            verdict = reviewed.verdicts.get(position, Verdict(False))
            if verdict.supported:
                passed.append(revision)
            else:
                notes.append(
                    guard.refusal(revision, f"The review found: {verdict.why}" if verdict.why else UNCONFIRMED)
                )
        return replace(guard.with_questions(passed, self._part), notes=tuple(notes))

    def _check(self, memory: str, removed: Sequence[RetiredFact]) -> Reflection:
        facts = {fact.text: fact for fact in self._part}
        old, going = OldFacts(facts), {}
        for item in removed:
            if text := old.find(item.fact):
                successors = [old.find(each) or each for each in new_facts(item.replaced_by)]
                going[text] = guard.FactRemoval(facts[text], successors, item.reason or None)
        written = (*new_facts(memory), *(text for each in going.values() for text in each.successors))
        new = [text for text in dict.fromkeys(written) if not old.find(text)]
        return guard.check(self._part, new[: 10 * len(facts)], list(going.values()), self._now.date())


class Reflector:
    def __init__(self, deps: Dependencies, now: datetime, progress: Progress) -> None:
        self._deps, self._now, self._progress = deps, now, progress
        self._model = ManagerModel(deps)
        facts = deps.store.unexpired(now.date())
        self._facts = {fact_key(fact.text): fact for fact in facts}
        # A hand edit can leave two spellings of one fact.
        twins = ((fact, self._facts[fact_key(fact.text)]) for fact in facts)
        self._revisions = [
            Revision("duplicate", (fact.text,), (), (kept.text,))
            for fact, kept in twins
            if fact is not kept and not would_lose_labels("duplicate", [fact], [kept])
        ]
        self._questions: list[tuple[str, str]] = []
        self._notes: list[str] = []

    async def run(self) -> Reflection:
        with self._progress("Reflecting") as advance:
            if self._deps.strategy == "steps" or not await self._by_the_model(advance):
                await self._by_steps(advance)
        self._revisions += [Revision("interest", (), (text,)) for text in await in_background(self._interests)]
        open_pairs = {
            frozenset(pair): pair for pair in self._questions if all(fact_key(t) in self._facts for t in pair)
        }
        notes, space = tuple(dict.fromkeys(self._notes)), self._deps.store.storage.owner.space
        return Reflection(tuple(self._revisions), tuple(open_pairs.values()), notes, self._model.usage, space)

    async def _by_the_model(self, advance: Callable[[float], None]) -> bool:
        """False if it calls no tools."""
        count = len(self._facts)
        for number, part in enumerate(await self._parts(FACTS_SHOWN, self._model.context_tokens // 8)):
            proxy = self._proxy(part, as_text=False)
            try:
                read, task = await proxy.call(READ), partial(self._task, part)
                self._add_to_plan(await ask_to_rewrite(self._model, proxy, "reflect", read, task) or Reflection())
            except (GaveUpError, ToolsUnsupportedError) as error:
                if isinstance(error, ToolsUnsupportedError) and number == 0:
                    self._notes.append(f"Memory was tidied in steps, which are less exact. {error}")
                    return False
                self._notes.append(f"A part of memory was left as it is, since the model failed on it: {error}")
            advance(len(part) / count)
        return True

    async def _by_steps(self, advance: Callable[[float], None]) -> None:
        """Splitting comes in a pass of its own, so that the next one can compare single claims."""
        passes = (
            partial(reflection_steps.one_by_one, self._model, self._now.date(), self._facts),
            partial(reflection_steps.in_pairs, self._model, self._deps.encoder),
        )
        for find in passes:
            count = len(self._facts)
            for part in await self._parts(_FACTS_FOR_STEPS, _PART_TOKENS):
                removed = [
                    {"fact": fact.text, "reason": reason, "replaced_by": pipe_format.render(successors)}
                    for fact, successors, reason in await find(part)
                ]
                if removed:
                    self._add_to_plan(await self._proxy(part, as_text=True).call(REWRITE, memory="", removed=removed))
                advance(len(part) / count / len(passes))

    def _proxy(self, part: Sequence[Fact], *, as_text: bool) -> FunctionCallingUserProxy:
        tools = PartTools(part, self._now, partial(self._review, as_text=as_text))
        return FunctionCallingUserProxy(tools.tools, self._deps.trace)

    async def _parts(self, size: int, tokens: int) -> list[list[Fact]]:
        facts = list(self._facts.values())
        return await in_background(lambda: list(batches(facts, self._deps.encoder, size, min(tokens, _PART_TOKENS))))

    def _task(self, part: Sequence[Fact]) -> str:
        dates = "\n".join(f"{fact.learned_at:%Y-%m-%d %H:%M} {as_data(fact.text)}" for fact in part)
        return self._deps.prompts("reflect_task", date=f"{self._now:%Y-%m-%d}", dates=dates)

    async def _review(self, revisions: Sequence[Revision], *, as_text: bool) -> Review:
        if as_text and self._model.is_trained:  # it was asked about each change by itself
            return Review(dict.fromkeys(range(len(revisions)), Verdict(True)))
        changes = numbered(list(map(_described, revisions)))
        task = self._deps.prompts("reflect_review_task", date=f"{self._now:%Y-%m-%d}", changes=changes)
        return await review(self._model, "reflect_review", task, len(revisions), as_text=as_text)

    def _add_to_plan(self, plan: Reflection) -> None:
        """Note the revisions, and go on with memory as they leave it."""
        for revision in plan.revisions:
            going, staying = (
                [self._facts[key] for key in map(fact_key, texts) if key in self._facts]
                for texts in (revision.before, revision.because_of)
            )
            if would_lose_labels(revision.reason, going, staying):
                self._notes.append(guard.refusal(revision, "Their expiry or their metadata differs."))
                continue
            for fact in going:
                del self._facts[fact_key(fact.text)]
            latest = reduce(inheriting, going, max(going, key=lambda fact: fact.learned_at))
            for text in revision.after:
                self._facts.setdefault(fact_key(text), replace(latest, text=text))
            self._revisions.append(revision)
        self._questions += plan.questions
        self._notes += plan.notes

    def _interests(self) -> list[str]:
        store, stale = self._deps.store, self._deps.recall.stale()
        messages = store.storage.peek(lambda journal: journal.messages.after(0))[-_MESSAGES_READ:]
        said = [m for _, m in messages if m.speaker == USER and stale.status(m) == "current"]
        once_known = store.storage.peek(lambda journal: [event.text for event in journal.past_texts()])
        known = [*self._facts.values(), *(Fact("", text, self._now) for text in once_known)]
        return interests(said, known, self._deps.encoder)


def _described(revision: Revision) -> str:
    before, after, kept = (
        ", ".join(f'"{text}"' for text in texts) for texts in (revision.before, revision.after, revision.because_of)
    )
    change = f"REPLACE {before} WITH {after}" if after else f"REMOVE {before}"
    return f"{revision.reason}: {change}{f', KEEPING {kept}' if kept else ''}"
