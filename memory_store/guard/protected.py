"""Allergies and medication, by a short word list. It is a second line of defence: it can only make ltm ask."""

import re
from collections.abc import Sequence

from ltm.memory_store.guard.quotes import keywords
from ltm.memory_store.language.spelling import is_a_typo
from ltm.memory_store.language.words import DENIALS, among, particulars, topics, words

ALLERGY = r"all?[eé]r[gj]|intol[eé]ran|uczul|anaphyla|co?eliac|аллерг|过敏|過敏|アレルギ|알레르기"
_MEDICATION = (
    r"medica[tcç]|m[eé]dicament|medikament|medicij|\bmeds\b|prescri|\bpills?\b|\btablets\b|tabletten|pastilla"
    r"|epi-?pen|antidepress|antibiot|blood thinner|\bdos(?:e|age)\b|\d ?(?:mg|mcg|µg|iu|мг)\b"
    r"|inhaler|insulin|таблетк|лекарств|服用|药|薬|복용"
)
_TAKES = (
    r"\b(?:takes|taking|(?<=user )is on|toma|prend|nimmt|prende|slikt|bierze|принимает)\b"
    r"(?! (?:the|an?|their|his|her|care|part|el|la|le|les|un|une|des|den|die|das"
    r"|holiday|vacation|leave|call|nights|sabbatical|probation|\w+ (?:lessons|classes|leave|shifts|plan))\b)"
)
_DRUG = r"(?<=\w\w)(?:pril|olol|statin|sartan|formin|azole|azepam|oxetine|traline|pram|cillin|umab|farin|oxine)\b"
_PROTECTED = re.compile(f"{ALLERGY}|{_MEDICATION}|{_TAKES}|{_DRUG}", re.IGNORECASE)
# What is said of any allergy or drug, and so names none.
_GENERIC = re.compile(
    rf"\b\w*(?:{ALLERGY}|{_TAKES})\w*"
    r"|\b(?:severe\w*|mild\w*|daily|every|day|morning|night|evening|twice|mg|mcg|gegen)\b|\d+",
    re.IGNORECASE,
)
_ANOTHER = re.compile(
    r"(?i)\b(?:s?he|his|her|son|daughter|kids?|child|baby|wife|husband|partner|m[ou]m|mother|dad|father|sister|brother"
    r"|friend|mate|dog|cat)s?\b"
)
_NEXT_ITEM = re.compile(r"[,;、，/&]| (?:and|und|et|y|e|i|и|or) ")
_PURPOSE = re.compile(r" (?:for|to treat|because|para|pour|wegen) .*")


def is_protected(fact: str) -> bool:
    return bool(_PROTECTED.search(fact))


def names_all_of(fact: str, said: str, successors: Sequence[str]) -> bool:
    """Whether the user names an item of the fact, and each other item is named too or lives on in a new fact."""
    spoken, kept = frozenset(keywords(said)), frozenset(keywords(" ".join(successors)))
    if not is_protected(fact):  # a pinned one
        about = frozenset(word for word in topics(fact) & frozenset(keywords(fact)) if not word.isdigit())
        return bool(_found(particulars(fact), spoken)) or 2 * len(_found(about, spoken)) > len(about)
    if _ANOTHER.search(said) and not _ANOTHER.search(fact) and "i" not in words(said):
        return False  # "my son isn't allergic to penicillin" does not name the user's allergy
    items = list(filter(None, map(_naming, _items(fact))))
    named = [item for item in items if _found(item, spoken)]
    return bool(named) and all(item in named or _found(item, kept) for item in items)


def only_adds_to(fact: str, successor: str) -> bool:
    """As a list does that has grown by one item."""
    old, new = (words(_NEXT_ITEM.sub(" ", text)) for text in (fact, successor))
    return new[: len(old)] == old and DENIALS.isdisjoint(new[len(old) :])


def _items(fact: str) -> list[str]:
    """In "User's son Ivo is allergic to eggs and nuts", they are the eggs and the nuts."""
    mark = _PROTECTED.search(fact)
    assert mark
    rest = _PURPOSE.sub("", fact[fact.rfind(" ", 0, mark.start()) + 1 :])
    opens_the_list = _GENERIC.match(rest) and _naming(rest)
    return _NEXT_ITEM.split(rest if opens_the_list else _PURPOSE.sub("", fact))


def _naming(item: str) -> frozenset[str]:
    specific = _GENERIC.sub(" ", item) if item.isascii() or " " in item.strip() else re.sub(ALLERGY, " ", item)
    found = frozenset(keywords(specific)) & topics(specific)
    return found or (frozenset(keywords(item)) if re.search("(?i)co?eliac", item) else found)


def _found(item: frozenset[str], others: frozenset[str]) -> list[str]:
    def is_spelled_alike(word: str, other: str) -> bool:
        return (len(other) > 3 and word.startswith(other)) or is_a_typo(word, other)  # "levo" names levothyroxine

    return [word for word in item if among(word, others) or any(is_spelled_alike(word, other) for other in others)]
