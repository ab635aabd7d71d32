"""What `steps` has in place of the review of a reflection: revisions must lose nothing.

New text must follow from the facts that it replaces. A fact goes only if each of its claims is carried
on by another fact, is contradicted by a later one, or is a plan whose date has passed.
"""

from collections.abc import Sequence
from datetime import date, datetime

from ltm.agents.steps.logic import conflicts, follows
from ltm.memory_store.language.attributes import words_for
from ltm.memory_store.language.claims import Claim, claims
from ltm.memory_store.meaning import Meaning
from ltm.memory_store.records import Fact, Reason, Reflection, Revision, fact_key
from ltm.memory_store.reflection.plans import has_passed

_COMPARED = 6


def check(read: Sequence[Fact], texts: Sequence[str], going: list[Fact], today: date, meaning: Meaning) -> Reflection:
    old = {fact_key(fact.text) for fact in read}
    written = [text for text in dict.fromkeys(texts) if fact_key(text) not in old]
    questions = []
    while True:  # each refusal can take the ground from under another change, and each round has one fewer
        sources = {text: found for text in written if (found := _sources(text, going, meaning))}
        staying = {fact.text: fact for fact in read if fact not in going}
        staying |= {text: _inheriting(text, found) for text, found in sources.items()}
        reasons = {fact: _reason(fact, list(staying.values()), today, meaning) for fact in going}
        refused = next((fact for fact, (reason, _) in reasons.items() if reason is None), None)
        if refused is None:
            break
        going.remove(refused)
        if rivals := reasons[refused][1]:
            questions.append((refused.text, rivals[0]))
    return Reflection(tuple(_grouped(reasons, sources)), tuple(questions))


def _nearest(claim: Claim, facts: Sequence[Fact]) -> list[Fact]:
    def overlap(fact: Fact) -> int:
        return len(words_for(claim) & frozenset().union(*map(words_for, claims(fact.text))))

    return sorted(facts, key=overlap, reverse=True)[:_COMPARED]


def _sources(text: str, going: Sequence[Fact], meaning: Meaning) -> list[Fact]:
    """The facts that the text follows from; none unless all of it does."""
    found = []
    for claim in claims(text):
        source = next((fact for fact in _nearest(claim, going) if follows(claim, fact.text, meaning)), None)
        if source is None:
            return []
        found.append(source)
    return list(dict.fromkeys(found))


def _inheriting(text: str, sources: Sequence[Fact]) -> Fact:
    return Fact("", text, max(source.learned_at for source in sources))


def _reason(fact: Fact, staying: Sequence[Fact], today: date, meaning: Meaning) -> tuple[Reason | None, list[str]]:
    """Why the fact may go, and the facts which that rests on. With no reason: its rivals of the same date."""
    reason: Reason = "duplicate"
    grounds = []
    for claim in claims(fact.text):
        near = _nearest(claim, staying) if len(staying) > 2 * _COMPARED else staying
        keepers = (other for other in near if follows(claim, other.text, meaning))
        # Saying it again is what settles a contradiction, so the later saying is no mere duplicate.
        usable = (
            k for k in keepers if k.learned_at >= fact.learned_at or not _rivals(claim, near, k.learned_at, meaning)
        )
        if keeper := next(usable, None):
            grounds.append(keeper.text)
        elif has_passed(claim, fact.learned_at.date(), today):
            reason = "past plan"
        else:
            rivals = _rivals(claim, near, fact.learned_at, meaning)
            later = [rival.text for rival in rivals if rival.learned_at > fact.learned_at]
            if not later:
                return None, [rival.text for rival in rivals if rival.learned_at == fact.learned_at]
            reason = "outdated"
            grounds.append(later[0])
    return reason, list(dict.fromkeys(grounds))


def _rivals(claim: Claim, facts: Sequence[Fact], since: datetime, meaning: Meaning) -> list[Fact]:
    recent = (fact for fact in facts if fact.learned_at >= since)
    return [fact for fact in recent if any(conflicts(claim, part, meaning) for part in claims(fact.text))]


def _grouped(reasons: dict[Fact, tuple[Reason | None, list[str]]], sources: dict[str, list[Fact]]) -> list[Revision]:
    """Changes that rest on each other become one revision, which is made whole or not at all."""
    groups: list[tuple[list[Fact], list[str]]] = []
    for fact, (_, grounds) in reasons.items():
        before, after = [fact], [text for text, found in sources.items() if fact in found or text in grounds]
        for other in [group for group in groups if set(group[1]) & set(after)]:
            groups.remove(other)
            before, after = other[0] + before, list(dict.fromkeys(other[1] + after))
        groups.append((before, after))
    revisions = []
    for before, after in groups:
        found = {reasons[fact][0] for fact in before}
        reason: Reason = "split" if len(after) > len(before) else "duplicate"
        reason = "outdated" if "outdated" in found else "past plan" if "past plan" in found else reason
        rests_on = dict.fromkeys(text for fact in before for text in reasons[fact][1] if text not in sources)
        revisions.append(Revision(reason, tuple(fact.text for fact in before), tuple(after), tuple(rests_on)))
    return revisions
