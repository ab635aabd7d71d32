"""Cuts a long text into passages, and picks the sentences that stand for it."""

import re
import textwrap
from collections import Counter

from ltm.memory_store.language.words import content

PASSAGE_CHARS = 400
LONG_CHARS = 500
"""A message is summarised past this length."""
_SUMMARY_CHARS = 300
_SENTENCES_WEIGHED = 400
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|(?<=[。！？])|\n\s*")


def sentences(text: str, longest: int = PASSAGE_CHARS) -> list[str]:
    found: list[str] = []
    for sentence in filter(None, map(str.strip, _SENTENCE_END.split(text))):
        found += [sentence] if len(sentence) <= longest else _wrapped(sentence, longest)
    return found


def passages(text: str) -> list[str]:
    """Runs of whole sentences, each short enough for one vector to tell what it says."""
    if len(text) <= PASSAGE_CHARS:
        return [text]
    found: list[str] = []
    for sentence in sentences(text):
        if found and len(found[-1]) + len(sentence) < PASSAGE_CHARS:
            found[-1] += f" {sentence}"
        else:
            found.append(sentence)
    return found


def ends(items: list[str], each: int) -> list[str]:
    """The first and the last few. People put their point before or after a paste."""
    return items if len(items) <= 2 * each else items[:each] + items[-each:]


def summary(text: str) -> str:
    """The opening sentence and those that best cover the words which recur, in their order. It invents nothing."""
    if len(text) <= LONG_CHARS:
        return text
    candidates = {each: content(each) for each in ends(sentences(text, _SUMMARY_CHARS // 2), _SENTENCES_WEIGHED // 2)}
    weights = Counter(word for words in candidates.values() for word in words)
    chosen: set[str] = set()
    room, best = _SUMMARY_CHARS, next(iter(candidates))
    while best:
        chosen.add(best)
        room -= len(best) + 1
        for word in candidates[best]:
            del weights[word]
        fitting = (each for each in candidates if each not in chosen and len(each) <= room)
        best = max(fitting, key=lambda each: sum(weights[w] for w in candidates[each]) / (len(each) + 60), default="")
    return " ".join(each for each in candidates if each in chosen)


def _wrapped(text: str, width: int) -> list[str]:
    # textwrap takes quadratic time on one endless word.
    blocks = (text[start : start + 20 * width] for start in range(0, len(text), 20 * width))
    return [line for block in blocks for line in textwrap.wrap(block, width, break_on_hyphens=False)]
