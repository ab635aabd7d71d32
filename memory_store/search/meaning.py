"""Search's use of the embedding model. Where that fails, or does not know the language, search goes by words alone."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from ltm.memory_store.errors import ModelError
from ltm.memory_store.language.words import is_english
from ltm.memory_store.records import Progress
from ltm.memory_store.search import kinds
from ltm.memory_store.search.embedder import Vectors
from ltm.memory_store.search.query import Query
from ltm.memory_store.search.vector_space import ModelChangedError, SharedVectorSpace, VectorSpace

_PERSONAL_FAVOURED = 3
_TEXTS_SAMPLED = 50
_SLOW_FAILURE_SECONDS, _REST_SECONDS = 1.5, 60
_OTHER_LANGUAGE = (
    "Much of this memory is not in English, so it is searched by words alone. "
    "To search it by meaning too, use --embeddings multilingual or LTM_EMBEDDINGS=multilingual."
)


class Index(Protocol):
    texts: list[str]

    def embed(self, space: VectorSpace, progress: Progress) -> None:
        """Have a vector for every text."""


class Meaning:
    def __init__(
        self, vector_space: SharedVectorSpace | None, notify: Callable[[str], None], progress: Progress
    ) -> None:
        self._vector_space, self._notify, self._progress = vector_space, notify, progress
        self._last_asked: tuple[VectorSpace, Sequence[str], Vectors] | None = None
        self._resting_until = 0.0
        self._warnings: set[str] = set()

    def understood(self, query: Query, indexes: Sequence[Index]) -> tuple[Query, Vectors | None]:
        """The query with its kind judged, and its vectors."""
        asked = self.embedded(query, indexes)
        chances = self._chances(query, asked)
        chances["personal"] *= _PERSONAL_FAVOURED
        if query.is_a_few_words:  # whoever searches a memory for "honey" means their own
            chances["personal"] += chances.pop("world")
        return replace(query, kind=max(chances, key=chances.__getitem__)), asked

    def chances(self, query: Query, indexes: Sequence[Index]) -> dict[kinds.Kind, float]:
        """An empty memory is no reason to load the embedding model."""
        is_of_use = indexes and self._is_by_the_english_model
        return self._chances(query, self.embedded(query, indexes) if is_of_use else None)

    def embedded(self, query: Query, indexes: Sequence[Index]) -> Vectors | None:
        """The query's vectors, with the indexes made ready for them; None to go by words alone."""
        if self._is_by_the_english_model:
            self._suggest_multilingual(max((index.texts for index in indexes), key=len))
            if not query.is_english:  # to that model, any two foreign texts look alike
                return None
        return self.index(indexes, query.pieces) if query.pieces else None

    def index(self, indexes: Sequence[Index], pieces: Sequence[str] = ()) -> Vectors | None:
        started = time.monotonic()
        if self._vector_space is None or started < self._resting_until:
            return None
        try:
            try:
                vectors = self._indexed(self._vector_space.current(), indexes, pieces)
            except ModelChangedError:
                vectors = self._indexed(self._vector_space.renewed(), indexes, pieces)
        except ModelError as error:
            if time.monotonic() - started > _SLOW_FAILURE_SECONDS:  # or each search would wait as long
                self._resting_until = time.monotonic() + _REST_SECONDS
            self._warn_once("model", f"Searching by words alone, without the embedding model. {error}")
            return None
        self._warnings.discard("model")
        return vectors

    def closeness(self, query: Query, texts: Sequence[str]) -> list[float] | None:
        """Of a few texts that are in no index. None if the model cannot tell."""
        if self._vector_space is None or (self._is_by_the_english_model and not query.is_english):
            return None
        if not query.pieces or (asked := self.index([], query.pieces)) is None:
            return None
        with suppress(ModelError):
            space = self._vector_space.current()
            return [float(each) for each in space.closeness((space.adjusted(space.embed(texts)) @ asked.T).max(1))]
        return None

    def load_model(self) -> None:
        if self._vector_space and self._is_by_the_english_model:
            with suppress(ModelError):
                self._vector_space.current()

    def _chances(self, query: Query, asked: Vectors | None) -> dict[kinds.Kind, float]:
        vector = asked[0] if asked is not None and self._is_by_the_english_model else None
        return kinds.chances("".join(query.pieces[:1]), vector)

    @property
    def _is_by_the_english_model(self) -> bool:
        return bool(self._vector_space and self._vector_space.embedder.english_only)

    def _indexed(self, space: VectorSpace, indexes: Sequence[Index], pieces: Sequence[str]) -> Vectors | None:
        # A turn puts the same text to the facts and then to the messages.
        last, vectors = self._last_asked, None
        if last and last[:2] == (space, pieces) and not space.embedder.can_change:
            vectors = last[2]
        elif pieces:
            vectors = space.adjusted(space.embed(pieces, as_query=True))
            self._last_asked = (space, pieces, vectors)
        for index in indexes:
            index.embed(space, self._progress)
        return vectors

    def _suggest_multilingual(self, texts: Sequence[str]) -> None:
        newest = texts[-_TEXTS_SAMPLED:]
        if "language" not in self._warnings and 4 * sum(not is_english(text[:300]) for text in newest) >= len(newest):
            self._warn_once("language", _OTHER_LANGUAGE)

    def _warn_once(self, kind: str, warning: str) -> None:
        if kind not in self._warnings:
            self._warnings.add(kind)
            self._notify(warning)
