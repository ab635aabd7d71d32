"""Asks a model which texts reveal a fact. It is too slow to read a large memory whole, so the likeliest go first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from ltm.memory_store.language.passages import sentences
from ltm.memory_store.language.words import content, shared, topics

if TYPE_CHECKING:
    from ltm.memory_store.search.embedder import Vectors

SURE, NEAR = 0.5, 0.03
_ON_ITS_TOPIC = 0.3
_READ_WHOLE_CHARS = 250
_MISSES_IN_A_ROW = 60
_MOST_EMBEDDED = 800
_MOST_OF_THE_WORDS = 2 / 3


class Reader(Protocol):
    """Each method gives None when its model is not to be had."""

    def embed(self, texts: Sequence[str]) -> Vectors | None: ...

    def reveals(self, text: str, fact: str) -> float | None:
        """How likely it is that a reader of `text`, a few sentences at most, would learn `fact`."""


@dataclass(frozen=True)
class Judge:
    reader: Callable[[], Reader]
    """Not called if there is nothing to read."""
    nearest: Callable[[str], list[str]]
    """The texts that search puts closest to a fact, for when there are too many to embed now."""
    requires_models: bool = False
    """Whether to refuse to erase by words alone, with no preview."""
    unread: set[str] = field(default_factory=set)
    """The texts that it had to judge without one of its models."""

    def scores(
        self, fact: str, texts: Collection[str], most: int | None = None, *, unindexed: Collection[str] = ()
    ) -> dict[str, float]:
        """From 0 to 1, for those that were read. `most` bounds how many are, by words and by meaning each.

        Search cannot pick the likeliest of the `unindexed`, so all of those are embedded.
        """
        parts = {text: _parts(text) for text in texts}
        every = list(dict.fromkeys(part for its_parts in parts.values() for part in its_parts))
        embedded = every
        if len(every) > _MOST_EMBEDDED:
            close = [part for text in self.nearest(fact) for part in parts.get(text, ())]
            embedded = list(dict.fromkeys([*close, *reversed(every)]))[:_MOST_EMBEDDED]
            embedded = list(
                dict.fromkeys([*embedded, *(p for text in parts if text in unindexed for p in parts[text])])
            )
        found: dict[str, float] = {}
        closeness = self._closeness(fact, embedded)
        for ranked in (_by_words(fact, every), sorted(closeness, key=closeness.__getitem__, reverse=True)):
            misses = 0
            for part in ranked[:most]:
                found[part] = found[part] if part in found else self.score(part, fact)
                misses = 0 if found[part] >= SURE else misses + 1
                if misses == _MISSES_IN_A_ROW:
                    break
        for part in (part for part in found if closeness.get(part, 0) >= _ON_ITS_TOPIC):
            found[part] = max(found[part], NEAR)
        return {text: max((found.get(part, 0) for part in its_parts), default=0) for text, its_parts in parts.items()}

    def score(self, text: str, fact: str) -> float:
        if (odds := self.reader().reveals(text, fact)) is not None:
            return odds
        self.unread.add(text)
        wanted = topics(fact) or content(fact)
        held = len(shared(wanted, content(text)))
        return 0 if not held else SURE if held >= _MOST_OF_THE_WORDS * len(wanted) else NEAR

    def _closeness(self, fact: str, parts: Sequence[str]) -> dict[str, float]:
        vectors = self.reader().embed([text.removeprefix("User") for text in (fact, *parts)]) if parts else None
        self.unread.update(parts if vectors is None else ())
        return {} if vectors is None else dict(zip(parts, (vectors[1:] @ vectors[0]).tolist(), strict=True))


def _parts(text: str) -> list[str]:
    """Without a word of its own, "yes" reveals nothing."""
    return list(filter(content, [text] if len(text) <= _READ_WHOLE_CHARS else sentences(text, _READ_WHOLE_CHARS)))


def _by_words(fact: str, parts: Sequence[str]) -> list[str]:
    """A rare word counts for more."""
    wanted = topics(fact) or content(fact)
    held = {part: words for part in parts if (words := shared(wanted, content(part)))}
    counts = Counter(word for words in held.values() for word in words)
    return sorted(held, key=lambda part: sum(1 / counts[word] for word in sorted(held[part])), reverse=True)
