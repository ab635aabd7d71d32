"""Adds imported facts to a memory, without those that it has since forgotten, corrected or erased."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.facts.labels import has_labels, have_same_labels, labels_of, with_labels
from ltm.memory_store.facts.undo import first_undone
from ltm.memory_store.records import Change, Fact, Outcome, fact_key
from ltm.memory_store.store import Store
from ltm.memory_store.transfer.items import Past

_MAY_BE_BACK = "You erased a fact that an earlier import of this had. It cannot be told from new ones, so check them."


class Merged(NamedTuple):
    outcome: Outcome
    skipped: Counter[str]
    change_id: int | None


def merge_facts(
    store: Store, incoming: Sequence[Fact], past: Past, saved_at: datetime, *, dry_run: bool, is_a_change: bool
) -> Merged:
    """Add facts from elsewhere with their ids, dates, past and pins. An empty or taken id is replaced.

    With `is_a_change`, history gets one even if no fact is new, for the messages that are to follow.
    """

    def action(journal: Journal, facts: list[Fact]) -> Merged:
        draft = store.draft(journal)
        erased_count = _erased_since_imported(journal, incoming, saved_at)
        kept_ids, differing, skipped = set(), 0, _superseded(journal, facts, incoming, saved_at, erased_count)
        for fact in (fact for fact in incoming if fact not in skipped):
            if twin := draft.by_text(fact.text):
                # Labels that were taken off this very fact stay off.
                is_bare = twin.id != fact.id and not has_labels(twin)
                if not (is_bare and draft.relabel(with_labels(twin, labels_of(fact)))):
                    draft.known.append(twin.text)
                    differing += has_labels(fact) and not have_same_labels(fact, twin)
            elif fact.id and not draft.by_id(fact.id) and not journal.knows(fact.id):
                draft.put(fact)
                kept_ids.add(fact.id)
            else:
                draft.put(replace(fact, id=draft.new_id()))
        may_be_back = len(draft.entries) > len(kept_ids) and erased_count > 0
        draft.messages, change_id = 0 if is_a_change else None, None
        if not dry_run:
            store.storage.commit(journal, draft, "import", past=_importable(journal, past.history, kept_ids))
            change_id = journal.last_change_id() if draft.is_a_change else None
            if kept_pins := {fact_id: pinned for fact_id, pinned in past.pins.items() if fact_id in kept_ids}:
                journal.set_pins(kept_pins)
        other = f"Facts left with the tags, metadata and expiry that they have here: {differing:,}. update sets those."
        reasons = {"facts already known": len(draft.known), "facts forgotten, corrected or erased since": len(skipped)}
        notes = (other,) * bool(differing) + (_MAY_BE_BACK,) * may_be_back
        return Merged(draft.outcome + Outcome(notes=notes), Counter(reasons), change_id)

    return store.storage.read(action) if dry_run else store.storage.write(action)


def _superseded(
    journal: Journal, present: Sequence[Fact], incoming: Sequence[Fact], saved_at: datetime, erased_count: int
) -> set[Fact]:
    """`saved_at` is when the file was written. Nothing of an erased fact's text is kept, so ids and dates must do."""
    here = {fact_key(fact.text) for fact in present}
    absent = [fact for fact in incoming if fact_key(fact.text) not in here]
    if not absent:
        return set()
    changes, erased = {change.id: change for change in journal.changes()}, journal.erased()
    undoes = {change.id: change.undoes for change in changes.values()}
    ended: dict[str, datetime | None] = {}
    for change in changes.values():
        undone = changes.get(first_undone(change.id, undoes)[0]) if change.undoes else None
        # Undoing an import, or losing the file, says nothing against its facts.
        is_meant = not (undone and undone.origin == "import") and bool(present or change.origin != "hand edit")
        for edit in (edit for edit in change.edits if edit.before):
            ended[fact_key(edit.before or "")] = change.at if is_meant else None

    def is_ended(fact: Fact) -> bool:
        """Another memory may have learned it anew since, under an id of its own."""
        at = ended.get(fact_key(fact.text))
        return at is not None and not (fact.id and fact.learned_at > at and not journal.knows(fact.id))

    erased_ids = {span.fact_id for span in erased}
    found = {fact for fact in absent if is_ended(fact) or (fact.id in erased_ids and fact_key(fact.text) not in ended)}
    if erased and not any(fact.id for fact in incoming):
        unknown = {fact for fact in absent if fact_key(fact.text) not in ended}
        known = {fact_key(fact.text) for fact in incoming if fact not in unknown}
        is_older = any(saved_at <= span.at for span in erased)
        was_held = (known or is_older) and _once_held(journal, known, len(unknown))
        found |= unknown if was_held or len(unknown) == erased_count else set()
    return found


def _erased_since_imported(journal: Journal, incoming: Sequence[Fact], saved_at: datetime) -> int:
    """How many facts were erased from earlier imports whose other facts are all in this file."""
    if not (erased := journal.erased()):
        return 0
    keys, changes = {fact_key(fact.text) for fact in incoming}, {change.id: change for change in journal.changes()}
    ids = set()
    for span in erased:
        if (change := changes.get(span.first_change)) and change.origin == "import":
            others = {fact_key(edit.after) for edit in change.edits if edit.after}
            ids |= {span.fact_id} if others <= keys and (others or saved_at <= span.at) else set()
    return len(ids)


def _once_held(journal: Journal, known: Collection[str], erased_count: int) -> bool:
    """For a file without ids: whether memory was ever exactly these facts and that many erased ones."""
    erased_delta: Counter[int] = Counter()
    for span in journal.erased():
        erased_delta[span.first_change] += 1
        erased_delta[span.last_change] -= 1
    edits: dict[int, list[tuple[str, str | None]]] = {change_id: [] for change_id in erased_delta}
    for change_id, entry in journal.entries():
        edits.setdefault(change_id, []).append((entry.fact_id, fact_key(entry.after.text) if entry.after else None))
    state: dict[str, bool] = {}
    counts, erased_then = Counter[bool](), 0
    for change_id in sorted(edits):
        erased_then += erased_delta[change_id]
        for fact_id, key in edits[change_id]:
            if fact_id in state:
                counts[state.pop(fact_id)] -= 1
            if key:
                state[fact_id] = key in known
                counts[key in known] += 1
        if (counts[True], counts[False], erased_then) == (len(known), 0, erased_count):
            return True
    return False


def _importable(journal: Journal, past: Sequence[Change], kept_ids: set[str]) -> list[Change]:
    """The part of another memory's history that concerns facts taken in with their ids, or facts long gone."""
    last_text = {edit.fact_id: edit.after for change in past for edit in change.edits}
    long_gone = {fact_id for fact_id, text in last_text.items() if text is None and not journal.knows(fact_id)}
    ids = (kept_ids | long_gone) - {span.fact_id for span in journal.erased()}
    narrowed = (replace(c, edits=tuple(edit for edit in c.edits if edit.fact_id in ids)) for c in past)
    return [change for change in narrowed if change.edits]
