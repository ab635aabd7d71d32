"""Puts a new day, month or number into an old claim, so that the claim's other details stay."""

import re

from ltm.memory_store.language.attributes import attribute_of
from ltm.memory_store.language.claims import USER, Claim, same_subject
from ltm.memory_store.language.dates import MONTHS, WEEKDAYS, without_dates
from ltm.memory_store.language.words import content, is_negative, names, shared, stems, topics

_KINDS = (
    re.compile(rf"\b(?:{'|'.join(WEEKDAYS)})(?=s?\b)", re.IGNORECASE),
    re.compile(rf"\b(?:{'|'.join(MONTHS)})\b"),
    re.compile(r"(?<![\w.,:])\d+(?:[.,:]\d+)?"),
)
_CHANGING = re.compile(
    r"\b(up|down|back|forward|from|(mov|chang|rais|upp|lower|reduc|increas|dropp|switch)ed|cut)\b", re.IGNORECASE
)
_MEASURES = stems("minute hour day daily week weekly month monthly time am pm mg mcg kg km mile pound dollar euro")
_AGE = re.compile(r"\d+(?=-year-old)|(?<=aged )\d+")


def revised(old: Claim, new: Claim) -> str | None:
    """None unless each has one value of the same kind, they share a topic, and the old one has more to say."""
    news = re.split(r",? (?:instead of|rather than|not) ", without_dates(new.predicate))[0]
    for kind in (_AGE,) if _gives_the_age(old, new) else _KINDS:
        was, now = kind.findall(old.predicate), (_KINDS[-1] if kind is _AGE else kind).findall(news)
        if len(was) != 1 or len(now) != 1 or was[0].lower() == now[0].lower() or is_negative(new.text):
            continue
        text = f"{old.subject} {kind.sub(now[0], old.predicate)}"
        names_something_else = content(" ".join(names(news))) - content(text)  # a Pixel 9 is no iPhone 9
        if kind is _AGE or (shared(topics(old.text) - _MEASURES, topics(new.text)) and not names_something_else):
            return text
    return None


def states_a_new_value(old: Claim, new: Claim, said: str) -> bool:
    """E.g. "My doctor raised my dose to 20 mg" is about the user's dose, whoever the sentence's subject is."""
    moves = re.search(rf"\bto \W?(?:{'|'.join(kind.pattern for kind in _KINDS)})", said, re.IGNORECASE)
    is_anothers = re.search(r"\b(his|her|their|my \w+['’]s)\b", said, re.IGNORECASE)
    is_the_users = old.subject == USER or (bool(content(old.subject)) and content(old.subject) <= content(said))
    return _gives_the_age(old, new) or bool(moves and is_the_users and not is_anothers and _CHANGING.search(said))


def _gives_the_age(old: Claim, new: Claim) -> bool:
    attribute = attribute_of(new)
    is_described = old.predicate.startswith("is ") and same_subject(old.subject, new.subject)
    return attribute is not None and attribute.name == "age" and is_described and bool(_AGE.search(old.predicate))
