"""Whether words were said, letter for letter. What they mean plays no part."""

import re
from datetime import date
from functools import lru_cache

from ltm.memory_store.language.dates import anchor_dates
from ltm.memory_store.language.spelling import folded, occurs
from ltm.memory_store.language.words import COMMON_WORDS, DENIALS, NEGATIONS, among, stem, words
from ltm.memory_store.records import NEXT_MESSAGE, Turn

# How a fact names the user. The user does not.
SUBJECT = re.compile(
    r"\b(?:user|usu[aá]ri[oa]|utilisat\w+|(?:be)?nutzer\w*|utente|gebruiker|użytkowni\w+|kullanıcı\w*|пользовател\w+)\b"
    r"|用户|ユーザーは?|^我|^私は|사용자\w*|उपयोगकर्ता|المستخدم",
    re.IGNORECASE,
)
# Left out of a fact, these would change what it says or whom it is about.
_NEVER_SKIPPED = DENIALS | NEGATIONS | frozenset("he she they you his her their your if would could might".split())
# What follows one of these may be quoted or pasted.
_SET_OFF = re.compile(r'[:：](?![\d/])|\n|["“„«「]|```')
_READ_CHARS = 2_000
_CLAUSE = re.compile(r"(?:[^.,;!?？。，、]|(?<=\d)[.,](?=\d))+[?？]?")


def was_said(quote: str, said: str) -> bool:
    """Case, accents and punctuation may differ, and an ellipsis may stand for words left out."""
    pieces = [piece.strip() for piece in re.split(r"\.\.\.|…", quote) if piece.strip(" []")]
    text = folded(said)
    return bool(pieces) and all(occurs(folded(piece), text) if folded(piece) else piece in said for piece in pieces)


def keywords(text: str) -> list[str]:
    """The stems of its words, in order, without those that any fact may have."""
    return [stem(word) for word in words(SUBJECT.sub(" ", text)) if word not in COMMON_WORDS]


def is_in_own_words(fact: str, turn: Turn) -> bool:
    """Whether the fact has the words of a statement of the user's, in their order, from its first word on."""
    wanted = _spoken(anchor_dates(fact, turn.at.date()))
    return bool(wanted) and any(
        len(said) >= len(wanted)
        and all(map(_is_same_word, wanted, said))
        and _NEVER_SKIPPED.isdisjoint(said[len(wanted) :])
        for said in _statements(turn.said, turn.at.date())
    )


@lru_cache(maxsize=1)
def _statements(said: str, today: date) -> list[list[str]]:
    found: list[list[str]] = []
    for message in said.split(NEXT_MESSAGE):
        for clause in _CLAUSE.findall(anchor_dates(_SET_OFF.split(message, 1)[0][:_READ_CHARS], today)):
            # In "I row and play the oboe", both are said of the user.
            goes_on = re.match(r"(?i)\s*i\b(?!.*\b(?:my|not|never)\b)(?!.*n['’]?t\b)", clause)
            joint = " (?:and|but) " if goes_on else r" (?:and|but) (?=(?i:i|my)\b)"
            found += [] if clause.endswith(("?", "？")) else map(_spoken, re.split(joint, clause.strip()))
    return found


def _spoken(text: str) -> list[str]:
    return [word for word in words(SUBJECT.sub(" ", text)) if word in _NEVER_SKIPPED or word not in COMMON_WORDS]


def _is_same_word(first: str, second: str) -> bool:
    return among(stem(first), frozenset([stem(second)]))
