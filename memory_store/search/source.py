"""One memory's facts, as search and prompts need them. All readers of a space share its source."""

from dataclasses import replace
from datetime import date

from ltm.memory_store.backends.base import StorageReader
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.records import Fact, Message
from ltm.memory_store.search.facts import FactIndex
from ltm.memory_store.search.stale import StaleMessages
from ltm.memory_store.search.standing import Standing


class FactSource:
    def __init__(self, storage: StorageReader) -> None:
        self.storage, self.index = storage, FactIndex(storage)
        self._standing = Standing()
        self._last_unexpired: tuple[list[Fact], date, list[Fact]] | None = None
        self._last_standing: tuple[list[Fact], list[Fact]] | None = None
        self._last_stale: tuple[list[Fact], list[Message], StaleMessages] | None = None

    def unexpired(self, today: date) -> list[Fact]:
        """The same list for as long as nothing changes."""
        stored, last, space = self.storage.facts(), self._last_unexpired, self.storage.owner.space
        if last is None or last[0] is not stored or last[1] != today:
            facts = [fact for fact in stored if fact.expires is None or not fact.has_expired(today)]
            placed = [replace(fact, space=space) for fact in facts] if space else facts
            last = self._last_unexpired = (stored, today, placed)
        return last[2]

    def standing(self, today: date) -> list[Fact]:
        facts, last = self.unexpired(today), self._last_standing
        if last is None or last[0] is not facts:
            pins = self.storage.peek(Journal.pins)
            last = self._last_standing = (facts, self._standing.among(facts, pins))
        return last[1]

    def stale(self, today: date) -> StaleMessages:
        facts, last, is_space = self.unexpired(today), self._last_stale, self.storage.owner.is_space
        requests = [] if is_space else self.storage.peek(lambda journal: journal.messages.may_ask_to_forget())
        if last is None or last[0] is not facts or last[1] != requests:
            stored = self.storage.facts()
            stale = self.storage.peek(lambda journal: StaleMessages.read(journal, stored, today=today))
            last = self._last_stale = (facts, requests, stale)
        return last[2]
