"""Whether the user's words are grounds for an old fact to go, and for which of its claims."""

import re
from collections.abc import Sequence

from ltm.memory_store.language.attributes import MANY_AT_ONCE, attribute_of, words_for
from ltm.memory_store.language.claims import USER, Claim, claims, identity
from ltm.memory_store.language.cues import adds_more, asks_to_forget, asks_to_keep, marks_change, what_to_forget
from ltm.memory_store.language.voice import clauses, is_past, is_question, own_sentences
from ltm.memory_store.language.words import content, is_english, is_negative, shared, topics, words
from ltm.memory_store.meaning import Meaning, similarities
from ltm.memory_store.turn import Turn

_RELATED, _ALIKE = 0.22, 0.4
_FAINTLY_RELATED = 0.05
_EVERYTHING = re.compile(
    r"\b(everything|all( of it| you know| my| your| memor\w+)?|whole memory)\b(?! about (?!me\b))", re.IGNORECASE
)


class Grounds:
    def __init__(self, turn: Turn, meaning: Meaning) -> None:
        self._meaning = meaning
        self._own = [s for line in turn.earlier if line.speaker == "user" for s in own_sentences(line.text)]
        self._own += own_sentences(turn.said)
        asked = own_sentences(turn.earlier[-1].text) if turn.earlier else []
        self._last_asked = list(filter(is_question, asked))[-1:]

    def was_said(self, quote: str) -> bool:
        """Whether the user said these words in their own voice. An ellipsis may stand for words left out."""
        said, unspaced = f" {' '.join(words(' '.join(self._own)))} ", "".join(self._own)
        pieces = [piece.strip() for piece in re.split(r"\.\.\.|…", quote) if words(piece)]
        return bool(pieces) and all(
            f" {' '.join(words(p))} " in said or (not p.isascii() and p in unspaced) for p in pieces
        )

    def justify(self, old: str, quote: str, additions: list[str], rivals: Sequence[str]) -> bool:
        """`additions` are the facts drawn from the same words, and `rivals` all the facts that they might mean."""
        if any(content(old) <= content(new) and is_negative(old) == is_negative(new) for new in additions):
            return True  # merged into a fuller fact, so nothing is lost
        spoken = self._spoken(quote)
        if not is_english(spoken[0]) or any(map(asks_to_forget, spoken)):
            is_sweeping = any(asks_to_forget(s) and _EVERYTHING.search(s) for s in spoken)
            return is_sweeping or self._is_about(old, spoken, additions) or self._is_nearest(old, spoken[0], rivals)
        return not _cannot_outdate(old, spoken, additions) and self._is_about(old, spoken, additions)

    def succeeds(self, old: str, quote: str, new: str) -> bool:
        """Whether `new` is the next version of `old`. What the user asked to forget has none: it must not live on."""
        if any(what_to_forget(sentence) for sentence in self._spoken(quote)):
            return False
        asks = asks_to_forget(quote) or not is_english(quote)
        is_alike = bool(shared(topics(old), topics(new)) or shared(_attribute_nouns([old]), _attribute_nouns([new])))
        closeness = None if is_alike else similarities(self._meaning, old, [new])
        return is_alike or (closeness[0] >= (_ALIKE if asks else _RELATED) if closeness else not asks)

    def untouched(self, old: str, quote: str, additions: list[str]) -> list[Claim]:
        """The claims of a compound fact that the user did not speak of, and that no addition carries on."""
        parts, spoken = claims(old), " ".join(self._spoken(quote))
        if len(parts) == 1 or (
            not additions and shared(content(spoken), frozenset().union(*identity(parts[0].subject)))
        ):
            return []
        heard = content(" ".join([spoken, *additions])) | _attribute_nouns(additions)

        def marks(part: Claim) -> frozenset[str]:
            siblings = frozenset().union(*(content(other.predicate) for other in parts if other is not part))
            return (content(part.predicate) | words_for(part) - content(part.text)) - siblings

        left = [part for part in parts if not shared(marks(part), heard)]
        return left if len(left) < len(parts) else []

    def _spoken(self, quote: str) -> list[str]:
        quoted = f" {' '.join(words(quote))} "
        spoken = [s for s in self._own if (text := f" {' '.join(words(s))} ") in quoted or quoted in text]
        spoken = spoken or [s for s in self._own if content(s) & content(quote)] or [quote]
        # "Forget that" and "No, not any more" take their subject from what came just before.
        return spoken + self._own[-3:] + self._last_asked if len(topics(" ".join(spoken))) <= 1 else spoken

    def _is_about(self, old: str, spoken: list[str], additions: list[str]) -> bool:
        news = [*spoken, *additions]
        spoken_of = frozenset().union(*map(topics, news)) | _attribute_nouns(additions)
        if shared(spoken_of, frozenset().union(*map(words_for, claims(old)))):
            return True
        parts = {old, *(claim.text for claim in claims(old))}
        closeness = [close for part in parts for close in similarities(self._meaning, part, news) or []]
        if closeness:
            return max(closeness) >= _RELATED
        # With nothing to compare meanings by, the quote has to be enough wherever words cannot tell.
        cannot_tell = not additions or not all(map(is_english, [old, *news]))
        return cannot_tell or any(content(old) & content(text) for text in news)

    def _is_nearest(self, old: str, request: str, rivals: Sequence[str]) -> bool:
        """A request to forget may name a fact only faintly."""
        closeness = similarities(self._meaning, request, [old, *rivals])
        return closeness is not None and closeness[0] >= max(_FAINTLY_RELATED, *closeness)


def _attribute_nouns(facts: list[str]) -> frozenset[str]:
    return frozenset().union(*(words_for(claim) - content(claim.text) for fact in facts for claim in claims(fact)))


def _cannot_outdate(old: str, spoken: list[str], additions: list[str]) -> bool:
    """Words that only ask, repeat, add to a list or speak of someone else, however close their topic."""
    said = " ".join(part for sentence in spoken for part in clauses(sentence) if not is_question(part))
    turns_around = is_negative(said) != is_negative(old) and not asks_to_keep(said)
    is_called_off = bool(re.search(r"s off\W*$", said))
    has_changed = marks_change(said) or turns_around or is_called_off or any(map(is_past, words(said)))
    if not additions:
        return not has_changed
    was, now = claims(old), [claim for fact in additions for claim in claims(fact)]
    owners = {attribute.owner if (attribute := attribute_of(claim)) else claim.subject for claim in now}
    is_the_users = all(claim.subject == USER for claim in was)
    if is_the_users and USER not in owners and not any(shared(content(owner), content(old)) for owner in owners):
        return not any(word in words(said) for word in ("i", "we")) and any(map(attribute_of, now))
    if adds_more(said) and not turns_around and not any(map(attribute_of, was)):
        return True
    lists = {match[0] for claim in was if (match := MANY_AT_ONCE.match(claim.predicate))}
    is_a_new_count = any(re.sub(r"\d+", "", old) == re.sub(r"\d+", "", new) for new in additions)
    adds_to_it = all(claim.predicate.startswith(tuple(lists)) for claim in now) and not is_a_new_count
    return adds_to_it and not has_changed and not is_negative(said)
