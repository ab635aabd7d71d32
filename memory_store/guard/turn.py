"""The guard for what the manager proposes after a message of the user's."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ltm.memory_store import guard, limits
from ltm.memory_store.guard import QUOTED_CHARS, Verdict
from ltm.memory_store.guard.names import unsaid_name
from ltm.memory_store.guard.numbers import unsaid_number
from ltm.memory_store.guard.protected import is_protected, names_all_of, only_adds_to
from ltm.memory_store.guard.quotes import is_in_own_words, keywords, was_said
from ltm.memory_store.language.dates import anchor_dates
from ltm.memory_store.language.secrets import MASK, mask_secrets
from ltm.memory_store.language.words import is_english, shared
from ltm.memory_store.records import Fact, Proposal, Turn, fact_key

_TRANSLATED = "It holds a name that is not in what you said, though it may be a translation."
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")


class Removal(NamedTuple):
    fact: str
    quote: str
    replaced_by: str | None = None


@dataclass(frozen=True)
class Triage:
    """Each change is in one of the three. Those that do not pass have a reason."""

    passed: tuple[Proposal, ...] = ()
    held: tuple[Proposal, ...] = ()
    refused: tuple[Proposal, ...] = ()


def check(
    additions: Sequence[str],
    removals: Sequence[Removal],
    turn: Turn,
    shown: Sequence[str],
    prompt: str,
    was_removed: Callable[[str], bool],
) -> Triage:
    """Check quotes, names, numbers and secrets. The removals name facts that exist, and `shown` is what was read."""
    if len(additions) > limits.ADDITIONS_PER_CALL:
        too_many = f"One message may add at most {limits.ADDITIONS_PER_CALL} facts, so nothing was changed."
        return Triage(refused=(Proposal(after=additions[-1], reason=too_many),))
    misquoted = {each.fact: _misquoted(each.quote) for each in removals if not was_said(each.quote, turn.said)}
    going = [removal.fact for removal in removals if removal.fact not in misquoted]

    def checked(old: str | None, new: str | None) -> Proposal:
        fault = misquoted.get(old or "") or (new and _fault_of(new, turn, [old] if old else going, shown))
        if new and not fault and _is_only_in_earlier_lines(new, turn) and was_removed(new):
            fault = "It was removed, and you have not said it again."
        if new and not fault and any(new + end in prompt for end in "|\n") and not shares_a_word(new, turn.text):
            fault = "The model copied it from an example in its prompt."
        return Proposal(old, new and anchor_dates(new, turn.at.date()), fault)

    changes = [*(checked(each.fact, each.replaced_by) for each in removals), *(checked(None, new) for new in additions)]
    passed, failed = _split_passed_and_failed(dict.fromkeys(changes))
    held = tuple(change for change in failed if change.reason == _TRANSLATED)
    return Triage(passed, held, tuple(change for change in failed if change not in held))


def after_review(changes: Sequence[Proposal], verdicts: Mapping[int, Verdict], turn: Turn) -> Triage:
    """`verdicts` are by position. Without one, only an addition in the user's own words passes."""
    passed, held, refused = [], [], []
    for position, change in enumerate(changes):
        verdict = verdicts.get(position)
        if verdict and verdict.in_doubt and not change.reason:
            passed += [Proposal(after=change.after)] if change.after else []
            held.append(Proposal(change.before, reason=guard.IN_DOUBT))
        elif verdict and not verdict.supported and not verdict.in_doubt:
            why = verdict.why or "your words do not support it."
            refused.append(replace(change, reason=f"The review found: {why}"))
        elif change.reason:
            held.append(change)
        elif verdict or (not change.before and is_in_own_words(change.after or "", turn)):
            passed.append(change)
        else:
            held.append(replace(change, reason=guard.UNCONFIRMED))
    return Triage(tuple(passed), tuple(held), tuple(refused))


def hold_back(changes: Sequence[Proposal], failed: Sequence[Proposal], turn: Turn, pinned: Sequence[Fact]) -> Triage:
    """Whatever a review says, some removals need the user's yes. `failed` are the changes that did not pass."""
    is_many = turn.removed_before + sum(bool(change.before) for change in changes) > limits.REMOVALS_WITHOUT_ASKING
    pins = {fact_key(fact.text) for fact in pinned}
    additions = [change.after for change in changes if change.after and not change.before]
    unsaved = frozenset(keywords(" ".join(change.after for change in failed if change.after and not change.before)))

    def reason_to_wait(old: str, new: str | None) -> str | None:
        is_guarded = (fact_key(old) in pins or is_protected(old)) and not only_adds_to(old, new or "")
        if is_guarded and not names_all_of(old, turn.said, [*filter(None, [new]), *additions]):
            return guard.PROTECTED
        if new is None and unsaved.intersection(keywords(old)):  # a model may leave out `replaced_by`
            return "A new fact like it was not saved, and may have been meant to take its place."
        return guard.TOO_MANY_REMOVALS if is_many else None

    return Triage(
        *_split_passed_and_failed(replace(c, reason=c.before and reason_to_wait(c.before, c.after)) for c in changes)
    )


def facts_on_same_subject(fact: str, turn: Turn, shown: Sequence[str]) -> list[str]:
    """The facts that may lend it a name: "my wife" in the message is the Saoirse of an old fact about the wife."""
    spoken_of = shared(frozenset(keywords(fact)), frozenset(keywords(turn.text)))
    return [old for old in shown if spoken_of & frozenset(keywords(old))]


def refusal(change: Proposal) -> str:
    old, new = (text and f'"{mask_secrets(text)[:QUOTED_CHARS]}"' for text in (change.before, change.after))
    what = f"Not changed: {old} to {new}" if old and new else f"Not removed: {old}" if old else f"Not saved: {new}"
    return f"{what}. {mask_secrets(change.reason or '')}"


def _split_passed_and_failed(changes: Iterable[Proposal]) -> tuple[tuple[Proposal, ...], tuple[Proposal, ...]]:
    every = list(changes)
    return tuple(each for each in every if not each.reason), tuple(each for each in every if each.reason)


def _is_only_in_earlier_lines(fact: str, turn: Turn) -> bool:
    before = " ".join(line.text for line in turn.earlier if line.speaker == "user")
    return shares_a_word(fact, before) and not shares_a_word(fact, turn.said)


def shares_a_word(fact: str, text: str) -> bool:
    return bool(shared(frozenset(keywords(fact)), frozenset(keywords(text))))


def _misquoted(quote: str) -> str:
    return f'You did not say "{quote[:QUOTED_CHARS]}".' if quote.strip() else "The model quoted no words of yours."


def _fault_of(fact: str, turn: Turn, replaced: Sequence[str], shown: Sequence[str]) -> str | None:
    if len(fact) > limits.FACT_CHARS:
        return f"A fact may have at most {limits.FACT_CHARS:,} characters."
    # A secret is in the turn only if the user asked to keep it.
    undated = _DATE.sub("", fact)  # the masker takes some dates for codes
    is_made_up = mask_secrets(undated) != undated and all(mask_secrets(text) == text for text in (turn.said, *replaced))
    if is_made_up or MASK in fact:
        return "It would hold a secret."
    source, today = "\n".join([turn.text, *replaced]), turn.at.date()
    if number := unsaid_number(fact, source, today):
        return f"{number} is not in what you said."
    if name := unsaid_name(fact, "\n".join([source, *facts_on_same_subject(fact, turn, shown)]), today):
        is_translated = is_english(fact) != is_english(turn.said[:1_000])
        return _TRANSLATED if is_translated else f'The name "{name}" is not in what you said.'
    return None
