"""Listing and changing facts, and their history."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack

from ltm.api.base import Api, checked_reference, in_a_thread
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError
from ltm.memory_store.facts import labels, lookup
from ltm.memory_store.facts.labels import Day, Filter, Tags
from ltm.memory_store.messages.conversations import checked_name
from ltm.memory_store.records import Change, Fact, Outcome, Proposal, Reflection


class NewLabels(TypedDict, total=False):
    tags: Tags
    metadata: Mapping[str, Any] | None
    expires: Day


_CHECKS = {"tags": labels.checked_tags, "metadata": labels.checked_metadata, "expires": labels.checked_expiry}


class FactApi(Api):
    def facts(
        self,
        *,
        as_of: datetime | None = None,
        tags: Tags = None,
        metadata: Mapping[str, Any] | None = None,
        since: Day = None,
        until: Day = None,
        expired: bool | None = None,
    ) -> list[Fact]:
        """Its own facts in the file's order: now, or as they were at a time. `expired` picks one kind or the other."""
        store, where = self._wiring.store, Filter.of(tags, metadata, since, until)
        when = None if as_of is None else limits.checked_time(as_of, "`as_of`")
        facts, day = (
            where.among(store.facts_as_of(when) if when else store.facts()),
            when.date() if when else date.today(),
        )
        return self._for_the_caller(facts if expired is None else [f for f in facts if f.has_expired(day) == expired])

    def add(
        self,
        facts: str | Iterable[str],
        *,
        at: datetime | None = None,
        space: str | None = None,
        tags: Tags = None,
        metadata: Mapping[str, Any] | None = None,
        expires: Day = None,
    ) -> Outcome:
        """Store each text as typed, with no model. Nothing is masked: this is an express request to keep it.

        A fact that is already there gains the tags and the metadata, and takes the expiry.
        """
        store, given = self._target(space).store, labels.checked_labels(tags, metadata, expires)
        additions = [Proposal(after=text, labels=given) for text in limits.checked_texts(facts)]
        return store.apply(additions, "command", at=at and limits.checked_time(at, "`at`"))

    def propose(
        self,
        facts: Sequence[str] = (),
        replaces: Sequence[str] = (),
        *,
        by: str = "agent",
        confirmed: bool = False,
        space: str | None = None,
        tags: Tags = None,
        metadata: Mapping[str, Any] | None = None,
        expires: Day = None,
    ) -> Outcome:
        """Write for an outside model, under the guard. Unless the user has `confirmed`, no allergy or pin goes."""
        from ltm.memory_store.guard.outside import propose_from_outside

        store, given = self._target(space).store, labels.checked_labels(tags, metadata, expires)
        return propose_from_outside(store, checked_name(by, "`by`"), facts, replaces, confirmed=confirmed, labels=given)

    def approve(self, outcome: Outcome | Reflection) -> Outcome:
        """Give the user's yes to a reflection, or to the changes that `outcome.held` lists."""
        store = self._target(outcome.space).store
        if isinstance(outcome, Reflection):
            return store.reorganise(outcome.revisions)
        return store.apply(outcome.held, "command")

    def replace(self, id_or_text: str, text: str) -> Outcome:
        """Reword a fact, as typed. It keeps its id, tags, metadata and expiry."""
        return self.update(id_or_text, text=limits.checked_text(text, "A fact", limits.FACT_CHARS))

    def update(self, id_or_text: str, *, text: str | None = None, **changes: Unpack[NewLabels]) -> Outcome:
        """Set a fact's text, tags, metadata or expiry. What is left out stays, and None clears."""
        if changes.keys() - _CHECKS.keys() or (text is None and not changes):
            raise InvalidInputError("`update` takes `text`, `tags`, `metadata` and `expires`, and needs one of them.")
        text = None if text is None else limits.checked_text(text, "A fact", limits.FACT_CHARS)
        checked: dict[str, Any] = {name: _CHECKS[name](value) for name, value in changes.items()}
        with self._finding(id_or_text) as named:
            return self._wiring.store.update(named, text, checked)

    def forget(self, id_or_text: str) -> Outcome:
        """Take a fact out of memory. `undo` brings it back."""
        with self._finding(id_or_text) as named:
            return self._wiring.store.forget(named)

    def find(self, id_or_text: str) -> Fact:
        with self._finding(id_or_text) as named:
            return self._for_the_caller([lookup.find_fact(self._wiring.store.storage.facts(), named)])[0]

    def edit(self, editor: Callable[[Path], None]) -> Outcome:
        """Have `editor` change a copy of the file, and merge its edits with whatever changed meanwhile."""
        from ltm.memory_store.facts import editing

        return editing.edit(self._wiring.store, editor)

    def standing(self) -> list[Fact]:
        """Its own facts that go with every chat turn: pinned ones, then names, allergies, medication and so on."""
        facts, pins = self._wiring.store.storage.read(lambda journal, facts: (facts, journal.pins()))
        return self._wiring.standing.among(self._for_the_caller(f for f in facts if not f.has_expired()), pins)

    def pin(self, id_or_text: str) -> Fact:
        """Make a fact a standing one."""
        with self._finding(id_or_text) as named:
            return self._for_the_caller([self._wiring.store.pin(named, True)])[0]

    def unpin(self, id_or_text: str) -> Fact:
        """Have a fact recalled only when it is relevant to a message, even a name or an allergy."""
        with self._finding(id_or_text) as named:
            return self._for_the_caller([self._wiring.store.pin(named, False)])[0]

    def undo(self, change: int | str | None = None) -> Outcome:
        """Reverse the last change, the one with this number, or the last edit of the fact with this id."""
        return self._wiring.store.undo(None if change is None else str(change).strip())

    def history(self, limit: int | None = None, *, before: int | None = None) -> list[Change]:
        """The changes, oldest first; with `limit`, only the newest ones; with `before`, those before that number."""
        if any(number is not None and not 0 < number < 2**63 for number in (limit, before)):
            raise InvalidInputError("The limit, and a change's number, must be positive.")
        return self._wiring.store.changes(limit, before)

    def why(self, id_or_text: str) -> list[Change]:
        """The story of one fact, present or past: each change to it, with the user's words."""
        with self._finding(id_or_text) as named:
            return self._wiring.store.changes_of(named)

    afacts, aadd, apropose, aapprove = in_a_thread(facts), in_a_thread(add), in_a_thread(propose), in_a_thread(approve)
    areplace, aupdate, aforget = in_a_thread(replace), in_a_thread(update), in_a_thread(forget)
    aedit, astanding, apin, aunpin = in_a_thread(edit), in_a_thread(standing), in_a_thread(pin), in_a_thread(unpin)
    aundo, ahistory, awhy = in_a_thread(undo), in_a_thread(history), in_a_thread(why)

    def _for_the_caller(self, facts: Iterable[Fact]) -> list[Fact]:
        space = self._wiring.store.storage.owner.space
        return [labels.detached(fact, space) for fact in facts]

    @contextmanager
    def _finding(self, id_or_text: str) -> Iterator[str]:
        """Search shows a space's facts beside the user's own, so it is easy to name one here."""
        named = checked_reference(id_or_text)
        try:
            yield named
        except NotFoundError as error:
            holders = []
            for name, space in self._wiring.spaces.items():
                with suppress(NotFoundError):
                    lookup.find_fact(space.storage.facts(), named)
                    holders.append(name)
            if not holders:
                raise
            raise NotFoundError(
                f'{error} The space "{holders[0]}" has it. To reach it there, name that space.'
            ) from None
