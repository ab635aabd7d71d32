"""Questions about the past, and going back to it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from ltm.memory_store.draft import Draft
from ltm.memory_store.errors import ConflictError, NotFoundError
from ltm.memory_store.journal import Journal
from ltm.memory_store.records import Change, Fact, fact_key

_CANDIDATES_SHOWN = 5


def holder_of(phrase: str) -> Callable[[str], bool]:
    """A test for whether a text holds these whole words. Scripts without spaces have no word boundaries to respect."""
    pattern = re.compile(rf"(?<![^\W\u3040-\u9fff]){re.escape(fact_key(phrase))}(?![^\W\u3040-\u9fff])")
    return lambda text: pattern.search(fact_key(text)) is not None


def find(candidates: Sequence[tuple[str, str]], id_or_text: str) -> tuple[str, str]:
    """The one (id, text) that is named by its id, its text, or whole words that only it holds. Never a near match."""
    key = fact_key(id_or_text)
    for matches in (
        (found for found in candidates if id_or_text in found),
        (found for found in candidates if fact_key(found[1]) == key),
    ):
        if exact := next(matches, None):
            return exact
    holds = holder_of(id_or_text)
    first_holders = {text: fact_id for fact_id, text in reversed(candidates) if holds(text)}
    by_id = {fact_id: text for fact_id, text in reversed(candidates) if first_holders.get(text) == fact_id}
    if not by_id:
        raise NotFoundError(f'Fact not found: "{id_or_text}".')
    if len(by_id) > 1:
        shown = "".join(f"\n  {fact_id}  {text}" for fact_id, text in list(by_id.items())[:_CANDIDATES_SHOWN])
        raise NotFoundError(f'"{id_or_text}" is in {len(by_id)} facts. Name one by its id:{shown}')
    return by_id.popitem()


def find_ever(changes: Sequence[Change], facts: Sequence[Fact], id_or_text: str) -> tuple[str, str]:
    """As `find`, but also among forgotten and replaced texts. Present facts come first."""
    present = [(fact.id, fact.text) for fact in facts]
    past = [(edit.fact_id, edit.before) for change in reversed(changes) for edit in change.edits if edit.before]
    return find(present + past, id_or_text)


def story(journal: Journal, facts: Sequence[Fact], id_or_text: str) -> list[Change]:
    changes = journal.changes()
    fact_id, _ = find_ever(changes, facts, id_or_text)
    narrowed = (replace(c, edits=tuple(edit for edit in c.edits if edit.fact_id == fact_id)) for c in changes)
    return [change for change in narrowed if change.edits]


def facts_as_of(journal: Journal, present: Sequence[Fact], when: datetime) -> list[Fact]:
    in_time = {change.id for change in journal.changes() if change.at <= when}
    then = {entry.fact_id: entry.after for change_id, entry in journal.entries() if change_id in in_time}
    order = {fact.id: position for position, fact in enumerate(present)}
    return sorted(filter(None, then.values()), key=lambda fact: order.get(fact.id, len(order)))


def reverse(journal: Journal, draft: Draft, target: str | None) -> int | None:
    """Put into `draft` the reverse of the last change, a numbered one, or the last edit of one fact.

    Returns the number of the change if the whole of it is reversed.
    """
    changes = journal.changes()
    change, fact_id = _choose(changes, journal.imported_change_ids(), target)
    entries = [entry for _, entry in journal.entries(change.id) if fact_id in (None, entry.fact_id)]
    reworded = {edit.fact_id for edit in change.edits if edit.reason not in (None, "interest")}
    for entry in reversed(entries):
        if entry.fact_id in reworded and entry.before is None and entry.after and entry.after.replaces is None:
            continue  # what it was split from has been erased, so there is nothing to go back to
        now = draft.by_id(entry.fact_id)
        now_text = now.text if now else None
        if now_text == entry.before:
            continue
        if now_text != entry.edit.after:
            later = max(c.id for c in changes if any(edit.fact_id == entry.fact_id for edit in c.edits))
            raise ConflictError(
                f'Cannot undo change {change.id}: "{entry.edit.after or entry.before}" was changed again '
                f"by change {later}. Undo that one first."
            )
        twin = draft.by_text(entry.before) if entry.before else None
        if entry.before is None or (twin and twin is not now and twin.text == entry.before):
            if now:
                draft.remove(now)
            continue
        earlier = journal.fact_before(entry.fact_id, change.id)
        if earlier is None or earlier.text != entry.before:
            earlier = Fact(entry.fact_id, entry.before, change.at)
        draft.put(earlier, entry.position)
    if not draft.entries:
        raise NotFoundError(f"Change {change.id} is undone already.")
    return change.id if len(entries) == len(change.edits) else None


def _choose(changes: list[Change], imported: set[int], target: str | None) -> tuple[Change, str | None]:
    own = [change for change in reversed(changes) if change.id not in imported]
    if target is None:
        present = {edit.fact_id: edit.after for change in changes for edit in change.edits}
        texts = set(present.values())
        undone: set[int | None] = set()
        for change in own:
            if change.id in undone:
                continue
            undone.add(change.undoes)
            stands = any(present[e.fact_id] != e.before and (e.after or e.before not in texts) for e in change.edits)
            if stands and change.origin not in ("undo", "found"):
                return change, None
        raise NotFoundError("There is nothing to undo.")
    for change in own:
        if target.removeprefix("#") == str(change.id):
            return change, None
        if any(edit.fact_id == target for edit in change.edits):
            return change, target
    raise NotFoundError(
        f'"{target}" is neither the number of a change made here nor the id of a fact; see ltm history.'
    )


def importable(journal: Journal, past: Sequence[Change], kept_ids: set[str]) -> list[Change]:
    """The part of another memory's history that concerns facts taken in with their ids, or facts long gone."""
    last_text = {edit.fact_id: edit.after for change in past for edit in change.edits}
    long_gone = {fact_id for fact_id, text in last_text.items() if text is None and not journal.knows(fact_id)}
    ids = (kept_ids | long_gone) - {span.fact_id for span in journal.erased()}
    narrowed = (replace(c, edits=tuple(edit for edit in c.edits if edit.fact_id in ids)) for c in past)
    return [change for change in narrowed if change.edits]
