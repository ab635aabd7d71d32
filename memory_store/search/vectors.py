"""The vectors of a growing list of texts, in memory, all of which a search scans.

They are held in 8 bits. That moves a score by about 0.001, and the scan no longer pushes the embedding model out of the
processor's cache.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import simsimd
from numpy.typing import NDArray

from ltm.memory_store.backends.base import StorageReader
from ltm.memory_store.backends.vector_cache import KEYS_AT_ONCE, key_of
from ltm.memory_store.records import Progress, no_progress
from ltm.memory_store.search.embedder import Vectors, in_8_bits
from ltm.memory_store.search.keywords import Scores
from ltm.memory_store.search.vector_space import VectorSpace, packed

_EMBEDDED_AT_ONCE_CHARS = 30_000
_SLOW_FROM_CHARS = 100_000


class VectorTable:
    def __init__(self, storage: StorageReader, kind: str, split: Callable[[str], list[str]]) -> None:
        """`split` gives the passages of a text that are embedded."""
        self._storage, self._kind, self._split = storage, kind, split
        self._space: VectorSpace | None = None
        self._matrix: NDArray[np.int8] = np.empty((0, 0), np.int8)
        self._scales = array("f")
        self._starts = array("q", [0])

    def catch_up(
        self, space: VectorSpace, texts: Sequence[str], are_still_kept: Callable[[list[str]], bool], progress: Progress
    ) -> None:
        """Cover every text, from the cache where it has them. If the model fails, what was done is kept.

        An empty text is not embedded, and is close to nothing.
        """
        if space is not self._space:
            self._space, self._starts, self._scales = space, array("q", [0]), array("f")
            self._matrix = np.empty((0, space.width), np.int8)
        self._reserve(self._starts[-1] + len(texts) - len(self))
        while len(texts) - len(self) > KEYS_AT_ONCE or sum(map(len, texts[len(self) :])) > _SLOW_FROM_CHARS:
            keys, found = self._stored(space, texts[len(self) : len(self) + KEYS_AT_ONCE])
            if not all(key in found for key in keys):
                break
            self._append(space, [found[key] for key in keys])
        self._embed_rest(space, texts[len(self) :], are_still_kept, progress)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def closeness(self, asked: Vectors) -> Scores:
        """For each text, how close its closest passage is to any of `asked`."""
        products = self._products(asked, 0, len(self))
        if len(products) > len(self):
            products = np.maximum.reduceat(products, np.array(self._starts)[:-1])
        return products

    def closeness_of_passages(self, asked: Vectors, row: int) -> Scores:
        return self._products(asked, row, row + 1)

    def _products(self, asked: Vectors, first: int, end: int) -> Scores:
        assert self._space
        span = slice(self._starts[first], self._starts[end])
        whole_numbers, scales = in_8_bits(asked)
        products = np.asarray(simsimd.cdist(whole_numbers, self._matrix[span], "dot", out_dtype="float32"))
        best = (products.reshape(len(asked), -1) * scales[:, None]).max(0)
        return self._space.closeness(best * np.frombuffer(self._scales[span], np.float32))

    def _embed_rest(
        self, space: VectorSpace, texts: Sequence[str], are_still_kept: Callable[[list[str]], bool], progress: Progress
    ) -> None:
        total = sum(map(len, texts))
        with (progress if total > _SLOW_FROM_CHARS else no_progress)(f"Indexing {self._kind}s") as advance:
            for batch in _batches(texts):
                keys, found = self._stored(space, batch)
                if new := {key: text for key, text in zip(keys, batch, strict=True) if key not in found}:
                    embedded = dict(zip(new, self._embed(space, list(new.values())), strict=True))
                    self._storage.vectors.save(space.model, embedded, partial(are_still_kept, list(new.values())))
                    found |= embedded
                self._append(space, [found[key] for key in keys])
                advance(sum(map(len, batch)) / max(total, 1))

    def _stored(self, space: VectorSpace, texts: Sequence[str]) -> tuple[list[bytes], dict[bytes, bytes]]:
        keys = [key_of(self._kind, text) for text in texts]
        blank = {key_of(self._kind, ""): bytes(len(space.fingerprint))}
        return keys, self._storage.vectors.load(space.model, keys) | blank

    def _embed(self, space: VectorSpace, texts: list[str]) -> list[bytes]:
        parts = [self._split(text) for text in texts]
        vectors = space.embed([part for each in parts for part in each])
        if self._kind == "fact":
            vectors = space.with_situations(vectors)
        return [packed(vectors[start:end]) for start, end in pairwise(accumulate(map(len, parts), initial=0))]

    def _append(self, space: VectorSpace, stored: list[bytes]) -> None:
        """From the form that the cache holds, so that a search gives the same scores after a restart."""
        rows, used = space.adjusted(np.nan_to_num(space.unpacked(b"".join(stored)))), self._starts[-1]
        self._reserve(used + len(rows))
        self._matrix[used : used + len(rows)], scales = in_8_bits(rows)
        self._scales.extend(scales.tolist())
        self._starts.extend(used + size // len(space.fingerprint) for size in accumulate(map(len, stored)))

    def _reserve(self, rows: int) -> None:
        if rows > len(self._matrix):
            larger = np.empty((rows + rows // 4 + 16, self._matrix.shape[1]), np.int8)
            larger[: self._starts[-1]] = self._matrix[: self._starts[-1]]
            self._matrix = larger


def _batches(texts: Sequence[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size >= _EMBEDDED_AT_ONCE_CHARS or len(batch) == KEYS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
