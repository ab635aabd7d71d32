"""Runs the steps for one turn, and issues the same tool calls that a capable model would."""

import json
from collections.abc import Callable
from functools import partial

from autogen_core import FunctionCall
from autogen_core.models import ChatCompletionClient

from ltm.agents.model_use import in_background
from ltm.agents.proxy import Calls
from ltm.agents.steps import checks, forgetting, swap_check
from ltm.agents.steps.amend import point_out
from ltm.agents.steps.notes import PASSAGE_CHARS, confirmed_translation, notes_from, passages
from ltm.agents.steps.partings import ended_by
from ltm.agents.steps.plan import Plan
from ltm.agents.steps.renaming import renamed, with_capitals
from ltm.agents.steps.restate import restate
from ltm.agents.steps.sorting import Sentence, sort
from ltm.agents.steps.swap_wording import certainty_needed
from ltm.agents.strategies import Strategy
from ltm.agents.tools import READ, REWRITE
from ltm.memory_store import pipe_format
from ltm.memory_store.guard.quotes import was_said
from ltm.memory_store.language.voice import is_personal
from ltm.memory_store.language.words import content, is_english, topics
from ltm.memory_store.meaning import Meaning, similarities
from ltm.memory_store.records import Outcome, Proposal
from ltm.memory_store.turn import Turn
from ltm.prompts import Prompts

_OLD_FACTS_TRANSLATED = 2
_WORTH_TRANSLATING = 0.3
_SURELY_A_REQUEST = 0.5
_PASSAGES_COMPARED = 2
_WORTH_TELLING = 0.65


class Steps:
    def __init__(
        self, client: ChatCompletionClient, prompts: Prompts, meaning: Meaning, turn: Turn, trace: Callable[[str], None]
    ) -> None:
        self._remarks: list[str] = []
        """What the user should hear that the store cannot tell them."""
        self._client, self._prompts, self._meaning, self._turn, self._trace = client, prompts, meaning, turn, trace

    async def run(self) -> Strategy[Outcome]:
        found = await in_background(partial(sort, self._turn, self._meaning, self._trace))
        if found.skipped:
            self._remarks.append(f"{found.skipped} sentences in the middle of that message were not read for facts.")
        if not (found.news or found.requests or found.statements):
            yield Outcome(notes=tuple(self._remarks))
            return
        results = yield Calls(calls=[FunctionCall("read", "{}", READ)])
        plan = Plan(results[0].value.facts, self._meaning, self._trace)
        await self._translate_old_facts(plan, " ".join(sentence.text for sentence in found.news + found.requests))
        for request in found.requests:
            await in_background(partial(self._forget, plan, request))
        news = [sentence._replace(text=with_capitals(sentence.text, plan.read)) for sentence in found.news]
        for passage in passages([sentence for sentence in news if not _rename(plan, sentence) and sentence.certainty]):
            notes = await notes_from(passage, self._turn, self._restate, self._meaning)
            for note in notes:
                await in_background(partial(plan.fit_in, note))
        for sentence in found.statements:
            plan.drop(ended_by(sentence.text, plan.claims()), quote=sentence.text)
        for passage in passages(found.statements)[:_PASSAGES_COMPARED]:
            await self._swap_a_detail(plan, " ".join(sentence.text for sentence in passage))
        outcome = Outcome()
        if plan.changes_memory:
            check = partial(checks.check, plan.read, plan.written(), plan.quotes, self._turn, self._meaning)
            changes, refusals = await in_background(check)
            self._remarks += refusals
            if changes:
                outcome = (yield Calls(calls=[self._rewrite(changes, plan.quotes)]))[0].value
        yield outcome + Outcome(known=tuple(plan.known), notes=tuple(self._remarks))

    def _rewrite(self, changes: list[Proposal], quotes: dict[str, str]) -> FunctionCall:
        said = self._turn.said
        removed = [
            # "Forget that" is all that this turn has to quote.
            {"fact": old, "quote": quotes[old] if was_said(quotes[old], said) else said, "replaced_by": _piped(new)}
            for old, new in ((change.before, change.after) for change in changes)
            if old
        ]
        memory = "".join(_piped(change.after) for change in changes)
        return FunctionCall("rewrite", json.dumps({"memory": memory, "removed": removed}, ensure_ascii=False), REWRITE)

    async def _restate(self, said: str, earlier: str = "") -> list[str]:
        notes = await restate(self._client, self._prompts, said, earlier)
        self._trace(f"{said[:100]!r} restated: {notes}")
        return notes

    async def _swap_a_detail(self, plan: Plan, said: str) -> None:
        """For a change that the notes have missed, as they do when a message leans on what memory already holds."""
        if len(said) > PASSAGE_CHARS or plan.has_dropped_for(said):
            return
        fact = await in_background(partial(swap_check.likeliest_changed, plan.untouched(), said, self._meaning))
        swap = fact and await point_out(self._client, self._prompts, fact, said)
        if not swap:
            return
        odds = await in_background(partial(swap_check.odds_of, swap, self._meaning))
        self._trace(f"{swap.old!r} is now {swap.new!r} in {fact!r}: {odds:.2f}")
        if odds >= certainty_needed(swap):
            plan.swap(swap)
        elif odds >= _WORTH_TELLING:
            self._remarks.append(f'Kept, though it may be out of date: "{fact}"')

    def _forget(self, plan: Plan, request: Sentence) -> None:
        is_sure = request.certainty >= _SURELY_A_REQUEST
        target = forgetting.target_of(request.text, request.before if is_sure else "")
        meant = forgetting.claims_meant(
            target, is_personal(request.text), plan.claims(), self._meaning, by_words_only=not is_sure
        )
        plan.drop(meant, quote=request.text)
        plan.add(filter(None, (forgetting.what_stays(claim, target) for claim in meant)))
        if is_sure and not meant:
            self._remarks.append("Nothing was forgotten, as no one fact plainly matches. Name it with forget or erase.")

    async def _translate_old_facts(self, plan: Plan, said: str) -> None:
        """The judge reads only English."""
        foreign = [fact for fact in plan.read if not is_english(fact) and len(fact) <= PASSAGE_CHARS]
        closeness = await in_background(partial(similarities, self._meaning, said, foreign)) if foreign else None
        for close, fact in sorted(zip(closeness or [], foreign, strict=False), reverse=True)[:_OLD_FACTS_TRANSLATED]:
            if close >= _WORTH_TRANSLATING:
                plan.read_as(fact, confirmed_translation(fact, await self._restate(fact), self._meaning))


def _piped(fact: str | None) -> str:
    return pipe_format.render(filter(None, [fact]))


def _rename(plan: Plan, sentence: Sentence) -> bool:
    """Put a corrected name into old facts. Returns whether that was all that the sentence had to say."""
    swaps = renamed(sentence.text, plan.untouched())
    for swap in swaps:
        plan.swap(swap)
    return bool(swaps) and len(topics(sentence.text) - content(" ".join(f"{s.fact} {s.new}" for s in swaps))) < 3
