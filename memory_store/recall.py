"""Picks the facts that bear on a text, within a budget of tokens."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from ltm.memory_store.language.words import content, is_english, topics
from ltm.memory_store.meaning import Meaning, without_subject
from ltm.memory_store.records import Fact

RELEVANT = 0.2
_KEYWORD_WEIGHT = 0.3
_PIECE_CHARS = 600
_PIECES_AT_EACH_END = 3


def estimate_tokens(text: str) -> int:
    """Errs on the high side, and needs no tokenizer. Digits, symbols and other scripts cost more than letters."""
    data = text.encode(errors="replace")
    dear = len(data.translate(None, b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ "))
    return math.ceil((len(data) - dear) / 3.8 + dear)


def within_budget(facts: Iterable[Fact], budget: int) -> list[Fact]:
    """The first facts that fit. One that is too long is passed over, so that it hides none of the rest."""
    chosen = []
    for fact in facts:
        if budget < 4:
            break
        if (cost := estimate_tokens(fact.text) + 2) <= budget:
            chosen.append(fact)
            budget -= cost
    return chosen


def related(facts: Sequence[Fact], text: str, meaning: Meaning, at_least: float = RELEVANT) -> list[Fact]:
    """The facts that bear on `text` by meaning or by keyword, best first."""
    pieces = [text[start : start + _PIECE_CHARS] for start in range(0, len(text), _PIECE_CHARS)]
    del pieces[_PIECES_AT_EACH_END:-_PIECES_AT_EACH_END]  # people put their point before or after a paste
    if not facts or not text.strip():
        return []
    scores = _keyword_scores(facts, content(" ".join(pieces)))
    texts = pieces + [without_subject(fact.text) for fact in facts]
    vectors = meaning.embed(texts, multilingual=not is_english(pieces[0]) or _mostly_foreign(facts))
    if vectors is None:
        scores = [score + at_least if score else 0 for score in scores]
    else:
        closeness = (vectors[len(pieces) :] @ vectors[: len(pieces)].T).max(1)
        scores = [score + float(close) for score, close in zip(scores, closeness, strict=True)]
    ranked = sorted(zip(scores, facts, strict=True), key=lambda pair: -pair[0])
    return [fact for score, fact in ranked if score >= at_least]


def working_set(facts: Sequence[Fact], text: str, meaning: Meaning, budget: int) -> list[Fact]:
    """All of memory while it fits the budget, and after that the part that bears on `text`, in the file's order."""
    if len(within_budget(facts, budget)) == len(facts):
        return list(facts)
    chosen = {fact.id for fact in within_budget(related(facts, text, meaning), budget)}
    return [fact for fact in facts if fact.id in chosen]


def _mostly_foreign(facts: Sequence[Fact]) -> bool:
    newest = facts[-50:]
    return 5 * sum(not is_english(fact.text) for fact in newest) >= len(newest)


def _keyword_scores(facts: Sequence[Fact], asked: frozenset[str]) -> list[float]:
    """A word counts for more the fewer facts hold it."""
    found = [asked & content(fact.text) for fact in facts]
    holders = Counter(word for words in found for word in words)
    weights = {word: count**-0.25 * (1 if topics(word) else 0.3) for word, count in holders.items()}
    return [_KEYWORD_WEIGHT * min(1.0, sum(weights[word] for word in words)) for words in found]
