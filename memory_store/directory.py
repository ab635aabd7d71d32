"""Counts what a user or a space holds, for a list of them all."""

from ltm.memory_store.backends.base import Backend
from ltm.memory_store.errors import LtmError
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.owners import Owner
from ltm.memory_store.records import MemoryInfo


def summary_of(backend: Backend, owner: Owner) -> MemoryInfo:
    """It writes nothing, and one memory that cannot be read does not hide the others."""

    def read(journal: Journal) -> MemoryInfo:
        conversations = journal.messages.conversations()
        times = [*(change.at for change in journal.changes(1)), *(each.last_at for each in conversations)]
        expired = sum(fact.has_expired() for fact in facts)
        return MemoryInfo(owner.name, len(facts), expired, len(conversations), max(times, default=None))

    try:
        storage = backend.open(owner, read_only=True, notify=lambda _: None)
        facts = storage.facts()
        return storage.peek(read)
    except LtmError as error:
        return MemoryInfo(owner.name, error=str(error))
