"""The guard for what a model proposes in reflection, where no words of the user's are behind a change."""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from ltm.memory_store import limits
from ltm.memory_store.guard import QUOTED_CHARS
from ltm.memory_store.guard.names import unsaid_name
from ltm.memory_store.guard.numbers import unsaid_number
from ltm.memory_store.guard.protected import is_protected, names_all_of
from ltm.memory_store.guard.quotes import keywords
from ltm.memory_store.language.calendar_words import calendar_of
from ltm.memory_store.language.periods import periods
from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.language.words import denies, shared
from ltm.memory_store.records import Fact, Reason, Reflection, Revision


class FactRemoval(NamedTuple):
    fact: Fact
    successors: Sequence[str]
    """New facts, or old ones that stay."""
    reason: Reason | None


def check(part: Sequence[Fact], new: Sequence[str], going: Sequence[FactRemoval], today: date) -> Reflection:
    """The revisions that keep each name and number, invent none, and let no fact outdate a later one."""
    staying = {fact.text: fact for fact in part if all(fact != each.fact for each in going)}
    unclaimed = [text for text in new if not any(text in each.successors for each in going)]
    complete = [each if each.successors else _with_candidates(each, unclaimed, list(staying)) for each in going]
    revisions, notes = [], []
    for group in _groups(complete, new):
        before, successors = [each.fact for each in group], dict.fromkeys(t for e in group for t in e.successors)
        after, kept = [t for t in successors if t in new], [t for t in successors if t not in new]
        reason = _reason(group, after, kept)
        revision = Revision(reason, tuple(fact.text for fact in before), tuple(after), tuple(kept))
        if fault := _fault_of(revision, before, staying, today):
            notes.append(refusal(revision, fault))
        else:
            revisions.append(revision)
    claimed = {text for each in complete for text in each.successors}
    notes += [f"Not saved: {_quoted([text])}. It takes the place of no fact." for text in new if text not in claimed]
    return Reflection(tuple(revisions), notes=tuple(notes))


def with_questions(revisions: Sequence[Revision], part: Sequence[Fact]) -> Reflection:
    """Where two facts disagree and have one date, only the user can tell which holds."""
    dates = {fact.text: fact.learned_at for fact in part}
    undecided = [
        revision
        for revision in revisions
        if revision.reason == "outdated"
        and max(dates[text] for text in revision.before) == max((dates[t] for t in revision.because_of), default=None)
    ]
    questions = tuple((revision.before[0], revision.because_of[0]) for revision in undecided)
    return Reflection(tuple(revision for revision in revisions if revision not in undecided), questions)


def refusal(revision: Revision, why: str) -> str:
    return mask_secrets(f"Not changed: {_quoted(revision.before)}. {why}")


def _quoted(texts: Sequence[str]) -> str:
    return ", ".join(f'"{text[:QUOTED_CHARS]}"' for text in texts)


def _with_candidates(going: FactRemoval, new: Sequence[str], staying: Sequence[str]) -> FactRemoval:
    """If the model names no successor, the review is asked about the facts that share its words."""
    own = frozenset(keywords(going.fact.text))

    def overlap(text: str) -> int:
        return len(shared(own, frozenset(keywords(text))))

    if going.reason == "past plan":
        return going
    nearest = sorted(filter(overlap, staying), key=overlap)[-1:]
    return going._replace(successors=[*filter(overlap, new)] or nearest)


def _groups(going: Sequence[FactRemoval], new: Sequence[str]) -> list[list[FactRemoval]]:
    """Facts that are merged into the same new one are one revision, which is made whole or not at all."""
    groups: list[list[FactRemoval]] = []
    for each in going:
        own = set(each.successors) & set(new)
        joined = [group for group in groups if any(own & set(other.successors) for other in group)]
        groups = [*(group for group in groups if group not in joined), [*(o for group in joined for o in group), each]]
    return groups


def _reason(group: Sequence[FactRemoval], after: Sequence[str], kept: Sequence[str]) -> Reason:
    stated = {each.reason for each in group}
    if "past plan" in stated or not (after or kept):
        return "past plan"
    lacks_words = not set(keywords(" ".join(each.fact.text for each in group))) <= set(keywords(" ".join(kept)))
    if "outdated" in stated or (stated == {None} and not after and lacks_words):
        return "outdated"
    return "split" if len(after) > len(group) else "duplicate"


def _fault_of(revision: Revision, before: Sequence[Fact], staying: dict[str, Fact], today: date) -> str | None:
    old, rest = "\n".join(revision.before), "\n".join([*revision.after, *revision.because_of])
    latest = max(fact.learned_at for fact in before)
    if any(text not in staying for text in revision.because_of):
        return "The fact that would carry it on goes too."
    for text in revision.after:
        if len(text) > limits.FACT_CHARS:
            return f"A fact may have at most {limits.FACT_CHARS:,} characters."
        if made_up := _missing(text, "\n".join([old, *revision.because_of]), today):
            return f'"{made_up}" is in none of the old facts.'
    for text in filter(is_protected, revision.before):
        if not names_all_of(text, rest, []) or (revision.reason != "outdated" and denies(old) != denies(rest)):
            return "It is an allergy or a medication, and what would remain does not say the same."
    if revision.reason == "past plan":
        return None if all(names_a_past_day(fact, today) for fact in before) else "It has no date that has passed."
    if revision.reason == "outdated":
        is_later = len(before) > 1 or any(staying[text].learned_at >= latest for text in revision.because_of)
        return None if is_later else "No later fact outdates it."
    lost = next(filter(None, (_missing(text, rest, today) for text in revision.before)), None)
    return lost and f'"{lost}" would be lost.'


def _missing(text: str, source: str, today: date) -> str | None:
    return unsaid_number(text, source, today) or unsaid_name(text, source, today)


def names_a_past_day(fact: Fact, today: date) -> bool:
    learned = fact.learned_at.date()
    ends = [
        # A plan for "3 May" means the next one.
        period.last + relativedelta(years=period.last < learned and not re.search(r"\d{4}", period.words))
        for period in periods(fact.text, learned)
    ]
    if ends:
        return max(ends) < today
    calendar = calendar_of(fact.text, learned)
    return learned < today and bool(calendar.months or calendar.spans or re.search(r"\d[./]\d", fact.text))
