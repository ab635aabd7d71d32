"""Compares spellings, in any script."""

import re
import unicodedata
from functools import lru_cache
from os.path import commonprefix

from ltm.memory_store.language.words import UNSPACED

_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0652'’ʼ`]")
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0dff])+")
_NO_WORD_BREAKS = re.compile(f"[{UNSPACED}\uac00-\ud7af]+")  # Korean joins particles to its words


def folded(text: str) -> str:
    """Its words in lower case and without accents, with one space between them."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold().replace("ı", "i").replace("\u00ad", "")))
    return " ".join(_WORD.findall(unicodedata.normalize("NFC", plain)))


def occurs(part: str, text: str) -> bool:
    """Whether `text` holds `part` as whole words. Both are folded."""
    unspaced, padded = _searchable(text)
    return part.replace(" ", "") in unspaced if _NO_WORD_BREAKS.search(part) else f" {part} " in padded


@lru_cache(maxsize=4)
def _searchable(text: str) -> tuple[str, str]:
    return text.replace(" ", ""), f" {spaced(text)} "


def spaced(text: str) -> str:
    """With a break between a word and a script that has none, as in "iPhoneを"."""
    return " ".join(_NO_WORD_BREAKS.sub(r" \g<0> ", text).split())


def common_opening(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071 (letters are meant)


def is_a_typo(first: str, second: str) -> bool:
    """After the first letter, one is missing or doubled, or two are swapped. In a longer word, one may be wrong."""
    start = common_opening(first, second)
    one, other = first[start:], second[start:]
    shortest = min(len(first), len(second))
    is_swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    is_missing = one[1:] == other or one == other[1:]
    is_wrong = shortest >= 5 and one[1:] == other[1:]
    return start > 0 and shortest >= 4 and (is_swapped or is_missing or is_wrong)
