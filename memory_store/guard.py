"""Turns a model's rewrite of memory into proposals that are safe to apply.

A fact that is merely missing stays. A fact goes only when it is named, with words that the user really said about it.
A new fact needs support in the user's words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ltm.memory_store import limits, pipe_format
from ltm.memory_store.evidence import Evidence
from ltm.memory_store.grounds import Grounds
from ltm.memory_store.language.claims import claims, remainder
from ltm.memory_store.language.dates import anchor_dates
from ltm.memory_store.language.secrets import MASK, mask_secrets
from ltm.memory_store.language.words import content, is_negative, names, shared, topics
from ltm.memory_store.meaning import Meaning
from ltm.memory_store.records import Proposal, fact_key
from ltm.memory_store.turn import Turn

REMOVALS_WITHOUT_ASKING = 3
ADDITIONS_A_REWRITE = 200


class Removal(NamedTuple):
    fact: str
    quote: str


@dataclass
class Verdict:
    proposals: list[Proposal] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """What was not accepted and why, in words that both a model and a person can act on."""


def review(
    read: Sequence[str],
    rewrite: str,
    removed: Sequence[Removal],
    turn: Turn,
    meaning: Meaning,
    added_before: Sequence[str] = (),
) -> Verdict:
    """Compare `rewrite` with the facts that its author read. `added_before` came from the same turn."""
    evidence, grounds = Evidence(turn, meaning), Grounds(turn, meaning)
    verdict = Verdict()
    old = {fact_key(fact): fact for fact in read}
    written = {fact_key(fact): fact for fact in pipe_format.parse(rewrite.replace("\0", ""))}
    named = {_old_fact(removal.fact, old): removal for removal in removed}
    new = [anchor_dates(fact, turn.at.date()) for key, fact in written.items() if key not in old]
    if len(new) > ADDITIONS_A_REWRITE:
        return Verdict(refusals=[f"One rewrite may add at most {ADDITIONS_A_REWRITE} facts."])
    if not written and not removed:
        return Verdict(refusals=["The rewrite is empty."] if read else [])

    additions = []
    for fact in new:
        background = [text for text in read if text in named or set(names(" " + text)) & set(names(" " + fact))]
        if MASK in fact:
            continue
        if (
            mask_secrets(fact) != fact
            and mask_secrets(turn.said) == turn.said
            and not any(_is_part_of(fact, t) for t in named)
        ):
            verdict.refusals.append(f'"{mask_secrets(fact)[:200]}" was not saved: it holds a secret.')
        elif len(fact) > limits.FACT_CHARS:
            verdict.refusals.append(f"A fact may have at most {limits.FACT_CHARS:,} characters.")
        elif any(_is_part_of(fact, text) for text in read if text in named) or evidence.supports(fact, background):
            additions.append(fact)
        else:
            verdict.refusals.append(f'"{fact[:200]}" was not saved: the user\'s words do not say that.')
    all_added = not verdict.refusals and not any(MASK in fact for fact in new)

    removals = []
    for text, removal in named.items():
        news = [fact for fact in (*additions, *added_before) if fact != text and not _is_part_of(fact, text)]
        if text not in read:
            verdict.refusals.append(f'"{text[:200]}" was not removed: it is not in memory.')
        elif not grounds.was_said(removal.quote):
            verdict.refusals.append(f'"{text}" stays: the user did not say "{removal.quote[:200]}".')
        elif not grounds.justify(text, removal.quote, news, read):
            verdict.refusals.append(f'"{text}" stays: the user\'s words give no reason to remove it.')
        elif all_added:  # otherwise the refused fact may be the one that was to take its place
            removals.append(text)

    # What is left of a fact is no news while the whole of it stays.
    additions = [a for a in additions if not any(_is_part_of(a, text) for text in named if text not in removals)]
    for key, text in old.items():
        if key not in written and text not in named and any(shared(content(text), content(a)) for a in additions):
            verdict.refusals.append(f'"{text}" stays, because `removed` does not name it.')
    verdict.proposals = _paired(removals, additions, grounds, named)
    return verdict


def repeated(read: Sequence[str], turn: Turn, meaning: Meaning) -> list[str]:
    """The facts that the user has only said again."""
    said, evidence = topics(turn.said), Evidence(turn, meaning)
    return [
        fact
        for fact in read
        if topics(fact) and shared(topics(fact), said) == topics(fact) and evidence.supports(fact, [])
    ]


def _old_fact(reference: str, old: dict[str, str]) -> str:
    entries = pipe_format.parse(reference)
    return old.get(fact_key(reference)) or (len(entries) == 1 and old.get(fact_key(entries[0]))) or reference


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


def _paired(removals: list[str], additions: list[str], grounds: Grounds, named: dict[str, Removal]) -> list[Proposal]:
    """Match each removal with what inherits its id and position: the rest of it, or an addition."""
    proposals, unpaired = [], list(additions)
    for old in removals:
        heirs = [new for new in unpaired if _is_part_of(new, old) or grounds.succeeds(old, named[old].quote, new)]
        successor = max(heirs, key=partial(_likeness, old), default=None)
        left = [] if successor and _is_part_of(successor, old) else grounds.untouched(old, named[old].quote, additions)
        if left:
            successor = remainder(claims(old), set(claims(old)) - set(left))
        elif successor:
            unpaired.remove(successor)
        proposals.append(Proposal(old, successor))
    return proposals + [Proposal(after=fact) for fact in unpaired]


def _likeness(old: str, new: str) -> tuple[bool, int, int]:
    return _is_part_of(new, old), len(shared(topics(old), topics(new))), len(shared(content(old), content(new)))
