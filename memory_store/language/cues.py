"""Wording that signals what a sentence does: ask to keep or to forget."""

import re
from typing import NamedTuple

from ltm.memory_store.language.words import expand_contractions

_REMOVING = "forget delete remove erase wipe scrub drop clear purge discard scratch strike unlearn"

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


class Forget(NamedTuple):
    opening: str
    named: str
    """The words that name the thing."""
    rest: str
    """What follows them, up to the next "Forget"."""


def asks_to_keep(sentence: str) -> bool:
    sentence = expand_contractions(sentence)
    is_a_question = re.match(r"(do|did|how|what|where)\b(?! not)", sentence, re.IGNORECASE)
    return bool(_KEEP.search(sentence)) and not _DO_NOT_KEEP.search(sentence) and not is_a_question


def asks_to_forget(sentence: str) -> bool:
    sentence = expand_contractions(sentence)
    return bool(_REMOVE.search(sentence) or _DO_NOT_KEEP.search(sentence))


def each_forget(message: str) -> list[Forget]:
    """Each plain "Forget ...", whatever is meant by it."""
    matches = list(_FORGET_THIS.finditer(message))
    ends = [*(match.start() for match in matches[1:]), len(message)]
    return [
        Forget(message[match.start() : match.start(1)], match[1], message[match.end() : end])
        for match, end in zip(matches, ends, strict=False)
    ]
