"""What `steps` has in place of the review: a change needs support in the user's words, by rules and small models."""

from collections.abc import Mapping, Sequence
from functools import partial

from ltm.agents.steps.evidence import Evidence
from ltm.agents.steps.grounds import Grounds
from ltm.memory_store.guard.turn import refusal
from ltm.memory_store.language.claims import claims, remainder
from ltm.memory_store.language.dates import anchor_dates
from ltm.memory_store.language.secrets import MASK
from ltm.memory_store.language.words import content, is_negative, names, shared, topics
from ltm.memory_store.meaning import Meaning
from ltm.memory_store.records import Proposal, fact_key
from ltm.memory_store.turn import Turn


def check(
    read: Sequence[str], written: Sequence[str], quotes: Mapping[str, str], turn: Turn, meaning: Meaning
) -> tuple[list[Proposal], list[str]]:
    """The changes that pass, and why the others do not. `quotes` has the user's words for each fact that is to go."""
    evidence, grounds = Evidence(turn, meaning), Grounds(turn, meaning)
    old = set(map(fact_key, read))
    new = list(dict.fromkeys(anchor_dates(fact, turn.at.date()) for fact in written if fact_key(fact) not in old))
    additions, refusals = [], []
    for fact in (fact for fact in new if MASK not in fact):
        background = [text for text in read if text in quotes or set(names(" " + text)) & set(names(" " + fact))]
        if any(_is_part_of(fact, text) for text in quotes) or evidence.supports(fact, background):
            additions.append(fact)
        else:
            refusals.append(refusal(Proposal(after=fact, reason="Your words do not say that.")))

    removals = []
    for text, quote in quotes.items():
        news = [fact for fact in additions if fact != text and not _is_part_of(fact, text)]
        if not grounds.was_said(quote) or not grounds.justify(text, quote, news, read):
            refusals.append(refusal(Proposal(text, reason="Your words give no reason to remove it.")))
        elif additions == new:  # otherwise the refused fact may be the one that was to take its place
            removals.append(text)

    # What is left of a fact is no news while the whole of it stays.
    additions = [a for a in additions if not any(_is_part_of(a, text) for text in quotes if text not in removals)]
    return _paired(removals, additions, grounds, quotes), refusals


def _is_part_of(fact: str, whole: str) -> bool:
    """Whether `fact` is the opening of a longer fact, or holds only claims of that compound fact."""
    if len(fact.split()) > 3 and whole.startswith(f"{fact} "):
        return True
    parts = claims(whole)
    return len(parts) > 1 and all(
        content(claim.predicate)
        and any(
            content(claim.text) <= content(part.text) and is_negative(claim.text) == is_negative(part.text)
            for part in parts
        )
        for claim in claims(fact)
    )


def _paired(removals: list[str], additions: list[str], grounds: Grounds, quotes: Mapping[str, str]) -> list[Proposal]:
    """Match each removal with what inherits its id and position: the rest of it, or an addition."""
    proposals, unpaired = [], list(additions)
    for old in removals:
        heirs = [new for new in unpaired if _is_part_of(new, old) or grounds.succeeds(old, quotes[old], new)]
        successor = max(heirs, key=partial(_likeness, old), default=None)
        left = [] if successor and _is_part_of(successor, old) else grounds.untouched(old, quotes[old], additions)
        if left:
            successor = remainder(claims(old), set(claims(old)) - set(left))
        elif successor:
            unpaired.remove(successor)
        proposals.append(Proposal(old, successor))
    return proposals + [Proposal(after=fact) for fact in unpaired]


def _likeness(old: str, new: str) -> tuple[bool, int, int]:
    return _is_part_of(new, old), len(shared(topics(old), topics(new))), len(shared(content(old), content(new)))
