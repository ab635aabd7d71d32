"""Corrects a name inside old claims, so that all else in them stays: "it's Braga, not Bragga"."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from ltm.memory_store.language.claims import Claim
from ltm.memory_store.language.words import content, is_english, names, shared, stems, topics

_NAME = r"(?!I\b)[A-ZÀ-Þ][\w&-]*(?: (?:& )?[A-ZÀ-Þ][\w&-]*){0,3}"
_CORRECTIONS = (
    re.compile(rf"\b[Ii]t['’]?s (?P<new>[a-z]+),? not (?P<old>{_NAME})"),
    re.compile(rf"(?P<new>{_NAME})(?: with [\w ]{{1,20}}?)?,? \(?not (?P<old>{_NAME})"),
    re.compile(rf"\b[Nn]ot (?P<old>{_NAME}),? (?:but|it['’]?s) (?P<new>{_NAME})"),
)
_RENAMED = re.compile(
    rf"(?:\b(?:[Rr]enamed|[Rr]ebranded|[Cc]hanged\b[^,.]{{0,30}}\bname)\b[^,.]{{0,40}}? (?:to|as)|\bnow called) "
    rf"(?P<new>{_NAME})|(?:\bcalled|\b[Rr]enamed [^.]{{1,30}}, it['’]?s) (?P<late>{_NAME}) now\b"
)
_CALLED = re.compile(rf"(?P<thing>\w+)(?: is|,)? (?:called|named) (?P<old>{_NAME})")
_SOMEBODY = re.compile(r"\b(?:called|named|with|(?:User's|their)(?: (?!is )[a-z-]+){1,2}) ([A-Z][a-z]+)")
_MAY_BE_A_NAME = re.compile(r"(?:^|(?<=, )|(?<=\band )|(?<=\bso )|(?<=\bbut )|(?<=\bnot )|(?<=\bput ))[a-z]+\b")
_CORRECTING = stems("wait sorry oops actually mean meant correction typo spelled spelt spell wrong mistake btw")
_A_MISSPELLING = 0.7


def may_rename(sentence: str) -> bool:
    shown = re.sub(r"(?<=not )[a-z]", lambda letter: letter[0].upper(), sentence)  # memory may know it as a name
    return is_english(sentence) and any(pattern.search(shown) for pattern in (*_CORRECTIONS, _RENAMED))


def renamed(sentence: str, claims: Sequence[Claim]) -> dict[Claim, str]:
    """Each claim that the sentence gives another name, with its new text."""
    for match in filter(None, (pattern.search(sentence) for pattern in _CORRECTIONS)):
        old, new = re.compile(rf"\b{re.escape(match['old'])}\b"), match["new"][0].upper() + match["new"][1:]
        holders = [claim for claim in claims if old.search(claim.text) and new not in claim.text]
        # "I flew to Paris, not Berlin" says nothing of living in Berlin, and "Mia, not Mila" may be two people.
        is_bare = topics(sentence) <= content(match[0]) | _CORRECTING
        is_alike = SequenceMatcher(None, match["old"], new).ratio() >= _A_MISSPELLING
        is_known = any(new in names(f" {claim.text}") for claim in claims)
        said_else = topics(sentence) - content(match[0]) - _CORRECTING
        is_its_topic = any(shared(said_else, content(claim.text)) == said_else for claim in holders)
        if (not is_known and ((is_alike and is_its_topic) or "spel" in sentence)) or (is_bare and len(holders) == 1):
            return {claim: old.sub(new, claim.text) for claim in holders}
    if told := _RENAMED.search(sentence):
        called = [(claim, found) for claim in claims if (found := _CALLED.search(claim.text))]
        meant = [(c, found) for c, found in called if content(f"{found['thing']} {found['old']}") & content(sentence)]
        if len(meant) == 1 and (new := told["new"] or told["late"]) != (was := meant[0][1]["old"]):
            return {meant[0][0]: meant[0][0].text.replace(was, new)}
    return {}


def with_capitals(sentence: str, facts: Sequence[str]) -> str:
    """In "biscuit died", only memory can tell that the subject is a name."""
    known = {name.lower(): name for fact in facts for name in _SOMEBODY.findall(fact) if topics(name)}
    return _MAY_BE_A_NAME.sub(lambda word: known.get(word[0], word[0]), sentence)
