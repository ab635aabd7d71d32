"""Whether a new claim repeats an old one, outdates it, or stands beside it.

An entailment model calls any two different things a contradiction: two allergies, two pets. So a classifier trained
on such pairs gives the odds, and it is never the only reason that a claim goes: the wording must give a ground too.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ltm.agents.steps import linear
from ltm.agents.steps.endings import gives_up, is_had, who_died
from ltm.agents.steps.pairs import NOT_YET, main_verb, pair_features, same_attribute
from ltm.memory_store.language.attributes import MANY_AT_ONCE, attribute_of
from ltm.memory_store.language.claims import USER, Claim, identity, same_subject
from ltm.memory_store.language.cues import adds_more, is_temporary, marks_change
from ltm.memory_store.language.dates import is_a_date, without_dates
from ltm.memory_store.language.voice import is_past
from ltm.memory_store.language.words import (
    content,
    denies,
    is_negative,
    names,
    particulars,
    shared,
    stem,
    topics,
    words,
)
from ltm.memory_store.meaning import Meaning, similarities

_DISOWNS = re.compile(
    r"(?:(?<=\w),? not|\binstead of|\b(?:switched|changed|upgraded) from) "
    r"(?:my |an? |the )?(?-i:([A-Z\d]\w*|i[A-Z]\w+))",
    re.IGNORECASE,
)
_ACQUIRES = re.compile(
    r"(has )?(\w+ly |just )?(got|bought|adopted|earned|received|won|took up|picked up) (?!\w+ed\b|rid\b)"
)
_TRADES = re.compile(r"(has )?(swapped|replaced|traded|ditched|dropped) .+ (for|with) ")
_DETAIL = re.compile(r" (?:at|in|on|with|every|for|from) ")
_CORRECTS = re.compile(r"\b(actually|correction|sorry|typo|wrong|meant|mistake)\b", re.IGNORECASE)
_RESCHEDULES = re.compile(r"\b(rescheduled|postponed|pushed back|brought forward)\b", re.IGNORECASE)
# How sure the classifier must be, by the ground that the wording gives.
_SURE_WITH_ATTRIBUTE = 0.3
_SURE_WITH_TWO_GROUNDS = 0.6
_SURE_WITH_ONE_GROUND = 0.85
_CLEAR_LEAD = 0.15
_SURE_OF_A_REPEAT = 0.5
_SAME_IN_OTHER_WORDS = 0.45


class Judgement(NamedTuple):
    repeats: Claim | None = None
    outdates: tuple[Claim, ...] = ()


def judge(new: Claim, candidates: Sequence[Claim], said: str, meaning: Meaning) -> Judgement:
    moved = tuple(old for old in candidates if _is_rescheduled(old, new, said))
    if len(moved) == 1:
        return Judgement(outdates=moved)
    doubts: dict[Claim, float] = {}
    for old in candidates:
        if not _about_the_same(old, new) and not shared(topics(new.text), topics(old.text)):
            continue
        features = pair_features(old, new, meaning)
        outdates, _, repeats = _by_words(old, new, said) if features is None else linear.predict("pair", features)
        if outdates < _SURE_WITH_ATTRIBUTE and _says_nothing_new(old, new, repeats, meaning):
            return Judgement(repeats=old)
        doubts[old] = 0 if _may_be_one_place(old, new, meaning) else outdates
    if being := who_died(new):
        had = tuple(old for old in candidates if is_had(old, being))
        return Judgement(outdates=had if len(had) == 1 else ())  # of two dogs, "my dog" names neither
    if NOT_YET.search(new.predicate) or is_temporary(said) or _is_missed_once(new, said):
        return Judgement()
    given_up = tuple(old for old in candidates if gives_up(new, old))
    if len(given_up) == 1:
        return Judgement(outdates=given_up)
    # One piece of news settles one matter: apart from a one-valued attribute, only the likeliest claim can go.
    open_to_doubt = [old for old in doubts if _about_the_same(old, new) and _may_outdate(old, new, said)]
    meant = [old for old in open_to_doubt if same_attribute(old, new)] or _likeliest(open_to_doubt, new, doubts)
    sure = [old for old in meant if doubts[old] >= _certainty_needed(old, new, said)]
    return Judgement(outdates=tuple(old for old in sure if not _has_other_details(old, new, said)))


def _is_rescheduled(old: Claim, new: Claim, said: str) -> bool:
    """The classifier is shown no dates, so it cannot tell that an event has a new one."""
    return (
        old.subject == new.subject != USER
        and old.predicate != new.predicate
        and _gives_only_a_date(new)
        and is_a_date(old.predicate.removeprefix("is "))
        and bool(marks_change(said) or _CORRECTS.search(said) or _RESCHEDULES.search(said))
        and not adds_more(said)
    )


def _gives_only_a_date(claim: Claim) -> bool:
    rest = without_dates(claim.predicate)
    return rest != claim.predicate and rest in ("is", "is now")


def _is_missed_once(new: Claim, said: str) -> bool:
    """Whoever did not play squash yesterday still plays."""
    is_dated = without_dates(new.text) != new.text and not re.search(r"\b(since|as of|from)\b", new.text)
    return denies(new.predicate) and is_dated and not marks_change(said.lower().replace("no more", ""))


def _likeliest(candidates: list[Claim], new: Claim, doubts: dict[Claim, float]) -> list[Claim]:
    """The one claim that the news is most plainly about; none, if it could as well mean another."""

    def rank(old: Claim) -> tuple[int, bool]:
        overlap = len(shared(topics(old.predicate), topics(new.text)))
        return overlap, overlap > 0 and attribute_of(old) is not None

    doubted = [old for old in candidates if doubts[old] >= _SURE_WITH_ATTRIBUTE]
    best = [old for old in doubted if rank(old) == max(map(rank, doubted))]
    return [old for old in best if all(doubts[old] - doubts[other] >= _CLEAR_LEAD for other in best if other != old)]


def _may_be_one_place(old: Claim, new: Claim, meaning: Meaning) -> bool:
    """Whoever lives in Porto lives in Portugal too."""
    if not same_attribute(old, new) or main_verb(new) != "lives":
        return False
    inference = meaning.infer(f"{old.text}.", f"{without_dates(new.text)}.")
    return inference is not None and inference.contradicts < 0.5


def _about_the_same(old: Claim, new: Claim) -> bool:
    return (
        same_attribute(old, new)
        or same_subject(old.subject, new.subject)
        or _is_part_of(new.subject, old)
        or _is_the_users(old, new)
    )


def _certainty_needed(old: Claim, new: Claim, said: str) -> float:
    disowned = topics(" ".join(_DISOWNS.findall(said)))
    if same_attribute(old, new) or (disowned and disowned <= content(old.predicate)):
        return _SURE_WITH_ATTRIBUTE
    if (
        old.subject == new.subject != USER
        and _CORRECTS.search(said)
        and old.predicate[:3] == new.predicate[:3] == "is "
    ):
        return _SURE_WITH_ATTRIBUTE
    prefers_another = main_verb(old) == main_verb(new) == "prefers" and marks_change(said)
    if prefers_another and shared(topics(old.predicate), topics(new.predicate)):
        return _SURE_WITH_ATTRIBUTE
    same_topic = bool(shared(topics(old.predicate), topics(new.predicate))) or (
        old.subject != USER and main_verb(old) == main_verb(new)
    )
    has_changed = marks_change(said) or is_negative(old.text) != is_negative(new.text) or _is_an_event(new)
    return (math.inf, _SURE_WITH_ONE_GROUND, _SURE_WITH_TWO_GROUNDS)[same_topic + has_changed]


def _may_outdate(old: Claim, new: Claim, said: str) -> bool:
    """Something more takes nothing away, and what has happened stays so."""
    acquires = _ACQUIRES.match(new.predicate) and "instead" not in said and not same_attribute(old, new)
    adds = (adds_more(said) or acquires) and not is_negative(new.text) and not is_negative(old.text)
    happened = is_past(words(old.predicate)[0]) and not is_negative(old.text) if words(old.predicate) else False
    says_less = topics(new.text) <= content(old.text) and is_negative(new.text) == is_negative(old.text)
    return (
        not adds
        and not (says_less and not is_past(main_verb(new)))
        and (not happened or same_attribute(old, new) or bool(_CORRECTS.search(said)))
    )


def _has_other_details(old: Claim, new: Claim, said: str) -> bool:
    """Whether the old claim says more than the news deals with, all of which would go with it."""
    predicate = without_dates(old.predicate)
    unmentioned = topics(predicate) - shared(topics(predicate), content(f"{new.text} {said}"))
    if _gives_only_a_date(new) and unmentioned and not is_a_date(old.predicate.removeprefix("is ")):
        return True  # a new day says nothing of where the event is
    relation = MANY_AT_ONCE.match(predicate)
    if relation and not attribute_of(old) and topics(predicate[relation.end() :]) <= unmentioned:
        return True  # one allergy among several goes only when it is named
    if not is_negative(new.text) and not same_attribute(old, new) and not same_subject(old.subject, new.subject):
        # News of a food truck's hours says nothing of what it sells.
        return bool(unmentioned - {stem(main_verb(old))}) and not _is_the_users(old, new)
    if (attribute := attribute_of(old)) and attribute.name == "name" and _DETAIL.search(predicate):
        return bool(unmentioned)  # one name at home, and another at work
    if _TRADES.match(new.predicate) and unmentioned & content(" ".join(names(predicate))):
        return True  # "neovim on Fedora" is to become "Zed on Fedora"
    if same_attribute(old, new):
        return len({word for word in unmentioned - content(" ".join(names(predicate))) if word.isalpha()}) > 2
    return len(unmentioned) > 2 or (
        len(_DETAIL.findall(predicate)) > 1 and len(unmentioned) > 1 and not is_negative(new.text)
    )


def _is_the_users(old: Claim, new: Claim) -> bool:
    """E.g. "User's phone is an iPhone" is about the user, as "User sold the iPhone" is."""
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
    if not particulars(new.text) <= content(old.text) or not _may_be_the_same(old, new):
        return False
    inference = meaning.infer(f"{old.text}.", f"{new.text}.")
    follows = inference.entails if inference else odds
    if follows >= 0.5 and topics(new.text) <= content(old.text):
        return True
    backward = meaning.infer(f"{new.text}.", f"{old.text}.")
    if backward and backward.contradicts >= 0.5:
        return False
    # To an entailment model, any two endings are one: a break-up, and a job that was quit.
    is_related = shared(content(new.predicate), content(old.text)) or (
        max(similarities(meaning, new.text, [old.text]) or [1]) >= _SAME_IN_OTHER_WORDS
    )
    if not is_related:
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
    """E.g. "User's wife is called Ana" and "User is married to Ana" differ in subject and share the name."""
    return other.subject == USER and bool(names(other.predicate))


def _by_words(old: Claim, new: Claim, said: str) -> list[float]:
    """The classifier's stand-in without the encoders: it decides only the plainest cases."""
    same_words = content(new.text) == content(old.text)
    if same_words and is_negative(new.text) == is_negative(old.text):
        return [0, 0, 1]
    new_value = same_attribute(old, new) and not shared(topics(old.predicate), topics(new.predicate))
    return [1, 0, 0] if same_words or (new_value and (marks_change(said) or is_past(main_verb(new)))) else [0, 1, 0]


def _is_an_event(claim: Claim) -> bool:
    return is_past(main_verb(claim)) or bool(re.match(r"has \w+(wn|ken|ven)\b", claim.predicate))
