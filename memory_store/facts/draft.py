"""The facts as they will be after a change, with the journal entries that lead there."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from ltm.memory_store.facts.journal import Entry, Journal
from ltm.memory_store.facts.labels import have_same_labels, inheriting, labelled
from ltm.memory_store.records import Fact, Labels, MessageKey, Outcome, Proposal, Reason, fact_key

_MOST_PAIRS_COMPARED = 10_000
_EXPIRED = "{} is past. An expired fact is not recalled until it is renewed."


class Lookup(NamedTuple):
    by_id: dict[str, Fact]
    by_text: dict[str, Fact]
    by_key: dict[str, Fact]

    @classmethod
    def of(cls, facts: Sequence[Fact]) -> "Lookup":
        return cls({f.id: f for f in facts}, {f.text: f for f in facts}, {fact_key(f.text): f for f in facts})


class Draft:
    def __init__(
        self,
        facts: Sequence[Fact],
        journal: Journal,
        at: datetime,
        source: str | None = None,
        lookup: Lookup | None = None,
    ) -> None:
        """A `lookup` of these facts saves building one. The draft changes it."""
        self.at = at
        self.source = source
        self.sources: Sequence[MessageKey] = ()
        """The messages that `source` quotes."""
        self.by: str | None = None
        self.space: str | None = None
        self.part_of: int | None = None
        self.messages: int | None = None
        """How many it adds or takes away. With a number, it is a change even if no fact changes."""
        self.reason: Reason | None = None
        """For the entries that follow."""
        self.entries: list[Entry] = []
        self.known: list[str] = []
        self.merged: dict[str, str] = {}
        """The ids of the facts that took another's text and so went, each with that other's."""
        self.lookup = lookup or Lookup.of(facts)
        self.only_appends = True
        self._journal = journal
        self._original = facts
        self._by_id, self._by_text, self._by_key = self.lookup
        self._new_positions: dict[str, int] = {}

    @property
    def facts(self) -> list[Fact]:
        if not self._new_positions:
            return list(self._by_id.values())
        facts = [fact for fact in self._by_id.values() if fact.id not in self._new_positions]
        for fact_id, position in sorted(self._new_positions.items(), key=lambda item: item[1]):
            facts.insert(position, self._by_id[fact_id])
        return facts

    @property
    def is_a_change(self) -> bool:
        """A new order alone is none."""
        return bool(self.entries) or self.messages is not None

    @property
    def outcome(self) -> Outcome:
        written = (self._by_id.get(entry.fact_id) for entry in self.entries)
        past = sorted({str(fact.expires) for fact in written if fact and fact.has_expired()})
        notes = (_EXPIRED.format(past[0] if len(past) == 1 else "The expiry of some"),) if past else ()
        return Outcome(tuple(entry.edit for entry in self.entries), tuple(self.known), notes, space=self.space)

    def by_id(self, fact_id: str) -> Fact | None:
        return self._by_id.get(fact_id)

    def by_text(self, text: str) -> Fact | None:
        return self._by_text.get(text) or self._by_key.get(fact_key(text))

    def propose(self, proposal: Proposal) -> None:
        """Apply a proposal to the facts that are here now, which may not be the ones its author read."""
        old = self.by_text(proposal.before) if proposal.before else None
        twin = self.by_text(proposal.after) if proposal.after else None
        if twin and (twin is not old or twin.text == proposal.after):
            is_stated_again = old is not twin and twin.has_expired(self.at.date())
            wanted = replace(twin, expires=old.expires if old else None) if is_stated_again else twin
            if old and old is not twin:
                self.remove(old)
                self.merged[old.id] = twin.id
                wanted = inheriting(wanted, old)
            if not self.relabel(labelled(wanted, proposal.labels)):
                self.known.append(twin.text)
        elif proposal.after:
            self.write(proposal.after, old, proposal.labels)
        elif old:
            self.remove(old)

    def write(self, text: str, old: Fact | None = None, labels: Labels | None = None) -> None:
        """A fact that is reworded keeps its id, tags, metadata and expiry."""
        if old:
            fact = replace(old, text=text, learned_at=self.at, source=self.source, replaces=old.text)
        else:
            fact = Fact(self.new_id(), text, self.at, self.source)
        self.put(labelled(fact, labels))

    def relabel(self, fact: Fact) -> bool:
        """Give a present fact these tags, metadata and expiry. Returns whether they are new."""
        if is_new := not have_same_labels(fact, self._by_id[fact.id]):
            self.put(fact)
        return is_new

    def put(self, fact: Fact, position: int | None = None) -> None:
        old = self._by_id.get(fact.id)
        self.only_appends &= old is None and position is None
        if old:
            self._unlist(old)
        elif position is not None:
            self._new_positions[fact.id] = position
        self._by_id[fact.id] = self._by_text[fact.text] = self._by_key[fact_key(fact.text)] = fact
        self.entries.append(Entry(fact.id, old.text if old else None, fact, reason=self.reason))

    def remove(self, fact: Fact) -> None:
        self.only_appends = False
        del self._by_id[fact.id]
        self._unlist(fact)
        self._new_positions.pop(fact.id, None)
        self.entries.append(Entry(fact.id, fact.text, None, self._old_positions.get(fact.id), self.reason))

    def match_file(self, texts: list[str]) -> list[Fact]:
        """Record whatever turns these facts into `texts`, exactly as typed. Returns them in that order."""
        present = set(texts)
        gone = [text for text in self._by_text if text not in present]
        added = [text for text in texts if text not in self._by_text]
        once_known = self._journal.removed_facts() if added else {}
        reworded = rewordings(gone, [text for text in added if text not in once_known])
        for text in added:
            if text in reworded:
                self.write(text, self._by_text[reworded[text]])
            elif text in once_known:  # cut and pasted back, or read in the middle of an editor's save
                fact = self._journal.fact_before(once_known[text], self._journal.last_change_id() + 1)
                self.put(fact) if fact and fact.text == text else self.write(text)
            else:
                self.write(text)
        for text in gone:
            if text in self._by_text:
                self.remove(self._by_text[text])
        return [self._by_text[text] for text in texts]

    def arrange(self, texts: list[str]) -> None:
        """Put the facts in this order, and those that it leaves out last."""
        self.only_appends = False
        order = {text: position for position, text in enumerate(texts)}
        self._by_id = {fact.id: fact for fact in sorted(self.facts, key=lambda fact: order.get(fact.text, len(order)))}

    def new_id(self) -> str:
        # Random, so that an id says nothing about erased text; the letter sets it apart from a change's number.
        while True:
            fact_id = "f" + os.urandom(4).hex()[:7]
            if fact_id not in self._by_id and not self._journal.knows(fact_id):
                return fact_id

    @cached_property
    def _old_positions(self) -> dict[str, int]:
        return {fact.id: position for position, fact in enumerate(self._original)}

    def _unlist(self, fact: Fact) -> None:
        self._by_text.pop(fact.text, None)
        if self._by_key.get(fact_key(fact.text)) is fact:
            del self._by_key[fact_key(fact.text)]


def rewordings(gone: list[str], added: list[str]) -> dict[str, str]:
    """Which added text is an edit of which gone one."""
    if len(gone) * len(added) > _MOST_PAIRS_COMPARED:
        return {}
    unpaired, pairs = list(gone), {}
    for text in added:
        for similar in get_close_matches(text, unpaired, n=1, cutoff=0.7):
            pairs[text] = similar
            unpaired.remove(similar)
    # Words that were only moved, added or dropped may leave few letters in place.
    words = {text: set(fact_key(text).split()) for text in (*unpaired, *added)} if unpaired else {}
    for text in (text for text in added if text not in pairs):
        close = [
            old for old in unpaired if len(words[old] & words[text]) >= max(2, min(len(words[old]), len(words[text])))
        ]
        if len(close) == 1:
            unpaired.remove(pairs.setdefault(text, close[0]))
    return pairs
