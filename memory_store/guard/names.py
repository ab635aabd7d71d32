"""Whether each name in a new fact is in the text that it came from. A name is known by its capital."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from itertools import pairwise

from ltm.memory_store.guard.quotes import SUBJECT
from ltm.memory_store.language.calendar_words import calendar_of, meaning_of
from ltm.memory_store.language.dates import MONTHS, WEEKDAYS
from ltm.memory_store.language.spelling import common_opening, folded, is_a_typo, spaced
from ltm.memory_store.language.words import COMMON_WORDS

_WORD = re.compile(r"[^\W\d_]+")
_OPENS_A_SENTENCE = re.compile(r"^\W*$|[.!?:] $")
# German gives every noun a capital, so there a name is known by the word before it.
_GERMAN = re.compile(r"(?i:nutzer)|\b(?:der|ist|und|mit|für|ein|eine[nmr]?|wohnt|arbeitet|heißt)\b")
_BEFORE_A_GERMAN_NAME = re.compile(r"\b(?:in|bei|aus|nach|namens|heißt) $")
_NO_NAMES = frozenset("am pm utc gmt usd eur gbp chf jpy inr phd msc bsc ma ba tv pc id ai c f i dr mr mrs".split())
_LATIN = re.compile("[a-z]")


def unsaid_name(fact: str, source: str, today: date) -> str | None:
    """The first one that is not there, allowing for case, a typo, an ending and an abbreviation."""
    for name in _names(fact):
        rest = [word for word in name if not _is_a_likely_day(word, source, today)]
        if rest and not _is_in(rest, source):
            return " ".join(rest)
    return None


def _names(fact: str) -> Iterator[list[str]]:
    is_german, fact = bool(_GERMAN.search(fact)), SUBJECT.sub("x", spaced(fact))
    name: list[str] = []
    end = 0
    for word in _WORD.finditer(fact):
        before = fact[max(word.start() - 20, 0) : word.start()]
        is_capitalised = not word[0].islower() and word[0] != word[0].lower() and not before[-1:].isdigit()
        is_one = is_capitalised and word[0].casefold() not in _NO_NAMES and not _OPENS_A_SENTENCE.search(before)
        if name and is_one and fact[end : word.start()] == " " and not is_german:
            name.append(word[0])
        else:
            yield from [name] if name else []
            name = [word[0]] if is_one and (not is_german or _BEFORE_A_GERMAN_NAME.search(before)) else []
        end = word.end()
    yield from [name] if name else []


def _is_a_likely_day(word: str, source: str, today: date) -> bool:
    """Whether it is a weekday or a month that the source names in any language, or that one of its dates has."""
    if (meaning := meaning_of(word)) is None:
        return False
    calendar = calendar_of(source, today)
    days = [day for day in calendar.days() if day != today or calendar.spans]
    if meaning in WEEKDAYS:
        return WEEKDAYS.index(meaning) in {*calendar.weekdays, *(day.weekday() for day in days)}
    month = MONTHS.index(meaning.title()) + 1
    in_digits = re.search(rf"(?<!\d)(\d\d?[./-]0?{month}|0?{month}[./-]\d\d?)(?!\d)", source)
    months = {*(calendar.months or [today.month]), *(day.month for day in days)}
    return calendar.is_vague or bool(in_digits) or month in months


def _is_in(name: list[str], source: str) -> bool:
    """Of a name of several words, the last is enough: "excel" is Microsoft Excel."""
    said, initials = _words_of(source)
    last, whole = folded(name[-1]), folded("".join(name)).replace(" ", "")
    capitals = folded("".join(letter for letter in "".join(name) if letter.isupper()))
    is_translated = any(bool(_LATIN.match(word)) != bool(_LATIN.match(last)) for word in said if word.isalpha())
    return (
        is_translated  # code cannot compare a name across scripts
        or (name[-1].isupper() and len(last) > 1 and last in initials)
        or any(_is_a_form_of(last, word) or _abbreviates(word, whole, capitals) for word in said)
    )


@lru_cache(maxsize=4)
def _words_of(source: str) -> tuple[frozenset[str], str]:
    """Also each two words as one, for "java script"."""
    words = spaced(folded(re.sub("['’]", " ", source))).split() + folded(source).split()
    joined = map("".join, pairwise(words))
    letters = (letters for word in words for letters in _WORD.findall(word))
    initials = "".join(word[0] for word in words if word not in COMMON_WORDS)
    return frozenset([*words, *letters, *(f"+{pair}" for pair in joined)]), initials


def _is_a_form_of(name: str, word: str) -> bool:
    if word.startswith("+") or word in COMMON_WORDS:
        return name == word.removeprefix("+")
    same = common_opening(name, word)
    has_another_ending = same >= 6 or same == len(name) >= 3 or (same >= 4 and max(len(name), len(word)) - same <= 3)
    is_clipped = same == len(word) >= 3 or (same >= 4 and word[same:] in ("y", "ly", "ie", "s"))
    is_inflected = same >= max(len(name) - 1, 2) and len(word) - same <= 2 and not word.isascii()
    return name == word or has_another_ending or is_clipped or is_inflected or is_a_typo(name, word)


def _abbreviates(word: str, name: str, capitals: str) -> bool:
    """As "vscode", "nyc", "ldn" and "k8s" do."""
    if word.startswith("+"):
        return word[1:] == name
    if len(capitals) > 1 and word.startswith(capitals) and len(word) <= len(capitals) + 1 and word not in COMMON_WORDS:
        return True
    is_consonants = re.fullmatch("[a-z][b-df-hj-np-tv-z]{1,3}", word) and word not in COMMON_WORDS
    return (
        word in (name, f"{name[:1]}{len(name) - 2}{name[-1:]}")
        or (len(capitals) > 1 and word == capitals)
        or bool(is_consonants and re.match(".*?".join(word), name))
    )
