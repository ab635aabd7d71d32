"""Puts a new day, month or number into an old claim, so that the claim's other details stay."""

import re

from ltm.memory_store.language.attributes import attribute_of
from ltm.memory_store.language.claims import USER, Claim, same_subject
from ltm.memory_store.language.dates import MONTHS, WEEKDAYS, without_dates
from ltm.memory_store.language.words import content, is_negative, particulars, shared, stems, topics

_DAY = r"\d\d?(?:st|nd|rd|th)?"
VALUES = (
    re.compile(rf"\b(?:{_DAY}(?: of)? (?:{'|'.join(MONTHS)})|(?:{'|'.join(MONTHS)}) {_DAY})\b"),
    re.compile(rf"\b(?:{'|'.join(WEEKDAYS)})(?=s?\b)", re.IGNORECASE),
    re.compile(rf"\b(?:{'|'.join(MONTHS)})\b"),
    re.compile(r"(?<![\w.,:])\d+(?:[.,:]\d+)?"),
)
_CHANGING = re.compile(
    r"\b(up|down|back|forward|from|(mov|chang|rais|upp|lower|reduc|increas|dropp|switch)ed|cut)\b", re.IGNORECASE
)
_OLD, _NEW = r"(?P<old>\w+(?: \w+)?)", r"(?P<new>[A-Z]\w*(?: [A-Z\d]\w*)*|\w+(?=$|[,.!]| (?:now|last|this|a few)\b))"
_SWAPS = (
    re.compile(rf"\b(?:ditched|dropped|swapped|traded|replaced) {_OLD} (?:for|with) {_NEW}"),
    re.compile(rf"\b(?:switched|changed|moved) from {_OLD} to {_NEW}"),
)
_MEASURES = stems("minute hour day daily week weekly month monthly time am pm mg mcg kg km mile pound dollar euro")
_AGE = re.compile(r"\d+(?=-year-old)|(?<=aged )\d+")


def revised(old: Claim, new: Claim) -> str | None:
    """None unless each has one value of the same kind, they share a topic, and the old one has more to say."""
    news = re.split(r",? (?:instead of|rather than|not) ", without_dates(new.predicate))[0]
    for kind in (_AGE,) if _gives_the_age(old, new) else VALUES:
        was, now = kind.findall(old.predicate), (VALUES[-1] if kind is _AGE else kind).findall(news)
        if len(was) != 1 or len(now) != 1 or was[0].lower() == now[0].lower() or is_negative(new.text):
            continue
        text = f"{old.subject} {kind.sub(now[0], old.predicate)}"
        names_something_else = particulars(f" {news}") - content(text)  # a Pixel 9 is no iPhone 9
        if kind is _AGE or (shared(topics(old.text) - _MEASURES, topics(new.text)) and not names_something_else):
            return text
    return None


def swapped(old: Claim, said: str) -> str | None:
    """E.g. "Uses Vim on Fedora" after "I ditched Vim for Zed"."""
    for match in filter(None, (pattern.search(said) for pattern in _SWAPS)):
        was = re.compile(rf"\b{re.escape(match['old'])}\b(?= (?:at|in|on|with|for|every) )", re.IGNORECASE)
        if topics(match["old"]) and topics(match["new"]) and len(was.findall(old.predicate)) == 1:
            return f"{old.subject} {was.sub(match['new'], old.predicate)}"
    return None


def states_a_new_value(old: Claim, new: Claim, said: str) -> bool:
    """E.g. "My doctor raised my dose to 20 mg" is about the user's dose, whoever the sentence's subject is."""
    moves = re.search(rf"\bto \W?(?:{'|'.join(kind.pattern for kind in VALUES)})", said, re.IGNORECASE)
    is_anothers = re.search(r"\b(his|her|their|my \w+['’]s)\b", said, re.IGNORECASE)
    is_the_users = old.subject == USER or (bool(content(old.subject)) and content(old.subject) <= content(said))
    return _gives_the_age(old, new) or bool(moves and is_the_users and not is_anothers and _CHANGING.search(said))


def _gives_the_age(old: Claim, new: Claim) -> bool:
    attribute = attribute_of(new)
    is_described = old.predicate.startswith("is ") and same_subject(old.subject, new.subject)
    return attribute is not None and attribute.name == "age" and is_described and bool(_AGE.search(old.predicate))
