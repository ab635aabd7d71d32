"""Reverses a change."""

from collections.abc import Callable
from typing import NoReturn

from ltm.memory_store.errors import ConflictError, NotFoundError
from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.journal import Entry, Journal
from ltm.memory_store.facts.labels import have_same_labels, labels_of, with_labels
from ltm.memory_store.records import Change, Edit, Fact


def reverse(journal: Journal, draft: Draft, target: str | None) -> int | None:
    """Put into `draft` the reverse of the last change, a numbered one, or the last edit of one fact.

    Returns the number of the change if the whole of it is reversed.
    """

    def has_other_labels(fact_id: str, than_before: int) -> bool:
        now, earlier = draft.by_id(fact_id), journal.fact_before(fact_id, than_before)
        return bool(now and earlier and not have_same_labels(now, earlier))

    def refuse(entry: Entry) -> NoReturn:
        later = max(c.id for c in changes if any(edit.fact_id == entry.fact_id for edit in c.edits))
        raise ConflictError(
            f'Cannot undo change {change.id}: "{entry.edit.after or entry.before}" was changed again '
            f"by change {later}. Undo that one first."
        )

    changes = journal.changes()
    change, fact_id = _choose(changes, journal.imported_change_ids(), target, has_other_labels)
    entries = [entry for _, entry in journal.entries(change.id) if fact_id in (None, entry.fact_id)]
    reworded = {edit.fact_id for edit in change.edits if edit.reason not in (None, "interest")}
    relabelled = {entry.fact_id: entry.after for entry in entries if entry.edit.keeps_text}
    for entry in reversed(entries):
        if entry.fact_id in reworded and entry.before is None and entry.after and entry.after.replaces is None:
            continue  # what it was split from has been erased, so there is nothing to go back to
        now = draft.by_id(entry.fact_id)
        earlier = journal.fact_before(entry.fact_id, change.id) if entry.before else None
        if entry.edit.keeps_text:
            left = relabelled[entry.fact_id]
            if earlier and not (now and have_same_labels(now, earlier)):
                if not (now and left and have_same_labels(now, left)):
                    refuse(entry)
                draft.relabel(with_labels(now, labels_of(earlier)))
            continue
        now_text = now.text if now else None
        if now_text == entry.before:
            continue
        if now_text != entry.edit.after:
            refuse(entry)
        twin = draft.by_text(entry.before) if entry.before else None
        if entry.before is None or (twin and twin is not now and twin.text == entry.before):
            if now:
                draft.remove(now)
            continue
        if earlier is None or earlier.text != entry.before:
            earlier = with_labels(Fact(entry.fact_id, entry.before, change.at), labels_of(now or earlier))
        if now and entry.after and not have_same_labels(now, entry.after):  # those of a later change stay
            earlier = with_labels(earlier, labels_of(now))
        draft.put(earlier, entry.position)
    if not draft.entries:
        raise NotFoundError(f"Change {change.id} is undone already.")
    return change.id if len(entries) == len(change.edits) else None


def _choose(
    changes: list[Change], imported: set[int], target: str | None, has_other_labels: Callable[[str, int], bool]
) -> tuple[Change, str | None]:
    own = [change for change in reversed(changes) if change.id not in imported]
    if target is None:
        present = {edit.fact_id: edit.after for change in changes for edit in change.edits}
        texts = set(present.values())

        def stands(edit: Edit, change: Change) -> bool:
            if edit.keeps_text:
                return has_other_labels(edit.fact_id, change.id)
            return present[edit.fact_id] != edit.before and bool(edit.after or edit.before not in texts)

        undone: set[int | None] = set()
        for change in own:
            if change.id in undone:
                continue
            undone.add(change.undoes)
            if change.origin not in ("undo", "found") and any(stands(edit, change) for edit in change.edits):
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
