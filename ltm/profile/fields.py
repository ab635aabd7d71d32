"""Which field of a template a claim belongs in, and with what value."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ltm.memory_store.language.dates import without_dates
from ltm.memory_store.language.words import content, is_english, is_negative, shared, stems
from ltm.memory_store.search.embedder import TextEncoder, similarities
from ltm.profile.attributes import attribute_of
from ltm.profile.statements import USER, Statement, statements

_ANYTHING = re.compile(r"\b(any|others?|misc\w*|notes?|info|information|details|extra|additional|facts|about)\b")
_ATTRIBUTES = {
    "name": "name|full name|first name|nickname",
    "age": "age",
    "birthday": "birthday|birth date|date of birth|dob",
    "home": "home|city|town|location|residence|address",
    "employer": "employer|company|workplace",
    "job": "job|job title|occupation|profession|work|role",
    "phone": "phone|phone number|mobile",
    "car": "car|vehicle",
    "partner": "partner|spouse",
    "diet": "diet|dietary \\w+",
}
_PETS = "dog|cat|pupp|kitten|rabbit|hamster|parrot|tortoise|fish|horse|bird|pet|snake|beagle|labrador|terrier|\\w*hound"
# The names of a field, and the predicates of the user that give its values.
_RELATIONS = {
    "hobb(y|ies)|interests?|pastimes?|activit(y|ies)": (
        r"(?:likes|loves|enjoys|is (?:into|interested in|passionate about|a fan of)) (?:to )?(?P<value>.+)"
        r"|(?:plays|collects|practi[sc]es|keeps bees|goes \w+ing|does|paints|knits|sings|hikes|runs|swims|climbs)\b.*"
    ),
    "likes|preferences?": r"(?:likes|loves|enjoys|prefers|is a fan of) (?P<value>.+)",
    "dislikes": r"(?:dislikes|hates|does not (?:like|enjoy)|can ?not stand|avoids) (?P<value>.+)",
    "allerg(y|ies)": r"is (?:\w+ )?allergic to (?P<value>.+)|has an? (?P<other>.+) allergy",
    "languages?": r"(?:speaks|is fluent in) (?!to |with |at )(?P<value>.+)",
    "pets?": rf"(?:has|owns|keeps|adopted) (?!.*allerg)(?P<value>.*\b(?:{_PETS})\w*\b.*)",
    "skills?": r"(?:knows how to|is good at|is skilled in|can(?! ?not)) (?P<value>.+)",
    "goals?|plans?": r"(?:wants|plans|hopes|aims|intends) to (?P<value>.+)",
    "education|school|stud(y|ies)": r"(?:studie[sd]|is studying|graduated|has an? .*degree)\b.*",
}
_PASTIME = "a hobby, sport, game, music or craft"
_NO_PASTIMES = ("food or drink", "a colour", "how to answer", "a friend or relative", "the weather", "work")
_PARTNERS_NAME = re.compile(r"User's (?:wife|husband|partner|girlfriend|boyfriend)'s name is (.+)")
_LIVES_IN = re.compile(r"lives\b.* in ([A-Z][\w-]+(?: [A-Z][\w-]+)*)")
_IS_A = re.compile(r"is an? ((?:[a-z-]+ ?){1,3})$")
_SAYS_LITTLE = stems("user current list")
_CLOSE = 0.3


class Field(NamedTuple):
    name: str
    labels: tuple[str, ...]
    """Its name and its element's, as words."""


