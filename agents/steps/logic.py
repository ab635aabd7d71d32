"""Whether one fact follows from another, or cannot hold beside it."""

import re

from ltm.memory_store.language.attributes import MANY_AT_ONCE, Attribute, attribute_of
from ltm.memory_store.language.claims import USER, Claim, claims, identity, same_subject
from ltm.memory_store.language.voice import is_past
from ltm.memory_store.language.words import (
    content,
    is_english,
    is_negative,
    particulars,
    shared,
    stem,
    stems,
    topics,
    words,
)
from ltm.memory_store.meaning import Meaning, similarities

_PLAINLY, _LIKELY = 0.9, 0.5
_PARAPHRASE = 0.5
_CONTRADICTED = 0.8
_WITH_SYMBOLS = re.compile(r"\w+(?:\+\+|#)")
_OF_ANOTHER = re.compile(
    r"\b(?:has|knows|cares for|looks after) (?:an?|two|three|\d+) (?:\w+ ){1,2}(?:with|who|that)\b"
)
_COMPARES = re.compile(r"\b(?:prefers?\b.+\b(?:to|over)|than)\b")
_ON_THE_SIDE = re.compile(r"\b(on|part-time|too|also|volunteer|weekends?|evenings?|sometimes|occasionally)\b")


def follows(claim: Claim, fact: str, meaning: Meaning) -> bool:
    """Whether nothing of the claim is lost if only the fact is kept."""
    if any(words(claim.text) == words(part.text) for part in claims(fact)) and not is_english(fact):
        return True
    if not is_english(fact) or not is_english(claim.text) or not particulars(claim.text) <= content(fact):
        return False
    if not _keeps_the_point(claim.text, fact):
        return False
    about_it = [part for part in claims(fact) if _may_be_about(claim, part)]
    if any(words(claim.predicate) == words(part.predicate) and claim.subject == part.subject for part in about_it):
        return meaning.infer(f"{fact.rstrip('.')}.", f"{claim.text}.") is None or _entails(fact, claim, meaning) > 0.1
    has_its_words = topics(claim.text) == shared(topics(claim.text), content(fact))
    if not about_it or not (has_its_words or max(similarities(meaning, claim.text, [fact]) or [0]) >= _PARAPHRASE):
        return False
    if meaning.infer(f"{fact.rstrip('.')}.", f"{claim.text}.") is None:
        return any(
            content(claim.text) == content(p.text) and is_negative(claim.text) == is_negative(p.text) for p in about_it
        )
    return _entails(fact, claim, meaning) >= (_LIKELY if has_its_words else _PLAINLY)


def conflicts(first: Claim, second: Claim, meaning: Meaning) -> bool:
    """Two values of a one-valued attribute, or a statement and its denial."""
    was, now = attribute_of(first), attribute_of(second)
    if was and now and was.name == now.name and same_subject(was.owner, now.owner):
        if not _is_sole_value(was) or not _is_sole_value(now):
            return False
        differs = content(was.value) - content(now.value) and content(now.value) - content(was.value)
        inference = meaning.infer(f"She lives in {was.value}.", f"She lives in {now.value}.")
        # Whoever lives in Porto lives in Portugal too.
        return bool(differs) and not (was.name == "home" and inference and inference.contradicts < _LIKELY)
    if not same_subject(first.subject, second.subject) or words(first.text) == words(second.text):
        return False
    # An entailment model calls any two allergies a contradiction, so the wording must give a ground too.
    was_about, is_about = topics(first.predicate), topics(second.predicate)
    is_denied = is_negative(first.text) != is_negative(second.text) and bool(shared(was_about, is_about))
    if (
        is_denied
        and MANY_AT_ONCE.match(first.predicate.replace("not ", ""))
        and shared(was_about, is_about) != was_about
    ):
        return False
    is_recounted = _without_numbers(first) == _without_numbers(second) and _numbers(first) != _numbers(second)
    is_redescribed = (
        first.subject != USER
        and len(was_about ^ is_about) == 2
        and first.predicate.startswith("is ")
        and not MANY_AT_ONCE.match(first.predicate)
    )
    if not (is_denied or (is_recounted and not any(map(is_past, words(first.predicate)[:1]))) or is_redescribed):
        return False
    inference = meaning.infer(f"{second.text}.", f"{first.text}.")
    return is_denied and was_about <= is_about if inference is None else inference.contradicts >= _CONTRADICTED


def _keeps_the_point(claim: str, fact: str) -> bool:
    """What an entailment model overlooks: a symbol, whose ailment it is, and which of two things is preferred."""
    if set(_WITH_SYMBOLS.findall(claim)) != set(_WITH_SYMBOLS.findall(fact)):
        return False
    if any(_OF_ANOTHER.search(part.predicate) for part in claims(fact)) and not _OF_ANOTHER.search(claim):
        return False
    common = topics(claim) & topics(fact) - stems("prefer")
    claimed, stated = ([word for word in map(stem, words(text)) if word in common] for text in (claim, fact))
    return not _COMPARES.search(claim) or (bool(_COMPARES.search(fact)) and claimed == stated)


def _is_sole_value(attribute: Attribute) -> bool:
    """Not "works at night", a second job "on weekends", or the age of one of several sons."""
    if attribute.name in ("job", "employer"):
        is_a_name = attribute.name == "job" or attribute.value.removeprefix("the ")[:1].isupper()
        return is_a_name and not _ON_THE_SIDE.search(attribute.value)
    return attribute.name != "age" or attribute.owner == USER or bool(identity(attribute.owner)[0])


def _entails(fact: str, claim: Claim, meaning: Meaning) -> float:
    inference = meaning.infer(f"{fact.rstrip('.')}.", f"{claim.text}.")
    return inference.entails if inference else 0


def _may_be_about(claim: Claim, other: Claim) -> bool:
    """An entailment model takes the user and the user's sister for one person."""
    if same_subject(claim.subject, other.subject):
        return True
    owned, its_owner = (claim, other) if other.subject == USER else (other, claim)
    thing = frozenset().union(*identity(owned.subject))
    return its_owner.subject == USER and bool(
        shared(thing, content(its_owner.predicate) | identity(its_owner.predicate)[1])
    )


def _without_numbers(claim: Claim) -> frozenset[str]:
    return content(claim.text) - _numbers(claim)


def _numbers(claim: Claim) -> frozenset[str]:
    return frozenset(filter(str.isdigit, content(claim.text)))
