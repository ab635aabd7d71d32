"""Adds imported facts to a memory, without those that it has since forgotten, corrected or erased."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.facts.labels import has_labels, have_same_labels, labels_of, with_labels
from ltm.memory_store.facts.undo import first_undone
from ltm.memory_store.language.off_the_record import is_off_the_record
from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.records import Change, Fact, Outcome, Proposal, fact_key
from ltm.memory_store.store import Store
from ltm.memory_store.transfer.items import Past

_MAY_BE_ERASED = "You erased a fact, and ltm cannot tell it from a new one. If it is here, take it out of the file."
_SECRET = "This seems to hold a secret. It would be stored as plain text, and shown to the model."
_OFF_THE_RECORD = "This seems to be off the record."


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
    # Before the lock is taken, since a model reads each.
    private = {text: _why_private(text) for text in {fact.text for fact in incoming} - past.own_texts}

    def action(journal: Journal, facts: list[Fact]) -> Merged:
        draft = store.draft(journal)
        skipped, unsure = _superseded(journal, facts, incoming, saved_at)
        held: dict[str, Proposal] = {}
        kept_ids, differing = set(), 0
        for fact in (fact for fact in incoming if fact not in skipped):
            if twin := draft.by_text(fact.text):
                # Labels that were taken off this very fact stay off.
                is_bare = twin.id != fact.id and not has_labels(twin)
                if not (is_bare and draft.relabel(with_labels(twin, labels_of(fact)))):
                    draft.known.append(twin.text)
                    differing += has_labels(fact) and not have_same_labels(fact, twin)
            elif reason := " ".join(filter(None, [private.get(fact.text), _MAY_BE_ERASED * (fact in unsure)])):
                labels = labels_of(fact) if has_labels(fact) else None
                held.setdefault(fact_key(fact.text), Proposal(after=fact.text, reason=reason, labels=labels))
            elif fact.id and not draft.by_id(fact.id) and not journal.knows(fact.id):
                draft.put(fact)
                kept_ids.add(fact.id)
            else:
                draft.put(replace(fact, id=draft.new_id()))
        draft.messages, change_id = 0 if is_a_change else None, None
        if not dry_run:
            store.storage.commit(journal, draft, "import", past=_importable(journal, past.history, kept_ids))
            change_id = journal.last_change_id() if draft.is_a_change else None
            if kept_pins := {fact_id: pinned for fact_id, pinned in past.pins.items() if fact_id in kept_ids}:
                journal.set_pins(kept_pins)
        other = f"Facts left with the tags, metadata and expiry that they have here: {differing:,}. update sets those."
        reasons = {"facts already known": len(draft.known), "facts forgotten, corrected or erased since": len(skipped)}
        outcome = draft.outcome + Outcome(notes=(other,) * bool(differing), held=tuple(held.values()))
        return Merged(outcome, Counter(reasons), change_id)

    return store.storage.read(action) if dry_run else store.storage.write(action)


def _why_private(text: str) -> str | None:
    if is_off_the_record(text):
        return _OFF_THE_RECORD
    return _SECRET if mask_secrets(text) != text else None


def _superseded(
    journal: Journal, present: Sequence[Fact], incoming: Sequence[Fact], saved_at: datetime
) -> tuple[set[Fact], set[Fact]]:
    """The facts that were given up, and those that may have been erased. `saved_at` is when the file last changed.

    Nothing of an erased fact's text is kept, so ids and dates must do.
    """
    here = {fact_key(fact.text) for fact in present}
    absent = [fact for fact in incoming if fact_key(fact.text) not in here]
    if not absent:
        return set(), set()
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
    unknown = {fact for fact in absent if not fact.id and fact_key(fact.text) not in ended}
    if not (erased and unknown):
        return found, set()
    keys, count = {fact_key(fact.text) for fact in incoming}, len({fact_key(fact.text) for fact in unknown})
    # A file that has not changed since it was imported has nothing new.
    imports = (change for change in changes.values() if change.origin == "import" and saved_at <= change.at)
    of_this_file = {change.id for change in imports if (written := _written(change)) and written <= keys}
    if count == len({span.fact_id for span in erased if span.first_change in of_this_file}):
        return found | unknown, set()
    # An erasure can remove a whole change, so any fact from before it may tell of an earlier import or export.
    erased_at = max(span.at for span in erased)
    overlaps = any(keys & _written(change) for change in changes.values() if change.at <= erased_at)
    may_all_be_erased = saved_at <= erased_at and len(keys) <= len(erased_ids)
    return found, unknown if overlaps or may_all_be_erased else set()


def _written(change: Change) -> set[str]:
    return {fact_key(edit.after) for edit in change.edits if edit.after}


def _importable(journal: Journal, past: Sequence[Change], kept_ids: set[str]) -> list[Change]:
    """The part of another memory's history that concerns facts taken in with their ids, or facts long gone."""
    last_text = {edit.fact_id: edit.after for change in past for edit in change.edits}
    long_gone = {fact_id for fact_id, text in last_text.items() if text is None and not journal.knows(fact_id)}
    ids = (kept_ids | long_gone) - {span.fact_id for span in journal.erased()}
    narrowed = (replace(c, edits=tuple(edit for edit in c.edits if edit.fact_id in ids)) for c in past)
    return [change for change in narrowed if change.edits]