class Filler:
    def __init__(self, fields: Mapping[str, str], encoder: TextEncoder) -> None:
        every = [Field(name, _labels(name, tag)) for name, tag in fields.items()]
        self._catch_alls = [field for field in every if _is_catch_all(field)]
        self._fields = [field for field in every if field not in self._catch_alls]
        self._encoder = encoder

    def values(self, facts: Iterable[str]) -> dict[str, str]:
        """Several values accumulate. What fits no field goes to one for anything, if there is one."""
        found: dict[str, dict[str, None]] = {}
        for fact in facts:
            placed = {statement: self._places(statement) for statement in statements(fact)}
            rest = (
                [statement.text for statement, places in placed.items() if not places]
                if any(placed.values())
                else [fact]
            )
            for name, value in [
                *(p for places in placed.values() for p in places),
                *((f.name, t) for f in self._catch_alls for t in rest),
            ]:
                found.setdefault(name, {})[value.strip(" .")] = None
        loose = {field.name for field in self._catch_alls}
        return {name: ("; " if name in loose else ", ").join(values) for name, values in found.items()}

    def fits(self, fact: str) -> bool:
        return bool(fact and self.values([fact]))

    def _places(self, statement: Statement) -> list[tuple[str, str]]:
        if not is_english(statement.text):
            return []
        values = (
            (field, next(filter(None, (self._value(label, statement) for label in field.labels)), ""))
            for field in self._fields
        )
        if plain := [(field.name, value) for field, value in values if value]:
            return plain
        # A favourite is stated as one, or it is not known.
        unknown = [f for f in self._fields if not any(_is_known(label) or "favo" in label for label in f.labels)]
        if not unknown or statement.subject != USER or attribute_of(statement):
            return []
        closeness = similarities(self._encoder, statement.predicate, [field.labels[0] for field in unknown]) or [0]
        return (
            [(unknown[closeness.index(max(closeness))].name, statement.predicate)] if max(closeness) >= _CLOSE else []
        )

    def _value(self, label: str, statement: Statement) -> str:
        attribute, predicate = (
            attribute_of(statement),
            re.sub(r"^(also|really|now|still) ", "", without_dates(statement.predicate)),
        )
        wanted = content(label.replace("favorite", "favourite").replace("color", "colour"))
        own = content(statement.subject.replace("favorite", "favourite").replace("color", "colour"))
        stated = re.match(r"(?:is|are|includes?) (?!not )(?:called |named )?(.+)", statement.predicate)
        is_its_own = statement.subject.startswith(f"{USER}'s") and wanted and own in (wanted, wanted | stems("address"))
        if stated and is_its_own and not re.fullmatch(_ATTRIBUTES["partner"], label):
            return stated[1]  # "User's shoe size is 42"
        for name, labels in _ATTRIBUTES.items():
            if re.fullmatch(labels, label):
                if attribute and attribute.owner == USER and attribute.name == name:
                    if name == "employer" and attribute.value.islower() and " " not in attribute.value:
                        return ""  # "works at night"
                    return re.sub(r"^an? | years? old$", "", attribute.value)
                if name == "partner" and (named := _PARTNERS_NAME.fullmatch(statement.text)):
                    return named[1]
                if name == "home" and statement.subject == USER and (place := _LIVES_IN.match(predicate)):
                    return place[1]
                trade = (
                    _IS_A.match(predicate) if name == "job" and statement.subject == USER and not attribute else None
                )
                return (
                    trade[1]
                    if trade
                    and self._is_nearest(
                        trade[1], "a profession", ("a family member", "a fan", "a diet", "a kind of person")
                    )
                    else ""
                )
        for labels, pattern in _RELATIONS.items():
            if re.fullmatch(labels, label):
                return self._related(label, labels, pattern, statement, predicate)
        is_named = wanted and shared(wanted, content(statement.text)) == wanted
        return (
            (statement.predicate if statement.subject == USER else statement.text.removeprefix(f"{USER}'s "))
            if is_named
            else ""
        )

    def _related(self, label: str, labels: str, pattern: str, statement: Statement, predicate: str) -> str:
        if (
            labels.startswith("pets")
            and re.match(rf"{USER}'s (?:{_PETS})\w*$", statement.subject)
            and re.match(r"is (called|named)", predicate)
        ):
            return f"{statement.subject.partition(' ')[2]} {predicate.removeprefix('is ')}"
        match = re.fullmatch(pattern, predicate) if statement.subject == USER else None
        if match is None or (is_negative(predicate) and label != "dislikes"):
            return ""
        value = next(filter(None, match.groupdict().values()), predicate)
        is_liked_only = (
            labels.startswith("hobb") and value != predicate and not re.match(r"is |\w+ (to |\w+ing\b)", predicate)
        )
        return "" if is_liked_only and not self._is_nearest(value, _PASTIME, _NO_PASTIMES) else value

    def _is_nearest(self, text: str, wanted: str, others: tuple[str, ...]) -> bool:
        closeness = similarities(self._encoder, text, [wanted, *others])
        return closeness is None or closeness[0] == max(closeness)


def _labels(name: str, tag: str) -> tuple[str, ...]:
    own, of_tag = _words(name), _words(tag)
    return (own,) if _is_known(own) or len(of_tag) < 3 else tuple(dict.fromkeys(filter(None, (own, of_tag))))


def _words(name: str) -> str:
    """`user_favouriteFood` is "favourite food"."""
    spaced = re.sub(r"[_.:-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().split()
    return " ".join(word for word in spaced if not stems(word) & _SAYS_LITTLE)


def _is_catch_all(field: Field) -> bool:
    is_vague = any(not _ANYTHING.sub("", label).strip() for label in field.labels)
    return is_vague and not any(map(_is_known, field.labels))


def _is_known(label: str) -> bool:
    return any(re.fullmatch(labels, label) for labels in (*_ATTRIBUTES.values(), *_RELATIONS))
