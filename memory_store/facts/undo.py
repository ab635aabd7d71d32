"""Reverses a change."""

from ltm.memory_store.errors import ConflictError, NotFoundError
from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.records import Change, Fact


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
