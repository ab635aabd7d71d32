"""Wording that signals what a sentence does: ask to keep or to forget, mark a change, or add to a list."""

import re

from ltm.memory_store.language.words import FIRST_PERSON, content, expand_contractions, is_english, stems, words

_REMOVING = "forget delete remove erase wipe scrub drop clear purge discard scratch strike unlearn"
REMOVING = stems(f"{_REMOVING} gone")
CHANGING = stems(
    "moved changed raised upped bumped lowered reduced increased dropped switched pushed cut gone went swapped shifted "
    "replaced ditched traded transferred relocated rescheduled renamed upgraded migrated extended turned instead put"
)

_AS_A_REQUEST = r"(?:^|[.!?,:;-]\s*|\b(?:please|pls|and|also|just|you(?: to)?)\s+)"
_KEEP = re.compile(
    rf"{_AS_A_REQUEST}(?:(?:remember|memori[sz]e|make a note|(?:do not|never) forget)\b(?! (?:when|how|what|me)\b)"
    r"|(?:save|store|note) (?:that|this|down|it|my)\b|keep (?:this|that|it)(?= for me| in mind| on file|:))",
    re.IGNORECASE,
)
_DO_NOT_KEEP = re.compile(
    r"\b(?:not|never|stop|no need to)(?: (?!forget)\w+){0,3} (?:remember|memori[sz]|sav|stor|keep|note|hold|retain)",
    re.IGNORECASE,
)
_FORGET_THIS = re.compile(
    r"(?:^|[.!?]\s+)(?:(?:please|pls|ok|oh|and|also|actually|now|(?:can|could) you),? )*forget (?:about )?([^.!?,]+)",
    re.IGNORECASE,
)
_REMOVE = re.compile(
    rf"(?<!not )(?<!never )\b(?:{'|'.join(_REMOVING.split())}|get rid of|take .{{1,60}} (?:out|off))\b", re.IGNORECASE
)
_ADDS = re.compile(
    r"\b(also|too(?! \w)|as well|another|second|additional|on the side|on top of|both|dual|plus)\b", re.IGNORECASE
)
_CHANGES = re.compile(
    r"\b(now|nowadays|these days|any ?more|no longer|no more|instead|actually|again|after all|turns? out|correction"
    r"|sorry|typo|wrong|switch\w*|chang\w+|swapp\w+|upgrad\w+|replac\w+|finally|officially|at last|from here on"
    r"|update|new)\b",
    re.IGNORECASE,
)
_FOR_A_WHILE = re.compile(
    r"\b(skipp\w+|rental|hire car|borrow\w+|loaner|temporar\w+|just (for )?(this|today|tonight)|back (next|tomorrow)"
    r"|while (my|mine|our|the)\w*|for (the (week\w*|summer)|a (bit|few|couple|week|month)))\b",
    re.IGNORECASE,
)


def asks_to_keep(sentence: str) -> bool:
    sentence = expand_contractions(sentence)
    is_a_question = re.match(r"(do|did|how|what|where)\b(?! not)", sentence, re.IGNORECASE)
    return bool(_KEEP.search(sentence)) and not _DO_NOT_KEEP.search(sentence) and not is_a_question


def asks_to_forget(sentence: str) -> bool:
    sentence = expand_contractions(sentence)
    return bool(_REMOVE.search(sentence) or _DO_NOT_KEEP.search(sentence))


def what_to_forget(message: str) -> str:
    """The words after a plain "Forget ...", or nothing."""
    match = _FORGET_THIS.search(message)
    return match[1] if match else ""


def may_hold_news(said: str) -> bool:
    """False only where that is plain, since a needless look costs a model call and a missed one costs a fact."""
    if not is_english(said) or asks_to_keep(said):
        return True
    one_question = re.fullmatch(r"(what|who|where|when|why|how|which)\b[^.,!?\n]*\??", said, re.IGNORECASE)
    is_impersonal = one_question and FIRST_PERSON.isdisjoint(words(said))
    return bool(content(said) or re.match(r"y", said, re.IGNORECASE)) and not is_impersonal


def marks_change(text: str) -> bool:
    return bool(_CHANGES.search(text))


def adds_more(text: str) -> bool:
    return bool(_ADDS.search(text))


def is_temporary(text: str) -> bool:
    return bool(_FOR_A_WHILE.search(text))
