"""Puts a revision into a draft. What is only reworded keeps its date, its source and its pin."""

from dataclasses import replace

from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.records import Revision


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
        draft.put(replace(latest, id=old.id if old else draft.new_id(), text=text, replaces=(old or latest).text))
    for fact in unreplaced:
        draft.remove(fact)
    if any(pins.get(fact.id) for fact in going):
        heirs = filter(None, map(draft.by_text, revision.after + revision.because_of))
        pins |= {heir.id: True for heir in heirs}
    return True
