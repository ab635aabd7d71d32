"""Reverses a change."""

from collections.abc import Mapping

from ltm.memory_store.backends.base import Storage
from ltm.memory_store.errors import ConflictError, NotFoundError
from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.journal import Entry, Journal
from ltm.memory_store.facts.labels import have_same_labels, labels_of, with_labels
from ltm.memory_store.records import Change, Edit, Fact, Outcome


def undo(storage: Storage, journal: Journal, draft: Draft, target: str | None) -> Outcome:
    """Reverse the last change, a numbered one, or the last edit of one fact. An import goes with all it brought."""
    changes = journal.changes()
    change, fact_id = _choose(journal, draft, changes, target)
    parts = [] if fact_id else [each for each in changes if each.part_of == change.id]
    # One corrected fact among thousands is no reason to keep them all.
    changed_since: list[str] | None = [] if change.origin == "import" and not fact_id else None
    for each in reversed([change, *parts]):
        _reverse(journal, draft, changes, each, fact_id, changed_since)
    import_id, back = first_undone(change.id, {each.id: each.undoes for each in changes})
    moved = 0 if fact_id or not change.messages else journal.messages.count_of_import(import_id, undone=back)
    draft.messages = (moved if back else -moved) or None
    if not draft.is_a_change:
        raise NotFoundError(f"Change {change.id} is undone already.")
    is_whole = fact_id is None or (
        all(edit.fact_id == fact_id for edit in change.edits)
        and not change.messages
        and not any(each.part_of == change.id for each in changes)
    )
    storage.commit(journal, draft, "undo", change.id if is_whole else None)
    if moved:
        journal.messages.move_import(import_id, back=back)
    if part_ids := {part.id for part in parts}:  # so that they can be learned from again
        quotes = (quote for quote in journal.quotes() if quote.change_id in part_ids)
        journal.messages.mark_learned([key for quote in quotes for key in quote.sources or ()], learned=False)
    notes = (*(f'Left as it is, since it was changed later: "{text}"' for text in changed_since or ()),)
    return draft.outcome + Outcome(
        notes=notes + (f"Change #{change.id} is undone.",) * is_whole, messages=draft.messages or 0
    )


def redo(storage: Storage, journal: Journal, draft: Draft) -> Outcome:
    """Reverse the last undo that stands, unless something else was changed after it."""
    changes, undone = journal.changes(), set[int | None]()
    undoes = {change.id: change.undoes for change in changes}
    for change in (change for change in reversed(changes) if change.id not in undone):
        if change.origin != "undo":
            break
        if change.undoes is None or first_undone(change.id, undoes)[1]:
            return undo(storage, journal, draft, str(change.id))
        undone.add(change.undoes)
    raise NotFoundError("There is nothing to redo.")


def first_undone(number: int, undoes: Mapping[int, int | None]) -> tuple[int, bool]:
    """The change at the end of a chain of undos, and whether reversing this one brings that one back."""
    back = False
    while earlier := undoes.get(number):
        number, back = earlier, not back
    return number, back


def _reverse(
    journal: Journal,
    draft: Draft,
    changes: list[Change],
    change: Change,
    fact_id: str | None,
    changed_since: list[str] | None,
) -> None:
    """A fact that was changed again stops it, unless there is a list to put its text in."""

    def refuse(entry: Entry, now: Fact | None) -> None:
        if changed_since is not None:
            changed_since.extend([now.text] if now else [])
            return
        later = max(c.id for c in changes if any(edit.fact_id == entry.fact_id for edit in c.edits))
        raise ConflictError(
            f'Cannot undo change {change.id}: "{entry.edit.after or entry.before}" was changed again '
            f"by change {later}. Undo that one first."
        )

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
                if now and left and have_same_labels(now, left):
                    draft.relabel(with_labels(now, labels_of(earlier)))
                else:
                    refuse(entry, now)
            continue
        now_text = now.text if now else None
        if now_text == entry.before:
            continue
        if now_text != entry.edit.after:
            refuse(entry, now)
            continue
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


def _choose(journal: Journal, draft: Draft, changes: list[Change], target: str | None) -> tuple[Change, str | None]:
    imported = journal.imported_change_ids()
    own = [change for change in reversed(changes) if change.id not in imported]
    if target is None:
        present = {edit.fact_id: edit.after for change in changes for edit in change.edits}
        texts = set(present.values())

        def stands(edit: Edit, change: Change) -> bool:
            if edit.keeps_text:
                now, earlier = draft.by_id(edit.fact_id), journal.fact_before(edit.fact_id, change.id)
                return bool(now and earlier and not have_same_labels(now, earlier))
            return present[edit.fact_id] != edit.before and bool(edit.after or edit.before not in texts)

        undone: set[int | None] = set()
        for change in own:
            # Also if its undo is recorded: a crash may have come before the messages were moved.
            if change.origin == "import" and change.messages and journal.messages.count_of_import(change.id):
                return change, None
            if change.id in undone:
                continue
            undone.add(change.undoes)
            if change.origin not in ("undo", "found") and any(stands(edit, change) for edit in change.edits):
                return next((head for head in own if head.id == change.part_of), change), None
        raise NotFoundError("There is nothing to undo.")
    for change in own:
        if target.removeprefix("#") == str(change.id):
            return change, None
        if any(edit.fact_id == target for edit in change.edits):
            return change, target
    raise NotFoundError(
        f'"{target}" is neither the number of a change made here nor the id of a fact; see ltm history.'
    )
