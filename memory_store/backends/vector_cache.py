"""Each text's vectors, under a hash of the text. It is only a cache, so a fault in it is never an error."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.records import Fact

KEYS_AT_ONCE = 900
MODELS_KEPT = 2


class Model(NamedTuple):
    name: str
    fingerprint: bytes
    """Its vector of a known sentence, which tells two models of one name apart."""
    matches: Callable[[bytes], bool]


class VectorCache(ABC):
    """A text's value is one vector for each of its passages, in little-endian 16-bit floats."""

    @abstractmethod
    def load(self, model: Model, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Those of the keys that are there and whole."""

    @abstractmethod
    def save(self, model: Model, vectors: Mapping[bytes, bytes], are_still_kept: Callable[[], bool]) -> None:
        """`are_still_kept` is asked under the lock, so that no vector is written after its text was erased."""

    @abstractmethod
    def prune(self, kept: Collection[bytes]) -> None:
        """Leave only these keys. The lock must be held."""

    @abstractmethod
    def models(self) -> list[Model]:
        """Oldest first."""


def stored_model(name: str, fingerprint: bytes) -> Model:
    return Model(name, fingerprint, lambda other: other == fingerprint)


def key_of(kind: str, text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16, person=kind.encode()).digest()


def keys_in_use(journal: Journal, facts: Iterable[Fact]) -> set[bytes]:
    of_messages = {key_of("message", message.text) for _, message in journal.messages.after(0)}
    return of_messages | {key_of("fact", fact.text) for fact in facts}
