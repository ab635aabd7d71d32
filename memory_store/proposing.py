"""The guard's rule for a role or an outside agent: it adds freely, removes only what it names, and keeps no secret."""

from collections.abc import Sequence

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.guard import ADDITIONS_A_REWRITE, REMOVALS_WITHOUT_ASKING
from ltm.memory_store.journal import Journal
from ltm.memory_store.language.dates import anchor_dates
from ltm.memory_store.language.secrets import MASK, mask_secrets
from ltm.memory_store.records import Fact, Outcome, Proposal, fact_key, with_offset
from ltm.memory_store.search.standing import OTHERS_ALLERGY, OWN_ALLERGY, kind_of
from ltm.memory_store.store import Store


def propose(
    store: Store, by: str, memories: Sequence[str], replaces: Sequence[str], removed_before: int = 0
) -> Outcome:
    """`replaces` names facts by their whole text or their id."""
    if max(len(memories), len(replaces)) > ADDITIONS_A_REWRITE:
        raise InvalidInputError(f"One call may name at most {ADDITIONS_A_REWRITE} facts.")
    now, notes = with_offset(), []
    typed = [limits.checked_text(text, "A fact", limits.FACT_CHARS) for text in memories]
    new = [anchor_dates(text, now.date()) for text in typed if MASK not in mask_secrets(text)]
    if len(new) < len(typed):
        notes.append("A fact was left out, because it holds a secret.")
    facts = store.facts() if replaces else []
    named = {key: fact.text for fact in facts for key in (fact.id, fact_key(fact.text))}
    notes += [f'Not removed, as no fact reads so: "{text[:200]}"' for text in replaces if fact_key(text) not in named]
    # Its successor may be the fact that was left out.
    old = (
        list(dict.fromkeys(named[key] for key in map(fact_key, replaces) if key in named))
        if len(new) == len(typed)
        else []
    )
    held: tuple[Proposal, ...] = ()
    if (old and removed_before + len(old) > REMOVALS_WITHOUT_ASKING) or _holds_a_vital_fact(store, facts, old):
        held, old = tuple(Proposal(before=text) for text in old), []
    made = [*(Proposal(before=text) for text in old), *(Proposal(after=text) for text in new)]
    if len(old) == len(new) == 1:
        made = [Proposal(old[0], new[0])]
    return store.apply(made, "role", at=now, by=by) + Outcome(notes=tuple(notes), held=held)


def _holds_a_vital_fact(store: Store, facts: Sequence[Fact], texts: Sequence[str]) -> bool:
    """An allergy or a pinned fact does not go on a model's word alone."""
    pins = store.folder.peek(Journal.pins) if texts else {}
    going = (fact for fact in facts if fact.text in texts)
    return any(pins.get(fact.id) or kind_of(fact.text) in (OWN_ALLERGY, OTHERS_ALLERGY) for fact in going)
