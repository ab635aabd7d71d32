"""What can be done to one user's memory. Each write is one change, made under the lock."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from ltm.memory_store.backends.base import Storage
from ltm.memory_store.errors import ConflictError, NotFoundError
from ltm.memory_store.facts import lookup
from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.journal import Forgotten, Journal
from ltm.memory_store.facts.undo import redo, undo
from ltm.memory_store.messages.conversations import Conversations
from ltm.memory_store.records import (
    Change,
    Fact,
    MessageKey,
    Origin,
    Outcome,
    Proposal,
    Revision,
    fact_key,
    with_offset,
)
from ltm.memory_store.reflection.revisions import revise


class Store:
    def __init__(
        self,
        storage: Storage,
        before_writing: Callable[[Journal], None] = lambda _: None,
        *,
        author: str | None = None,
        part_of: int | None = None,
    ) -> None:
        """`before_writing` runs under the lock, and can stop proposals from being applied by raising.

        `author` is the user who writes to a space, and `part_of` the import that its changes belong to.
        """
        self.storage, self._before_writing, self.author = storage, before_writing, author
        self._part_of = part_of
        self.conversations = Conversations(self.storage)

    def facts(self) -> list[Fact]:
        """Also those that have expired."""
        return list(self.storage.facts())

    def unexpired(self, today: date | None = None) -> list[Fact]:
        today = today or date.today()
        return [fact for fact in self.storage.facts() if fact.expires is None or not fact.has_expired(today)]

    def draft(self, journal: Journal, at: datetime | None = None, said: str | None = None) -> Draft:
        """A user's words are their own, so a space keeps only the facts that came from them."""
        draft = self.storage.draft(journal, with_offset(at), None if self.storage.owner.is_space else said)
        draft.by, draft.space, draft.part_of = self.author, self.storage.owner.space, self._part_of
        return draft

    def facts_as_of(self, when: datetime) -> list[Fact]:
        return self.storage.read(lambda journal, facts: lookup.facts_as_of(journal, facts, when))

    def changes(self, limit: int | None = None, before: int | None = None) -> list[Change]:
        return self.storage.read(lambda journal, _: journal.changes(limit, before))

    def changes_of(self, id_or_text: str) -> list[Change]:
        return self.storage.read(lambda journal, facts: lookup.changes_of(journal, facts, id_or_text))

    def apply(
        self,
        proposals: Sequence[Proposal],
        origin: Origin,
        said: str | None = None,
        at: datetime | None = None,
        by: str | None = None,
        seen: Iterable[str] = (),
        sources: Sequence[MessageKey] = (),
    ) -> Outcome:
        """`seen` is what their author read. If any of it has been erased since, they may well repeat it."""

        def action(journal: Journal, _: list[Fact]) -> Outcome:
            self._before_writing(journal)
            draft = self.draft(journal, at, said)
            if any(not draft.by_text(text) and not journal.has_held(text) for text in seen):
                raise ConflictError("A fact was erased while this was being learned, so nothing was saved. Try again.")
            draft.by, draft.sources = by or self.author, sources
            for proposal in proposals:
                draft.propose(proposal)
            self.storage.commit(journal, draft, origin)
            return draft.outcome + Outcome(notes=tuple(_inherited_expiries(draft.outcome, proposals)))

        return self.storage.write(action) if proposals else Outcome()

    def reorganise(self, revisions: Sequence[Revision]) -> Outcome:
        def action(journal: Journal, _: list[Fact]) -> Outcome:
            draft, pins = self.draft(journal), journal.pins()
            skipped = [revision for revision in revisions if not revise(draft, revision, pins)]
            self.storage.commit(journal, draft, "reflection")
            if pins != journal.pins():
                journal.set_pins(pins)
            notes = (f'Left as it is, since memory has changed meanwhile: "{each.before[0]}"' for each in skipped)
            return draft.outcome + Outcome(notes=tuple(notes))

        return self.storage.write(action) if revisions else Outcome()

    def forget(self, id_or_text: str) -> Outcome:
        def action(journal: Journal, facts: list[Fact]) -> Outcome:
            try:
                fact = lookup.find_fact(facts, id_or_text)
            except NotFoundError as error:
                holds = lookup.phrase_matcher(id_or_text)
                if not any(holds(f.text) for f in facts) and any(holds(m.text) for _, m in journal.messages.after(0)):
                    raise NotFoundError(f"{error} A kept message holds those words; erase removes it.") from None
                raise
            draft = self.draft(journal)
            draft.remove(fact)
            self.storage.commit(journal, draft, "command")
            return draft.outcome

        return self.storage.write(action)

    def update(self, id_or_text: str, text: str | None, labels: Mapping[str, Any]) -> Outcome:
        """`labels` holds those of `tags`, `metadata` and `expires` that are to be set."""

        def action(journal: Journal, facts: list[Fact]) -> Outcome:
            draft, old = self.draft(journal), lookup.find_fact(facts, id_or_text)
            if text is not None and text != old.text:
                draft.propose(Proposal(old.text, text))
            if new := draft.by_text(text or old.text):
                draft.relabel(replace(new, **labels))
            self.storage.commit(journal, draft, "command")
            return draft.outcome if draft.entries else replace(draft.outcome, known=((new or old).text,))

        return self.storage.write(action)

    def undo(self, target: str | None = None) -> Outcome:
        return self.storage.write(lambda journal, _: undo(self.storage, journal, self.draft(journal), target))

    def redo(self) -> Outcome:
        return self.storage.write(lambda journal, _: redo(self.storage, journal, self.draft(journal)))

    def forgotten(self) -> list[Forgotten]:
        """Without those whose text memory has again."""

        def action(journal: Journal, facts: list[Fact]) -> list[Forgotten]:
            gone = journal.forgotten()
            latest = {fact_key(each.fact.text): each for each in reversed(gone)}
            for fact in facts:
                latest.pop(fact_key(fact.text), None)
            return [each for each in gone if latest.get(fact_key(each.fact.text)) is each]

        return self.storage.read(action)

    def restore(self, fact_id: str) -> Outcome:
        """Unlike an undo, it can be repeated."""

        def action(journal: Journal, _: list[Fact]) -> Outcome:
            draft = self.draft(journal)
            gone = next((each for each in journal.forgotten() if each.fact.id == fact_id), None)
            if present := (draft.by_text(gone.fact.text) if gone else draft.by_id(fact_id)):
                return Outcome(known=(present.text,))
            if gone is None:
                raise NotFoundError(f'No forgotten fact has the id "{fact_id[:100]}".')
            draft.put(gone.fact, gone.position)
            self.storage.commit(journal, draft, "command")
            return draft.outcome

        return self.storage.write(action)

    def pin(self, id_or_text: str, pinned: bool) -> Fact:
        def action(journal: Journal, facts: list[Fact]) -> Fact:
            fact = lookup.find_fact(facts, id_or_text)
            journal.set_pins({fact.id: pinned})
            return fact

        return self.storage.write(action)


def _inherited_expiries(outcome: Outcome, proposals: Sequence[Proposal]) -> Iterator[str]:
    """A larger voucher lapses with the old one. A paid plan does not lapse with its trial, so the user is told."""
    dated = {proposal.after for proposal in proposals if proposal.labels and proposal.labels.expires}
    for edit in outcome.edits:
        if edit.removes_text and edit.labels and edit.labels.expires and edit.after not in dated:
            yield f'"{edit.after}" holds until {edit.labels.expires}, like the fact before it. update changes that.'
