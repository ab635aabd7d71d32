"""The manager's two tools for one turn. Every strategy reads and writes through them, and so through the guard."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, NamedTuple

from autogen_core.tools import FunctionTool
from pydantic import BaseModel, Field

from ltm.concurrency import in_background
from ltm.memory_store import limits
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.guard import Verdict
from ltm.memory_store.guard import turn as guard
from ltm.memory_store.guard.protected import is_protected
from ltm.memory_store.guard.quotes import is_in_own_words, keywords
from ltm.memory_store.language.budget import shortened
from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.language.words import shared
from ltm.memory_store.records import NEXT_MESSAGE, Fact, MessageKey, Outcome, Proposal, Turn, fact_key, notices
from ltm.memory_store.store import Store
from ltm.prompts import as_block

READ, REWRITE = "read_from_memory", "rewrite_memory"
Memories = Annotated[list[str], "Short, lasting facts, each in one sentence"]
Replaces = Annotated[list[str], "The exact text of each remembered fact that no longer holds"]
_EMPTY = "|"  # some servers reject a blank tool result
_SOURCE_TOKENS = 1_000
_BACKGROUND_FACTS = 5
_PLACEHOLDER = re.compile(r"\W*|\([^()]*\)|\[[^][]*\]|<[^<>]*>|(\.\.\.|…).*")  # such as "(same as before)"


class RemovedFact(BaseModel):
    fact: str = Field(description="The old fact, copied exactly")
    replaced_by: str = Field("", description="The new fact that takes its place, if any")
    quote: str = Field("", description="The words of the user's newest message that end it, copied exactly")


@dataclass(frozen=True)
class Read:
    facts: Sequence[str]

    def __str__(self) -> str:
        return pipe_format.render(self.facts) or _EMPTY


class Review(NamedTuple):
    verdicts: Mapping[int, Verdict]
    """By the position of the change."""
    notes: tuple[str, ...] = ()


Reviewer = Callable[[Sequence[Proposal], Sequence[str]], Awaitable[Review]]
"""Is given the changes, and old facts about the same people and things."""


class MemoryTools:
    def __init__(
        self, store: Store, turn: Turn, related: Callable[[], list[str]], review: Reviewer, prompt: str
    ) -> None:
        """`prompt` is the manager's."""
        self._prompt = prompt
        self._store, self._turn, self._related, self._review = store, turn, related, review
        self._read: list[str] | None = None
        self.tools = [
            FunctionTool(self.read_from_memory, "Read the related facts again. You have been given them already."),
            FunctionTool(self.rewrite_memory, "Add, replace and remove facts. A fact goes only if `removed` names it."),
        ]

    async def read_from_memory(self) -> Read:
        if self._read is None:
            self._read = await in_background(self._related)
        return Read(self._read)

    async def rewrite_memory(
        self,
        memory: Annotated[str, "The new facts, each closed by a pipe. Unchanged facts may be left out, and stay"],
        removed: Annotated[list[RemovedFact], "Each old fact that goes or changes"] = [],  # noqa: B006
        repeated: Annotated[list[str], "Old facts that the user only said again"] = [],  # noqa: B006
    ) -> Outcome:
        turn, read = self._turn, (await self.read_from_memory()).facts
        facts = await asyncio.to_thread(self._store.unexpired, turn.at.date())
        old = OldFacts([*read, *(fact.text for fact in facts)])
        # Code checks first, then the review judges meaning, and then some removals still need the user's yes.
        checked = await in_background(lambda: self._check(memory, removed, old, facts, read))
        changes = (*checked.passed, *checked.held)
        review = await self._review(changes, _facts_for_the_review(changes, turn, read)) if changes else Review({})
        judged = guard.after_review(changes, review.verdicts, turn)
        refused = (*checked.refused, *judged.refused)
        pinned = await asyncio.to_thread(self._pinned, facts) if any(each.before for each in judged.passed) else []
        safe = guard.hold_back(judged.passed, (*refused, *judged.held), turn, pinned)
        held = (*safe.held, *judged.held)
        held = await asyncio.to_thread(self._labelled, held) if turn.labels else held
        if not safe.passed and (refused or held):  # the outcome would quote what was erased meanwhile
            await asyncio.to_thread(self._store.conversations.require_not_erased, read)
        written = await asyncio.to_thread(self._write, safe.passed, read)
        outcome = written + Outcome(notes=(*map(guard.refusal, refused), *review.notes), held=held)
        known = [*written.known, *filter(None, map(old.find, repeated)), *(() if changes else said_again(read, turn))]
        touched = {*(change.before for change in changes), *(edit.after for edit in written.edits)}
        known = [text for text in dict.fromkeys(known) if text not in touched]
        if turn.labels and known:  # what was said again is labelled as what is new
            again = await asyncio.to_thread(self._relabel, known)
            return replace(outcome, known=()) + again
        return replace(outcome, known=tuple(known))

    def _check(
        self, memory: str, removed: Sequence[RemovedFact], old: "OldFacts", facts: Sequence[Fact], read: Sequence[str]
    ) -> guard.Triage:
        removals, unknown, proposed = {}, [], new_facts(memory)
        for item in removed:
            proposed += (following := new_facts(item.replaced_by))
            successor = following[0] if following else None
            if (fact := old.find(item.fact)) is None:
                unknown.append(Proposal(item.fact or "…", reason="No fact in memory reads so."))
            elif successor != fact:
                removals[fact] = guard.Removal(fact, item.quote, successor)
        successors = {fact_key(removal.replaced_by) for removal in removals.values() if removal.replaced_by}
        written = {fact_key(text): text for text in proposed if not old.find(text)}
        additions = [text for key, text in written.items() if key not in successors]
        checked = guard.check(additions, list(removals.values()), self._turn, read, self._prompt, self._was_removed)
        passed, held = self._allowed(checked.passed, facts), self._allowed(checked.held, facts)
        return guard.Triage(passed, held, (*unknown, *checked.refused))

    def _labelled(self, changes: Sequence[Proposal]) -> tuple[Proposal, ...]:
        """The caller's expiry is for what is new. It must not become a way for a model to remove what was there."""
        if (labels := self._turn.labels) is None:
            return tuple(changes)
        facts = self._store.unexpired(self._turn.at.date())
        last_days, pinned = {f.text: f.expires or date.max for f in facts}, {f.text for f in self._pinned(facts)}

        def labelled(change: Proposal) -> Proposal:
            old = change.before or change.after or ""
            is_guarded = not change.before or old in pinned or is_protected(old)
            is_sooner = (labels.expires or date.max) < last_days.get(old, date.min)
            return replace(change, labels=replace(labels, expires=None) if is_guarded and is_sooner else labels)

        return tuple(labelled(change) if change.after else change for change in changes)

    def _was_removed(self, text: str) -> bool:
        return fact_key(text) in map(fact_key, self._store.storage.peek(Journal.removed_facts))

    def _allowed(self, changes: Sequence[Proposal], facts: Sequence[Fact]) -> tuple[Proposal, ...]:
        """Where an old message and a newer fact disagree, it is the message that is outdated."""
        fact_filter, newer = self._turn.fact_filter, {fact.text for fact in facts if not self._turn.may_correct(fact)}
        if any(change.before in newer and not change.after for change in changes):
            return ()  # which addition was to take its place cannot be told
        current = (change for change in changes if change.before not in newer)
        return tuple(
            each
            for each in current
            if not fact_filter or fact_filter(each.before or "") or fact_filter(each.after or "")
        )

    def _pinned(self, facts: Sequence[Fact]) -> list[Fact]:
        pins = self._store.storage.peek(Journal.pins)
        return [fact for fact in facts if pins.get(fact.id)]

    def _relabel(self, texts: Sequence[str]) -> Outcome:
        present = {fact.text for fact in self._store.facts()}
        return self._write([Proposal(after=text) for text in texts if text in present], texts)

    def _write(self, changes: Sequence[Proposal], read: Sequence[str]) -> Outcome:
        said, sources = _source_messages(changes, self._turn)
        source = shortened(mask_secrets(said), _SOURCE_TOKENS)  # a secret that is to be kept is in its fact alone
        return self._store.apply(self._labelled(changes), "turn", source, self._turn.at, self._turn.by, read, sources)


