"""Lets the user edit a copy of the memory, then merges their edits with whatever changed meanwhile."""

import os
from collections.abc import Callable
from pathlib import Path

from ltm.memory_store import files
from ltm.memory_store.errors import LtmError, StoreError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.facts.draft import rewordings
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.records import Fact, Outcome, Proposal
from ltm.memory_store.store import Store


def edit(store: Store, editor: Callable[[Path], None]) -> Outcome:
    """No lock is held while `editor` runs."""
    with store.storage.files.editing_folder() as folder:
        return _edit(store, editor, folder / f"editing-{os.urandom(4).hex()}.txt")


def _edit(store: Store, editor: Callable[[Path], None], copy: Path) -> Outcome:
    def check_out(_: Journal, facts: list[Fact]) -> list[Fact]:
        files.write_durably(copy, pipe_format.render(fact.text for fact in facts).encode())
        return facts

    opened = store.storage.write(check_out)
    untouched = files.read_bytes(copy)
    try:
        editor(copy)
        edited = pipe_format.read(files.read_bytes(copy), copy)
        outcome = store.storage.write(lambda journal, _: _merge(store, journal, opened, edited))
    except LtmError as error:
        if files.read_bytes(copy, missing_ok=True) not in (untouched, b""):
            raise StoreError(f"{error} Your text is kept in {copy}.") from error
        copy.unlink(missing_ok=True)
        raise
    copy.unlink(missing_ok=True)
    return outcome


def _merge(store: Store, journal: Journal, opened: list[Fact], edited: list[str]) -> Outcome:
    before, after = {fact.text for fact in opened}, set(edited)
    gone = [fact.text for fact in opened if fact.text not in after]
    added = [text for text in edited if text not in before]
    reworded = rewordings(gone, added)
    draft = store.draft(journal)
    # A fact that was replaced meanwhile is not found by its old text, so both sides' versions stay.
    for text in gone:
        if text not in reworded.values():
            draft.propose(Proposal(before=text))
    for text in added:
        draft.propose(Proposal(reworded.get(text), text))
    draft.arrange(edited)
    store.storage.commit(journal, draft, "hand edit")
    return draft.outcome
