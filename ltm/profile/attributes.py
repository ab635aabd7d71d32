"""The things of which a person has one at a time, and how a claim states them."""

import re
from typing import NamedTuple

from ltm.memory_store.language.dates import without_dates
from ltm.memory_store.language.words import expand_contractions
from ltm.profile.statements import USER, Statement

_PLACE = r"(?:the )?[A-ZÀ-Þ\d]"
# For each attribute: the nouns that name it, as in "User's address is ...", and the predicates that give its value.
_SCHEMA = {
    "name": ("name", r"(?:is (?:called|named)|goes by|changed (?:\w+ )?name to) "),
    "age": ("age", r"(?:is|turned) (?=\d+(?: years? old)?$)"),
    "birthday": ("birthday|date of birth", None),
    "home": (
        "address|home address|home|city|location",
        rf"(?:lives|is living|resides|is based|settled|(?:moved|relocated|emigrated)(?: back| house)?(?: from .+?)?)"
        rf" (?:in|at|on|to) (?={_PLACE})",
    ),
    "employer": (
        "employer|company|workplace",
        r"(?:is at(?= [A-Z])|(?:works|is working|is employed|started(?: working| a new job| a job)?"
        r"|got a (?:new )?job) (?:at|for|by)) ",
    ),
    "job": (
        "job|job title|occupation|profession",
        r"(?:works as|is working as|started (?:working|a new job|a job) as|(?:was|got) promoted to) ",
    ),
    "phone": ("phone|mobile", None),
    "car": ("car", r"drives (?=an? (?:\w+ ){0,2}[A-Z])"),
    "partner": (
        "husband|wife|boyfriend|girlfriend|partner|fianc[eé]e?",
        r"is (?:dating|going out with|engaged to|married to) ",
    ),
    "diet": ("diet", r"(?:is|went|gone) (?:an? )?(?=(?:vegan|vegetarian|pescatarian)$)"),
}
_VALUES = {"partner": r"(called |named )?[A-Z]\w+$"}
_ASIDES = re.compile(r"\b(?:now|just|recently|currently|actually|finally|has(?= \w+ed\b| gone\b))\b ?")


class Attribute(NamedTuple):
    owner: str
    name: str
    value: str


def attribute_of(statement: Statement) -> Attribute | None:
    predicate = _ASIDES.sub("", without_dates(expand_contractions(statement.predicate))).strip(" .")
    owner, _, noun = statement.subject.rpartition("'s ")
    stated = re.match(r"is (?!not|no )(.+)", predicate)
    if owner and stated and (favourite := re.match(r"favou?rite (.+)", noun)):
        return Attribute(owner, f"favourite {favourite[1].replace('our', 'or')}", stated[1])
    for name, (nouns, frame) in _SCHEMA.items():
        if owner and stated and nouns and re.fullmatch(rf"(?:new |current )?(?:{nouns})", noun):
            # "User's phone is cracked" describes the phone; a value names one.
            return (
                Attribute(owner, name, stated[1]) if re.match(_VALUES.get(name, r".*[A-Z\d]|an? "), stated[1]) else None
            )
        # Two sisters can each have a name; a second "is called" is a new value only for the user.
        if frame and (match := re.match(frame, predicate)) and (name != "name" or statement.subject == USER):
            return Attribute(statement.subject, name, predicate[match.end() :])
    return None
