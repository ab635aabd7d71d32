"""The guard's rule for a role or an outside agent: it adds freely, removes only what it names, and keeps no secret."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, timedelta

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.draft import rewordings
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.facts.labels import has_labels
from ltm.memory_store.guard import TOO_MANY_REMOVALS
from ltm.memory_store.guard.protected import is_protected
from ltm.memory_store.language.dates import anchor_dates
from ltm.memory_store.language.off_the_record import is_off_the_record
from ltm.memory_store.language.secrets import MASK, mask_secrets
from ltm.memory_store.records import Fact, Labels, Outcome, Proposal, fact_key, with_offset
from ltm.memory_store.search.recall import Recall
from ltm.memory_store.store import Store

_ONE_TURN = timedelta(minutes=1)
_CHANGES_READ = 200
_SIMILAR_SHOWN = 3
_SIMILAR = 0.25
_EXPIRES_SOONER = "A fact that is already there does not expire sooner on a model's word alone."
_LABELS_LOST = 'No new fact took over the tags, metadata or expiry of "{}". To keep them, replace one fact at a time.'
_NEEDS_THE_USER = "An allergy, a medication or a pinned fact does not go on a model's word alone."


def propose_from_outside(
    store: Store,
    by: str,
    memories: Iterable[str],
    replaces: Iterable[str],
    *,
    confirmed: bool = False,
    labels: Labels | None = None,
) -> Outcome:
    """For an agent whose turns cannot be seen, so that its removals are counted by the minute."""
    if not replaces:
        return propose(store, by, memories, (), labels=labels)
    with store.storage.locked():  # or calls side by side would each be within the limit
        since = with_offset() - _ONE_TURN
        own = (c for c in store.changes(_CHANGES_READ) if (c.origin, c.by) == ("role", by) and c.at > since)
        removed = sum(edit.removes_text for change in own for edit in change.edits)
        return propose(store, by, memories, replaces, removed, at_the_users_wish=confirmed, labels=labels)


def propose(
    store: Store,
    by: str,
    memories: Iterable[str],
    replaces: Iterable[str],
    removed_before: int = 0,
    *,
    at_the_users_wish: bool = False,
    labels: Labels | None = None,
) -> Outcome:
    """`replaces` names facts by their whole text or their id."""
    typed, replaces = limits.checked_texts(memories), limits.checked_texts(replaces or ())
    if max(len(typed), len(replaces)) > limits.ADDITIONS_PER_CALL:
        raise InvalidInputError(f"One call may name at most {limits.ADDITIONS_PER_CALL} facts.")
    now = with_offset()
    on_the_record = [text for text in typed if not is_off_the_record(text)]
    new = [anchor_dates(text, now.date()) for text in on_the_record if MASK not in mask_secrets(text)]
    notes = ["A fact was left out, because it is off the record."] if len(on_the_record) < len(typed) else []
    notes += ["A fact was left out, because it holds a secret."] if len(new) < len(on_the_record) else []
    facts = store.facts() if replaces or (labels and labels.expires) else []
    named = {key: fact.text for fact in facts for key in (fact.id, fact_key(fact.text))}
    notes += [f'Not removed, as no fact reads so: "{text[:200]}"' for text in replaces if fact_key(text) not in named]
    # Its successor may be the fact that was left out.
    old = (
        list(dict.fromkeys(named[key] for key in map(fact_key, replaces) if key in named))
        if len(new) == len(typed)
        else []
    )
    held: tuple[Proposal, ...] = ()
    is_many = bool(old) and removed_before + len(old) > limits.REMOVALS_WITHOUT_ASKING
    if is_many or (not at_the_users_wish and _any_is_pinned_or_protected(store, facts, old)):
        held, old = tuple(Proposal(text, reason=TOO_MANY_REMOVALS if is_many else _NEEDS_THE_USER) for text in old), []
    made = _paired(old, new, labels)
    if shortened := _made_to_expire_sooner(facts, made):  # what it was to replace stays too
        held, made = (*held, *shortened), [each for each in made if each not in shortened and each.after]
    unlabelled = {change.before for change in made if not change.after and new}
    notes += (_LABELS_LOST.format(fact.text[:200]) for fact in facts if fact.text in unlabelled and has_labels(fact))
    outcome = Outcome(notes=tuple(notes), held=held, space=store.storage.owner.space)
    return store.apply(made, "role", at=now, by=by) + outcome


def _paired(old: list[str], new: list[str], labels: Labels | None) -> list[Proposal]:
    """A replacement keeps its id and its labels, so each new text is paired with the old one that it rewords."""
    pairs = rewordings(old, sorted(new, key=lambda text: fact_key(text) not in map(fact_key, old)))
    gone, added = [text for text in old if text not in pairs.values()], [text for text in new if text not in pairs]
    if len(gone) == len(added) == 1:
        pairs[added[0]] = gone.pop()
    return [*(Proposal(before=text) for text in gone), *(Proposal(pairs.get(t), t, labels=labels) for t in new)]


def _made_to_expire_sooner(facts: Sequence[Fact], changes: Sequence[Proposal]) -> list[Proposal]:
    """An expiry would remove a fact past all these limits."""
    ends = {fact_key(fact.text): fact.expires or date.max for fact in facts}
    sooner = (
        each
        for each in changes
        if each.labels and (each.labels.expires or date.max) < ends.get(fact_key(each.after or ""), date.min)
    )
    # One that `replaces` names has been counted as a removal.
    return [replace(c, reason=_EXPIRES_SOONER) for c in sooner if fact_key(c.before or "") != fact_key(c.after or "")]


def may_be_outdated(recall: Recall, outcome: Outcome) -> list[str]:
    """The facts that resemble those just added, since an outside agent may not have looked first."""
    new = [edit.after for edit in outcome.edits if edit.after]
    own = recall.beside([])
    hits = [hit for text in new[:_SIMILAR_SHOWN] for hit in own.facts(text, _SIMILAR_SHOWN + 1, date.today())]
    return list(dict.fromkeys(hit.text for hit in hits if hit.text not in new and hit.score >= _SIMILAR))


def _any_is_pinned_or_protected(store: Store, facts: Sequence[Fact], texts: Sequence[str]) -> bool:
    pins = store.storage.peek(Journal.pins) if texts else {}
    going = (fact for fact in facts if fact.text in texts)
    return any(pins.get(fact.id) or is_protected(fact.text) for fact in going)
