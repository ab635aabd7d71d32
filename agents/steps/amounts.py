"""Takes a new day or amount straight from the user's words, where they name one old claim and say nothing else.

The model's retelling of "gp bumped the sertraline to 100" cannot be relied on to keep the drug or the number.
"""

import re
from collections.abc import Sequence

from ltm.agents.steps.pairs import NOT_YET
from ltm.agents.steps.revising import VALUES
from ltm.memory_store.language.attributes import words_for
from ltm.memory_store.language.claims import USER, Claim, identity
from ltm.memory_store.language.cues import adds_more, is_temporary
from ltm.memory_store.language.dates import relative_dates, without_dates
from ltm.memory_store.language.voice import is_question
from ltm.memory_store.language.words import content, is_english, is_negative, shared, stems, topics

_VERB = r"(?:mov|chang|rais|upp|bump|lower|reduc|increas|dropp|switch|push)ed|cut|(?:gone|went) (?:up|down)"
_BY_AN_AGENT = re.compile(rf"^(?:\w+ ){{0,3}}?(?:{_VERB}) (?=(?:my|the|our) )", re.IGNORECASE)
_MOVES = re.compile(rf"\b(?:{_VERB})\b.* to |\bnow\b", re.IGNORECASE)
_SAID_WITH_IT = stems(
    "moved changed raised upped bumped lowered reduced increased dropped switched pushed cut gone went"
)
_ASIDE = re.compile(r"[,;!] | - | (?:so|because|cos|but|btw)\b")
_SOMEONE_ELSES = re.compile(r"\b(he|she|his|her|their|hes|shes)\b", re.IGNORECASE)
_LARGEST_FACTOR = 4


def with_new_value(sentence: str, claims: Sequence[Claim]) -> dict[Claim, str]:
    if not is_english(sentence) or is_temporary(sentence) or NOT_YET.search(sentence) or adds_more(sentence):
        return {}
    for clause in _ASIDE.split(sentence):
        if _MOVES.search(clause) and not (is_question(clause) or _SOMEONE_ELSES.search(clause)):
            for kind in VALUES:
                if kind.search(clause) and not relative_dates(clause):
                    return _updated(_BY_AN_AGENT.sub("", clause), kind, claims)
    return {}


def _updated(clause: str, kind: re.Pattern[str], claims: Sequence[Claim]) -> dict[Claim, str]:
    former = re.search(rf"\b(?:not|from|instead of) \W?({kind.pattern})", clause, re.IGNORECASE)
    rest = clause.replace(former[0], " ") if former else clause
    values, named = kind.findall(rest), kind.sub(" ", rest)
    subject = identity(named.lower())[1] - (content(named) - topics(named)) - _SAID_WITH_IT
    meant = [claim for claim in claims if shared(subject, words_for(claim)) == subject and _is_theirs(claim, subject)]
    if len(values) != 1 or not subject or len(meant) != 1 or is_negative(rest) or any(k.search(named) for k in VALUES):
        return {}
    old, new = meant[0], values[0].capitalize() if values[0].isalpha() else values[0]
    had = [was for was in kind.findall(without_dates(old.predicate)) if not former or was.lower() == former[1].lower()]
    if len(had) != 1 or had[0] == new or is_negative(old.text) or not _may_be_one_measure(had[0], new):
        return {}
    return {old: f"{old.subject} {kind.sub(lambda was: new if was[0] == had[0] else was[0], old.predicate)}"}


def _is_theirs(claim: Claim, subject: frozenset[str]) -> bool:
    """E.g. "My dose" is not the mother's."""
    return claim.subject == USER or bool(shared(subject, content(claim.subject) | identity(claim.subject)[1]))


def _may_be_one_measure(was: str, now: str) -> bool:
    if " " in was or not was[0].isdigit():
        return True
    low, high = sorted(float(re.sub(r"[,:]", "", number)) for number in (was, now))
    return high <= _LARGEST_FACTOR * low
