"""Finds a fact by its id or its words, now or in the past."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from ltm.memory_store.errors import NotFoundError
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.records import Change, Fact, fact_key

_CANDIDATES_SHOWN = 5


def phrase_matcher(phrase: str) -> Callable[[str], bool]:
    """A test for whether a text holds these whole words. Scripts without spaces have no word boundaries to respect."""
    pattern = re.compile(rf"(?<![^\W\u3040-\u9fff]){re.escape(fact_key(phrase))}(?![^\W\u3040-\u9fff])")
    return lambda text: pattern.search(fact_key(text)) is not None


def _find(candidates: Sequence[tuple[str, str]], id_or_text: str) -> tuple[str, str]:
    """The one (id, text) that is named by its id, its text, or whole words that only it holds. Never a near match."""
    key = fact_key(id_or_text)
    for matches in (
        (found for found in candidates if id_or_text in found),
        (found for found in candidates if fact_key(found[1]) == key),
    ):
        if exact := next(matches, None):
            return exact
    holds = phrase_matcher(id_or_text)
    first_holders = {text: fact_id for fact_id, text in reversed(candidates) if holds(text)}
    by_id = {fact_id: text for fact_id, text in reversed(candidates) if first_holders.get(text) == fact_id}
    if not by_id:
        raise NotFoundError(f'Fact not found: "{id_or_text}".')
    if len(by_id) > 1:
        shown = "".join(f"\n  {fact_id}  {text}" for fact_id, text in list(by_id.items())[:_CANDIDATES_SHOWN])
        raise NotFoundError(f'"{id_or_text}" is in {len(by_id)} facts. Name one by its id:{shown}')
    return by_id.popitem()


def find_fact(facts: Sequence[Fact], id_or_text: str) -> Fact:
    fact_id, _ = _find([(fact.id, fact.text) for fact in facts], id_or_text)
    return next(fact for fact in facts if fact.id == fact_id)


def find_ever(changes: Sequence[Change], facts: Sequence[Fact], id_or_text: str) -> tuple[str, str]:
    """The id and the text, also among forgotten and replaced texts. Present facts come first."""
    present = [(fact.id, fact.text) for fact in facts]
    past = [(edit.fact_id, edit.before) for change in reversed(changes) for edit in change.edits if edit.before]
    return _find(present + past, id_or_text)


def changes_of(journal: Journal, facts: Sequence[Fact], id_or_text: str) -> list[Change]:
    changes = journal.changes()
    fact_id, _ = find_ever(changes, facts, id_or_text)
    narrowed = (replace(c, edits=tuple(edit for edit in c.edits if edit.fact_id == fact_id)) for c in changes)
    return [change for change in narrowed if change.edits]


def facts_as_of(journal: Journal, present: Sequence[Fact], when: datetime) -> list[Fact]:
    in_time = {change.id for change in journal.changes() if change.at <= when}
    then = {entry.fact_id: entry.after for change_id, entry in journal.entries() if change_id in in_time}
    order = {fact.id: position for position, fact in enumerate(present)}
    return sorted(filter(None, then.values()), key=lambda fact: order.get(fact.id, len(order)))
