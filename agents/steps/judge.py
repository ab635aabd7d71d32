"""Whether a new claim repeats an old one, outdates it, or stands beside it.

An entailment model calls any two different things a contradiction: two allergies, two pets. So a classifier trained
on such pairs gives the odds, and it is never the only reason that a claim goes: the wording must give a ground too.
"""

import re
from enum import Enum

import numpy as np
from ltm.agents.steps import linear
from ltm.memory_store.language.attributes import attribute_of
from ltm.memory_store.language.claims import USER, Claim, identity, same_subject
from ltm.memory_store.language.dates import MONTHS, WEEKDAYS, without_dates
from ltm.memory_store.language.voice import is_past
from ltm.memory_store.language.words import FUNCTION_WORDS, content, is_negative, names, shared, stem, topics, words
from ltm.memory_store.meaning import Meaning, Vectors, similarities

_ADDS = re.compile(
    r"\b(also|too|as well|another|second|additional|on the side|on top of|both|dual|plus)\b", re.IGNORECASE
)
_NOT_YET = re.compile(
    r"\b(will|would|might|may|if|plans? to|planning|hop(es|ing)|wants? to|thinking|considering|wish(es)?)\b"
)
_CHANGES = re.compile(
    r"\b(now|nowadays|these days|any ?more|no longer|no more|instead|actually|again|after all|turns? out|correction|sorry|typo"
    r"|wrong|switch\w*|chang\w+|swapp\w+|upgrad\w+|replac\w+|finally|officially|at last|from here on|update|new)\b",
    re.IGNORECASE,
)
_DISOWNS = re.compile(
    r"(?:(?<=\w),? not|\binstead of|\b(?:switched|changed|upgraded) from) (?:my |an? |the )?(?-i:([A-Z\d]\w*|i[A-Z]\w+))",
    re.IGNORECASE,
)
_DIES = re.compile(r"\b(died|passed away|is dead|put (down|to sleep))\b")
_DETAIL = re.compile(r" (?:at|in|on|with|every|for|from) ")
_VALUE_KINDS = (
    re.compile(rf"\b(?:{'|'.join(WEEKDAYS)})(?=s?\b)", re.IGNORECASE),
    re.compile(rf"\b(?:{'|'.join(MONTHS)})\b"),
    re.compile(r"\b\d+(?:[.,:]\d+)?"),
)
# How sure the classifier must be, by the ground that the wording gives.
_SURE_WITH_ATTRIBUTE = 0.3
_SURE_WITH_TWO_GROUNDS = 0.6
_SURE_WITH_ONE_GROUND = 0.85
_SURE_OF_A_REPEAT = 0.5


class Relation(Enum):
    OUTDATES = "outdates"
    COEXISTS = "coexists"
    REPEATS = "repeats"


def relation(old: Claim, new: Claim, said: str, meaning: Meaning) -> Relation:
    if _DIES.search(new.predicate) and not is_negative(new.predicate) and _is_had(old, new.subject):
        return Relation.OUTDATES
    one_valued = _same_attribute(old, new)
    about_the_same = (
        one_valued or same_subject(old.subject, new.subject) or _is_part_of(new.subject, old) or _is_the_users(old, new)
    )
    if not about_the_same and not shared(topics(new.text), topics(old.text)):
        return Relation.COEXISTS
    features = pair_features(old, new, meaning)
    if features is None:
        return _by_words(old, new, said, one_valued)
    outdates, _, repeats = linear.predict("pair", features)
    if outdates < 0.3 and _says_nothing_new(old, new, repeats, meaning):
        return Relation.REPEATS
    if about_the_same and _may_outdate(old, new, said) and outdates >= _certainty_needed(old, new, said, one_valued):
        return Relation.OUTDATES
    return Relation.COEXISTS


def pair_features(old: Claim, new: Claim, meaning: Meaning) -> Vectors | None:
    before, after = old.text, without_dates(new.text)
    forward, backward = meaning.infer(f"{after}.", f"{before}."), meaning.infer(f"{before}.", f"{after}.")
    closeness = similarities(meaning, after, [before])
    if forward is None or backward is None or closeness is None:
        return None
    was, now = topics(old.predicate), topics(without_dates(new.predicate))
    common = len(shared(now, was))
    measures = [
        *forward[:2],
        *backward[:2],
        closeness[0],
        _same_attribute(old, new),
        common > 0,
        common / max(len(was), 1),
        common / max(len(now), 1),
        is_negative(before) != is_negative(after),
        _verb(old) == _verb(new),
        any(map(str.isdigit, was - now)) and any(map(str.isdigit, now - was)),
        bool(_CHANGES.search(after)),
        bool(_ADDS.search(after) or _NOT_YET.search(after)),
        is_past(_verb(old)),
        is_past(_verb(new)) and common > 0,
    ]
    only_new, only_old = set(words(after)) - set(words(before)), set(words(before)) - set(words(after))
    tokens = [f"+{stem(word)}" for word in only_new] + [f"-{stem(word)}" for word in only_old]
    tokens += [f"={stem(word)}" for word in set(words(before)) & set(words(after))] + [f"{_verb(old)}>{_verb(new)}"]
    return np.concatenate([linear.hashed(tokens), np.array(measures, np.float32), forward.features, backward.features])


