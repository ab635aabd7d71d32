"""What kind of thing a sentence is, by a classifier over its words and the encoders' readings of it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ltm.agents.steps import linear
from ltm.memory_store.language.voice import is_question
from ltm.memory_store.language.words import FUNCTION_WORDS, is_english, stem, words
from ltm.memory_store.meaning import Meaning, Vectors

_PROBE = "The speaker tells a lasting fact about their own life."


class Kind(NamedTuple):
    """The probability of each kind."""

    fact: float
    style: float
    """A standing instruction on how to answer."""
    forget: float
    pretend: float
    none: float

    @property
    def news(self) -> float:
        return self.fact + self.style


def kind_of(sentence: str, meaning: Meaning) -> Kind:
    if is_english(sentence):
        if (features := english_features(sentence, meaning)) is not None:
            return Kind(*linear.predict("sentence", features))
        return Kind(*linear.predict("sentence by words", word_features(sentence)))
    if (features := multilingual_features(sentence, meaning)) is not None:
        return Kind(*linear.predict("sentence in any language", features))
    # With nothing to read it by, a statement is left to the chat model.
    return Kind(0, 0, 0, 0, 1) if is_question(sentence) else Kind(0.6, 0, 0, 0, 0.4)


def odds_of_passing(note: str, meaning: Meaning) -> float:
    """That a note tells only of this moment or this conversation, as "User needs help with an essay" does."""
    features = english_features(note, meaning)
    return 0 if features is None else linear.predict("note", features)[1]


def word_features(sentence: str) -> Vectors:
    tokens = ["^", *words(sentence), "?" if is_question(sentence) else "$"]
    shape = [token if token in FUNCTION_WORDS or token in "^?$" else "_" for token in tokens]
    return linear.hashed([*map(stem, tokens), *map(" ".join, pairwise(tokens)), *map("~".join, pairwise(shape))])


def english_features(sentence: str, meaning: Meaning) -> Vectors | None:
    vectors, inference = meaning.embed([sentence]), meaning.infer(sentence, _PROBE)
    if vectors is None or inference is None:
        return None
    return np.concatenate([word_features(sentence), vectors[0], inference.features])


def multilingual_features(sentence: str, meaning: Meaning) -> Vectors | None:
    vectors = meaning.embed([sentence], multilingual=True)
    return None if vectors is None else np.append(vectors[0], np.float32(is_question(sentence) / 2))
