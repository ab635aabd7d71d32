"""Reflection in steps: the model is asked about one fact or one pair at a time."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial

from ltm.agents.strategies import notation
from ltm.agents.strategies.model import ManagerModel
from ltm.agents.strategies.notation import NONE, PLAN
from ltm.concurrency import in_background
from ltm.memory_store.guard.quotes import keywords
from ltm.memory_store.guard.reflection import FactRemoval, names_a_past_day
from ltm.memory_store.language.words import shared
from ltm.memory_store.records import Fact, fact_key
from ltm.memory_store.reflection.batches import related_pairs
from ltm.memory_store.search.embedder import TextEncoder

_NONE_BIAS, _BOTH_BIAS = 4.0, 2.0  # set on tuning examples
_JOINTS = (", ", "; ", " and ", " but ", " who ")  # a fact without one is not worth a call to split it
_LONGEST_CHARS = 400
_INSTRUCTIONS = "steps_reflect"


async def one_by_one(
    model: ManagerModel, today: date, known: Mapping[str, Fact], part: Sequence[Fact]
) -> list[FactRemoval]:
    """Compound facts, and plans whose day has passed. `known` is all of memory, by key."""
    going = []
    for fact in part:
        is_past = names_a_past_day(fact, today)
        if len(fact.text) > _LONGEST_CHARS or not (is_past or any(joint in fact.text for joint in _JOINTS)):
            continue
        answer = await model.ask(
            _INSTRUCTIONS, notation.how_to_tidy(fact.text), notation.TIDY_GRAMMAR, {NONE: _NONE_BIAS} if is_past else {}
        )
        parts = [each.new or "" for each in notation.operations(answer.text, [])]
        own = frozenset(keywords(fact.text))
        # A part that is there already would keep its older date, and lose to a rival from in between.
        is_backdated = any(known.get(fact_key(text), fact).learned_at < fact.learned_at for text in parts)
        if is_past and notation.word(answer.text) == PLAN:
            going.append(FactRemoval(fact, [], "past plan"))
        elif len(parts) > 1 and not is_backdated and shared(own, frozenset(keywords(" ".join(parts)))) == own:
            going.append(FactRemoval(fact, parts, "split"))
    return going


async def in_pairs(model: ManagerModel, encoder: TextEncoder, part: Sequence[Fact]) -> list[FactRemoval]:
    """Facts that another repeats or outdates."""
    short, judged = [fact for fact in part if len(fact.text) <= _LONGEST_CHARS], []
    for pair in await in_background(partial(related_pairs, short, encoder)):
        older, newer = sorted((short[n] for n in pair), key=lambda fact: fact.learned_at)
        question, grammar = notation.how_related(older.text, newer.text), notation.one_of(*notation.RELATIONS)
        answer = await model.ask(_INSTRUCTIONS, question, grammar, {"both": _BOTH_BIAS})
        judged.append((notation.word(answer.text), older, newer))
    going: dict[Fact, FactRemoval] = {}
    # What is outdated goes first: a home that the user has moved back to is no duplicate of the first time.
    for relation, older, newer in sorted(judged, key=lambda each: (each[0] != "over", each[2].learned_at)):
        if relation not in ("same", "more", "less", "over") or older in going or newer in going:
            continue
        # Of two that say the same, the later stays, since its date is what a rival is judged by.
        spare, keeper = (newer, older) if relation == "less" else (older, newer)
        going |= {
            f: each._replace(successors=[keeper.text]) for f, each in going.items() if spare.text in each.successors
        }
        going[spare] = FactRemoval(spare, [keeper.text], "outdated" if relation == "over" else "duplicate")
    return list(going.values())