def _certainty_needed(old: Claim, new: Claim, said: str, one_valued: bool) -> float:
    disowned = topics(" ".join(_DISOWNS.findall(said)))
    if one_valued or (disowned and disowned <= content(old.predicate)):
        return _SURE_WITH_ATTRIBUTE
    same_topic = bool(shared(topics(old.predicate), topics(new.predicate))) or (
        old.subject != USER and _verb(old) == _verb(new)
    )
    marks_change = bool(_CHANGES.search(said)) or is_negative(old.text) != is_negative(new.text) or is_past(_verb(new))
    return (2.0, _SURE_WITH_ONE_GROUND, _SURE_WITH_TWO_GROUNDS)[same_topic + marks_change]


def _may_outdate(old: Claim, new: Claim, said: str) -> bool:
    adds = _ADDS.search(said) and not is_negative(new.text) and not is_negative(old.text)
    if adds or _NOT_YET.search(new.predicate):
        return False
    # One new value settles one detail: "meets on Wednesdays" must not take "at the Red Lion" with it.
    details = [
        part for part in _DETAIL.split(without_dates(old.predicate))[1:] if not shared(topics(part), topics(new.text))
    ]
    return len(details) < 2 or _same_attribute(old, new) or is_negative(new.text) or revised(old, new) is not None


def revised(old: Claim, new: Claim) -> str | None:
    """The old claim with the new one's day, month or number in place of its own, if it has more to say than that."""
    for kind in _VALUE_KINDS:
        was, now = kind.findall(old.predicate), kind.findall(without_dates(new.predicate))
        if len(was) == len(now) == 1 and was != now and not is_negative(new.text):
            text = f"{old.subject} {kind.sub(now[0], old.predicate)}"
            return text if topics(text) - content(new.text) and not _same_attribute(old, new) else None
    return None


def _is_the_users(old: Claim, new: Claim) -> bool:
    """ "User's phone is an iPhone" is about the user, as "User sold the iPhone" is."""
    attribute = attribute_of(old)
    return attribute is not None and attribute.owner == USER == new.subject and attribute.name != "partner"


def _is_part_of(subject: str, old: Claim) -> bool:
    """Whether the old claim is about the user and this thing of theirs, as "goes to a pottery class" is."""
    thing = content(subject) - content("name")
    return (
        old.subject == USER
        and subject.startswith(f"{USER}'s")
        and bool(thing)
        and thing <= content(old.predicate)
        and " with " not in old.predicate
    )


def _says_nothing_new(old: Claim, new: Claim, odds: float, meaning: Meaning) -> bool:
    particulars = content(" ".join(names(new.text))) | frozenset(filter(str.isdigit, content(new.text)))
    if not particulars <= content(old.text) or not _may_be_the_same(old, new):
        return False
    inference = meaning.infer(f"{old.text}.", f"{new.text}.")
    follows = inference.entails if inference else 0
    if follows >= 0.5 and topics(new.text) <= content(old.text):
        return True
    backward = meaning.infer(f"{new.text}.", f"{old.text}.")
    if backward and backward.contradicts >= 0.5:
        return False
    return (odds >= _SURE_OF_A_REPEAT and follows >= 0.05) or (follows >= 0.9 and odds >= 0.1)


def _may_be_the_same(old: Claim, new: Claim) -> bool:
    """What is known of the user's sister is not known of the user."""
    return same_subject(old.subject, new.subject) or all(
        subject == USER
        or shared(frozenset().union(*identity(subject)), content(other.text) | identity(other.text)[1])
        or _names_someone(other)
        for subject, other in ((old.subject, new), (new.subject, old))
    )


def _names_someone(other: Claim) -> bool:
    """ "User's wife is called Ana" and "User is married to Ana" differ in subject and share the name."""
    return other.subject == USER and bool(names(other.predicate))


def _by_words(old: Claim, new: Claim, said: str, one_valued: bool) -> Relation:
    """Without the encoders, only the plainest cases are decided."""
    if content(new.text) == content(old.text) and is_negative(new.text) == is_negative(old.text):
        return Relation.REPEATS
    denies = same_subject(old.subject, new.subject) and content(new.predicate) == content(old.predicate)
    replaces = (
        one_valued
        and not shared(topics(old.predicate), topics(new.predicate))
        and (_CHANGES.search(said) or is_past(_verb(new)))
    )
    return Relation.OUTDATES if (denies or replaces) and _may_outdate(old, new, said) else Relation.COEXISTS


def _same_attribute(old: Claim, new: Claim) -> bool:
    was, now = attribute_of(old), attribute_of(new)
    return bool(was and now and was.name == now.name and same_subject(was.owner, now.owner))


def _is_had(old: Claim, being: str) -> bool:
    """Whether the claim is that the user has this person or pet."""
    had = re.match(r"(?:has|owns|keeps) (?:an?|one) (.+)", old.predicate)
    return old.subject == USER and had is not None and same_subject(had[1], being)


def _verb(claim: Claim) -> str:
    tokens = words(claim.predicate)
    return next((word for word in tokens[:3] if word not in FUNCTION_WORDS), tokens[0] if tokens else "")
