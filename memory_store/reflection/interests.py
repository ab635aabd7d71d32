"""Finds the topics that the user brings up again and again, and that no fact names yet."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ltm.memory_store.language.voice import is_past, own_sentences
from ltm.memory_store.language.words import COMMON_WORDS, content, is_english, is_negative, stem
from ltm.memory_store.records import Fact, Message
from ltm.memory_store.search.embedder import TextEncoder

CONVERSATIONS_NEEDED = 3
_MOST_PROPOSED = 5
_CANDIDATES_WEIGHED, _SENTENCES_WEIGHED = 300, 8
_OPENING_CHARS = 600
_CENTRAL = 0.45
_VAGUE = 0.5
# A word near these says how something is asked, not what about.
_NO_TOPICS = (
    "question|help|explain|write|idea|suggest|thing|good|time|today|week|morning|problem|need|thanks|work|make|example"
    "|list|short|summary|fix|plan|start|people|year|money|home|new|old|big|difference|message|text|error|day|weekend"
).split("|")


def interests(said: Sequence[Message], facts: Sequence[Fact], encoder: TextEncoder) -> list[str]:
    """Facts to propose. A topic must be what its sentences are about, which takes the embedding model to tell."""
    mentions: defaultdict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    spellings: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for message in said:
        for sentence in own_sentences(message.text[:_OPENING_CHARS]):
            for phrase in _phrases(sentence) if is_english(sentence) and not is_negative(sentence) else ():
                key = tuple(stem(word.lower()) for word in phrase.split())
                mentions[key][message.session] = sentence
                spellings[key][phrase] += 1
    known = frozenset().union(*(content(fact.text) for fact in facts))
    recurring = [key for key, found in mentions.items() if len(found) >= CONVERSATIONS_NEEDED and not known >= set(key)]
    scored = []
    for key in sorted(recurring, key=lambda key: -len(mentions[key]))[:_CANDIDATES_WEIGHED]:
        ((phrase, _),) = spellings[key].most_common(1)
        sentences = list(mentions[key].values())[-_SENTENCES_WEIGHED:]
        vectors = encoder.embed([phrase, *sentences, *_NO_TOPICS])
        if vectors is None:
            return []
        closeness = vectors[1:] @ vectors[0]
        if closeness[: len(sentences)].mean() >= _CENTRAL and closeness[len(sentences) :].max() < _VAGUE:
            scored.append((float(closeness[: len(sentences)].mean()) * len(mentions[key]) ** 0.5, key, phrase))
    chosen: dict[str, tuple[str, ...]] = {}
    for _, key, phrase in sorted(scored, reverse=True):
        sentences = list(mentions[key].values())
        if not any(
            2 * sum(s in mentions[other].values() for s in sentences) > len(sentences) for other in chosen.values()
        ):
            chosen[phrase] = key
    return [f"User is interested in {phrase}" for phrase in chosen][:_MOST_PROPOSED]


def _phrases(sentence: str) -> Iterator[str]:
    """Words, and pairs of words, that could name a topic."""
    tokens = re.findall(r"[^\W_]+(?:['’+#-]+[^\W_]*)?|[^\w\s]", sentence[:1].lower() + sentence[1:])
    usable = [
        token
        if re.fullmatch(r"[^\W\d_][\w+#-]{2,}", token) and token.lower() not in COMMON_WORDS and not is_past(token)
        else ""
        for token in tokens
    ]
    yield from filter(None, usable)
    yield from (f"{first} {second}" for first, second in pairwise(usable) if first and second)
