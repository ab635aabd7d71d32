"""Reflection in steps: code and the judge tidy one part of memory."""

import re
from collections.abc import Sequence
from datetime import date

from ltm.agents.steps.judge import judge
from ltm.agents.steps.logic import conflicts, follows
from ltm.agents.steps.pairs import same_attribute
from ltm.agents.steps.tidying_checks import check
from ltm.memory_store.language.claims import USER, Claim, claims, remainder
from ltm.memory_store.language.voice import is_past
from ltm.memory_store.language.words import AUXILIARIES, content, is_english, is_negative, stems, topics, words
from ltm.memory_store.meaning import Meaning
from ltm.memory_store.records import Fact, Reflection
from ltm.memory_store.reflection.parts import related_pairs
from ltm.memory_store.reflection.plans import has_passed

# After "and", a word in -s is as likely a plural as a verb, so only these start a claim of their own.
_VERBS = (AUXILIARIES - {"be", "been", "being", "having"}) | frozenset(
    "lives works likes loves hates dislikes enjoys prefers owns keeps plays speaks drives rides runs goes studies "
    "teaches collects wants eats drinks takes uses wears reads writes cooks bakes grows sings swims cycles volunteers "
    "supports avoids needs makes watches listens practises practices attends gets knows walks "
    "follows knits paints".split()
)
_PLAIN_WORDS = 7
_ENDING = stems("gave given quit stopped dislikes hates gone used")
_LEANS_ON_THE_REST = re.compile(r"\b(it|its|them|their|they|there|then|that|this|those|both|so|too|one|each)\b")


def tidy(part: Sequence[Fact], today: date, meaning: Meaning, splitting: bool) -> Reflection:
    """Splitting comes in a pass of its own, so that the next one can compare single claims."""
    successors = _split(part) if splitting else _settle(part, today, meaning)
    written = [text for texts in successors.values() for text in texts]
    return check(part, written, [fact for fact in part if fact.text in successors], today, meaning)


def _split(part: Sequence[Fact]) -> dict[str, list[str]]:
    successors = {}
    for fact in part:
        groups: list[list[Claim]] = []
        for claim in (every := claims(fact.text)):
            groups += [] if groups and not _stands_alone(claim, every[0]) else [[]]
            groups[-1].append(claim)
        if len(groups) > 1:
            successors[fact.text] = [remainder(every, set(every) - set(group)) or "" for group in groups]
    return successors


def _stands_alone(claim: Claim, first: Claim) -> bool:
    verb = next((word for word in words(claim.predicate) if word not in ("also", "now", "still", "often")), "")
    is_own_clause = claim.written.endswith(claim.predicate) and (verb in _VERBS or is_past(verb))
    # "Went to Rome in May and saw the Pope" is one story, and "his" needs whoever was named before.
    is_one_story = is_past(verb) and is_past("".join(words(first.predicate)[:1]))
    has_clear_subject = claim.subject.startswith(USER) and not re.search(r"\b(he|she|him)\b", claim.predicate)
    return (
        bool(re.fullmatch(r"[,;]? and |[,;] ", claim.joiner))
        and is_own_clause
        and has_clear_subject
        and not is_one_story
        and not _LEANS_ON_THE_REST.search(claim.predicate)
    )


def _settle(part: Sequence[Fact], today: date, meaning: Meaning) -> dict[str, list[str]]:
    dropped: dict[Fact, set[Claim]] = {
        fact: {claim for claim in claims(fact.text) if has_passed(claim, fact.learned_at.date(), today)}
        for fact in part
    }

    def left(fact: Fact) -> list[Claim]:
        return [claim for claim in claims(fact.text) if claim not in dropped[fact]]

    in_order = [
        sorted((part[n] for n in pair), key=lambda fact: fact.learned_at) for pair in related_pairs(part, meaning)
    ]
    pairs = [(older, newer) for older, newer in in_order if is_english(older.text) and is_english(newer.text)]
    for older, newer in pairs:
        only_asks = older.learned_at == newer.learned_at
        for new in left(newer):
            dropped[older].update(old for old in left(older) if _outdates(new, old, meaning, only_asks=only_asks))
    for older, newer in pairs:
        # Of two that say the same, the fuller stays, or else the later, whose date is what a rival is judged by.
        for spare, keeper in sorted(((older, newer), (newer, older)), key=lambda each: len(content(each[0].text))):
            kept = remainder(claims(keeper.text), dropped[keeper])
            if kept and left(spare) and all(follows(claim, kept, meaning) for claim in left(spare)):
                dropped[spare].update(left(spare))
    rests = {fact.text: remainder(claims(fact.text), gone) for fact, gone in dropped.items() if gone}
    return {text: [rest] if rest else [] for text, rest in rests.items()}


def _outdates(new: Claim, old: Claim, meaning: Meaning, *, only_asks: bool) -> bool:
    """With `only_asks`, the two have one date, and the guard will turn the removal into a question."""
    if not conflicts(old, new, meaning):
        return False
    # Two homes are stated as plain facts, with none of the wording of a change that the judge looks for.
    is_plain = same_attribute(old, new) and len(words(old.text)) <= _PLAIN_WORDS
    ends_it = is_negative(new.text) and not is_negative(old.text) and topics(new.text) - _ENDING <= content(old.text)
    return only_asks or is_plain or ends_it or old in judge(new, [old], f"Now {new.text}", meaning).outdates
