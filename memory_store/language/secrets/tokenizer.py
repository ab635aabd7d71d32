"""Cuts a text into words and marks, and tells how each is written."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

_UNSPACED = "\u3000-\u30ff\u3400-\u9fff\uac00-\ud7a3\uff00-\uffef"
_APART = rf"\s\"'`“”„‘’«»=:,;()\[\]{{}}<>|{_UNSPACED}"
# ? and & belong to a password, unless they begin a URL's parameter.
_WORD = re.compile(
    rf"\[secret\]|(?:[^{_APART}?&]|[?&](?![\w-]{{1,40}}=)|(?<=[^\W\d])['’](?=[^\W\d]))++(?:=++(?![^\s\"',;&]))?"
    rf"|[\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3]+|\n|\S"
)
_PART = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")
_FORMS = {
    "year": r"(19|20)\d\d",
    "date": r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?/\d\d(\d\d)?",
    "round": r"[1-9]\d*000",
    "number": r"\d+",
    "version": r"[v^~]?\d{1,3}(\.\d{1,3}){1,3}(-\w+)?",
    "amount": r"[$£€¥#+][\d.]+k?|[\d.]+([a-zA-Z]{1,3}|%|€)|\d+-[a-z]+",
    "grouped": r"\d+([-./]\d+)+",
    "variable": r"[$%]\w+%?",
    "constant": r"[A-Z][A-Z\d]*(_[A-Z\d]+)+",
    "flag": r"--?[a-zA-Z][a-z-]*",
    "address": r"[\w.+-]+@[\w-]+(\.\w+)+",
    "path": r"[~.]*/[a-z\d_./-]*|[\w-]+\.[a-z]{2,4}(/.*)?",
    "word": r"[^\W\d_A-Z]+(['’][a-z]+)?",
    "title": r"[^\W\d_a-z][^\W\d_A-Z]*(['’][a-z]+)?",
    "capitals": r"[A-Z]+",
    "hyphenated": r"[^\W\d_]+(-[^\W\d_]+)+",
    "name": r"_*[a-zA-Z][a-z]*([._]+[a-zA-Z]+|[A-Z][a-z]{2,})+",
    "uuid": r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
    "hex": r"(0x)?[\da-f]{12,}",
    "serial": r"[A-Z\d]+([-/][A-Z\d]+)*",
    "numbered word": r"[^\W\d_]{2,}[-_]?\d+",
    "mark": r"[\W_]+|\[secret\]",
}
_FORM = re.compile("|".join(f"(?P<{name.replace(' ', '_')}>{form})$" for name, form in _FORMS.items()))
_FAMILIES = {
    **dict.fromkeys(("word", "title", "capitals", "hyphenated"), "word"),
    **dict.fromkeys(("year", "round", "number", "grouped"), "number"),
    **dict.fromkeys(("variable", "constant", "name", "path", "address", "flag"), "name"),
    **dict.fromkeys(("date", "version", "amount"), "amount"),
    **dict.fromkeys(("hex", "uuid", "random"), "random"),
}
_LONGEST_READ = 100
_LENGTHS = (1, 2, 3, 4, 5, 6, 8, 11, 15, 23, 35)


class Word(NamedTuple):
    plain: str
    """In lower case; or its form, if it is no ordinary word."""
    form: str
    family: str
    size: int
    parts: tuple[str, ...]
    label: str
    """The kind of secret that it may name."""
    outline: str


class Token(NamedTuple):
    start: int
    end: int
    word: Word


def tokens_of(text: str) -> Iterator[Token]:
    for match in _WORD.finditer(text):
        start, end = match.span()
        written = _without_its_stop(match[0])
        yield Token(start, start + len(written), _word(written[:_LONGEST_READ]))
        if start + len(written) < end:
            yield Token(start + len(written), end, _word(text[end - 1]))


def distinct_words(text: str) -> Iterator[Word]:
    return (_word(_without_its_stop(each)[:_LONGEST_READ]) for each in set(_WORD.findall(text)))


def _without_its_stop(written: str) -> str:
    return written.rstrip(".!?…*") or written


@lru_cache(maxsize=20_000)
def _word(written: str) -> Word:
    match = _FORM.match(written)
    pieces = _PART.findall(written)
    form = match.lastgroup or "" if match else "symbols" if re.search(r"[^\w.-]", written) else "mixed"
    is_jumbled = len(written) >= 12 and len(pieces) >= 5 and sum(len(piece) <= 2 for piece in pieces) >= 4
    if (is_jumbled and form in ("symbols", "mixed", "serial", "name")) or (form == "serial" and len(written) >= 16):
        form = "random"
    family = _FAMILIES.get(form, "mark" if form == "mark" else "made up")
    parts = () if family in ("random", "mark") else tuple(piece.casefold() for piece in pieces if not piece.isdigit())
    is_plain = family in ("word", "mark") or form == "flag"
    outline = re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "0", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", written))))
    size = sum(len(written) > length for length in _LENGTHS)
    plain = written.casefold() if is_plain else form
    label = "" if form == "mark" else _label((written.casefold(), *parts[::-1]))
    return Word(plain, form, family, size, parts, label, outline[:6])


def _label(parts: tuple[str, ...]) -> str:
    whole, inside = _labels()
    if kind := next((whole[part] for part in parts if part in whole), ""):
        return kind
    found = inside.search(parts[0])
    return whole[found[0]] if found else ""


@cache
def _labels() -> tuple[dict[str, str], re.Pattern[str]]:
    lines = Path(__file__).with_name("labels.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.split(":") for line in lines if not line.startswith("#"))
    kinds = {word.casefold(): kind for kind, words in rows for word in words.split()}
    inside = "|".join(word[1:] for word in kinds if word.startswith("*"))
    return {word.removeprefix("*"): kind for word, kind in kinds.items()}, re.compile(inside)
