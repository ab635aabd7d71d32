"""Puts a revision into a draft. What is only reworded keeps its date, its source, its labels and its pin."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import reduce

from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.labels import inheriting, keys_of
from ltm.memory_store.records import Fact, Labels, Reason, Revision


def revise(draft: Draft, revision: Revision, pins: dict[str, bool]) -> bool:
    """False if a fact that it rests on is no longer there. `pins` gains those that are handed on."""
    going = [fact for text in revision.before if (fact := draft.by_text(text)) and fact.text == text]
    staying = [fact for text in revision.because_of if (fact := draft.by_text(text))]
    if len(going) < len(revision.before) or len(staying) < len(revision.because_of):
        return False
    draft.reason = revision.reason
    unreplaced = list(going)
    for text in revision.after:
        if draft.by_text(text):
            continue
        if not going:
            draft.write(text)
            continue
        old = unreplaced.pop(0) if unreplaced else None
        latest = max(going, key=lambda fact: fact.learned_at)
        new = replace(latest, id=old.id if old else draft.new_id(), text=text, replaces=(old or latest).text)
        draft.put(reduce(inheriting, going, new))
    for fact in unreplaced:
        draft.remove(fact)
    for heir in filter(None, map(draft.by_text, revision.after + revision.because_of)):
        days = [fact.expires or date.max for fact in (heir, *going)]  # it may have been there already, and expired
        lasting = replace(heir, expires=None if max(days) == date.max else max(days))
        draft.relabel(reduce(inheriting, going, heir if revision.reason == "outdated" else lasting))
    if any(pins.get(fact.id) for fact in going):
        heirs = filter(None, map(draft.by_text, revision.after + revision.because_of))
        pins |= {heir.id: True for heir in heirs}
    return True


def would_lose_labels(reason: Reason, going: Sequence[Fact], staying: Sequence[Fact]) -> bool:
    """Whether a fact would come to expire at another time, or a duplicate's value in its metadata would go."""
    facts = [*going, *staying]
    if reason == "outdated":
        return any(heir.expires and heir.expires < (fact.expires or date.max) for heir in staying for fact in going)
    names = {name for fact in facts for name in fact.metadata}
    entries = frozenset().union(*(keys_of(Labels(metadata=fact.metadata)) for fact in facts))
    return len({fact.expires for fact in facts}) > 1 or len(entries) > len(names)