class OldFacts:
    """Finds a fact by its text, also as a prompt showed it."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._by_key = {fact_key(form): text for text in texts for form in {as_block(text), text}}

    def find(self, reference: str) -> str | None:
        entries = pipe_format.parse(reference)
        return self._by_key.get(fact_key(reference)) or self._by_key.get(fact_key("|".join(entries)))


def new_facts(pipe_text: str) -> list[str]:
    plain = limits.storable(pipe_text)
    return [fact for fact in pipe_format.parse(plain) if not _PLACEHOLDER.fullmatch(fact)]


def said_again(facts: Iterable[str], turn: Turn) -> tuple[str, ...]:
    return tuple(fact for fact in facts if is_in_own_words(fact, turn))


def as_tool_result(outcome: Outcome) -> str:
    """An outcome, for a model."""
    changes = [{"before": edit.before, "after": edit.after} for edit in outcome.edits]
    status = "waiting for the user's yes" if outcome.held else outcome.status
    return json.dumps({"status": status, "changes": changes, "notes": notices(outcome)}, ensure_ascii=False)


def _facts_for_the_review(changes: Sequence[Proposal], turn: Turn, read: Sequence[str]) -> list[str]:
    going = {change.before for change in changes}
    found = (
        fact for change in changes if change.after for fact in guard.facts_on_same_subject(change.after, turn, read)
    )
    return [fact for fact in dict.fromkeys(found) if fact not in going][:_BACKGROUND_FACTS]


def _source_messages(changes: Sequence[Proposal], turn: Turn) -> tuple[str, Sequence[MessageKey]]:
    """Of messages that were read together, those that the changes came from."""
    changed = frozenset(keywords(" ".join(f"{change.before or ''} {change.after or ''}" for change in changes)))
    messages = turn.said.split(NEXT_MESSAGE)
    behind = [n for n, message in enumerate(messages) if shared(frozenset(keywords(message)), changed)]
    places = behind or range(len(messages))
    sources = [turn.sources[n] for n in places] if len(turn.sources) == len(messages) else turn.sources
    return "\n".join(messages[n] for n in places), sources
