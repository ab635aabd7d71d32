"""One call says what a message changes, and a short one checks each removal. Code makes the tool calls of `rewrite`."""

from collections.abc import Sequence
from dataclasses import replace

from ltm.agents.proxy import FunctionCallingUserProxy
from ltm.agents.strategies import notation
from ltm.agents.strategies.model import GaveUpError, ManagerModel
from ltm.agents.strategies.notation import NO, NONE, YES, Operation
from ltm.agents.strategies.rewrite import NO_CHANGE
from ltm.agents.tools import READ, REWRITE, Review
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.guard import Verdict
from ltm.memory_store.guard.turn import shares_a_word
from ltm.memory_store.language.budget import shortened
from ltm.memory_store.language.dates import anchor_braces
from ltm.memory_store.records import Outcome, Proposal, Turn, fact_key

_TRAINED_MESSAGE_TOKENS = 900
_NONE_BIAS, _YES_BIAS, _YES_BIAS_IF_UNNAMED = 1.0, -0.7, -2.5  # set on the tuning cases
_WAS_SHORTENED = "That message was long, so only its start and its end were read for facts."
_MAY_BE_INCOMPLETE = "That message may hold more facts than were saved. Tell the rest in shorter ones."


class Steps:
    def __init__(self, model: ManagerModel, turn: Turn) -> None:
        self._model, self._turn = model, turn
        tokens = model.tokens_to_ask("steps") * 4 // 9
        self._said = shortened(turn.said, min(tokens, _TRAINED_MESSAGE_TOKENS) if model.is_trained else tokens)
        self._heard = notation.message(self._said, turn.earlier)
        self._spoken = replace(turn, said=self._said).text
        self._written: dict[str, str | None] = {}

    async def run(self, proxy: FunctionCallingUserProxy) -> Outcome:
        facts = (await proxy.call(READ)).facts
        question = notation.what_changes(self._heard, facts)
        answer = await self._model.ask("steps", question, notation.changes_grammar(len(facts)), {NONE: _NONE_BIAS})
        found = notation.operations(answer.text, facts)
        if not found and not NO_CHANGE.search(answer.text):
            raise GaveUpError("its reply was cut off" if answer.is_cut_off else "it listed no changes, nor said none")
        is_full = answer.is_cut_off or len(found) >= notation.MOST_LINES
        outcome = Outcome(notes=(_WAS_SHORTENED,) * (self._said != self._turn.said) + (_MAY_BE_INCOMPLETE,) * is_full)
        if found:
            outcome = await proxy.call(REWRITE, **self._arguments(found, facts)) + outcome
        return outcome

    async def review(self, changes: Sequence[Proposal], background: Sequence[str]) -> Review:
        """The trained manager's own review. It is asked about its own wording, in which dates are still relative."""
        verdicts = dict.fromkeys(range(len(changes)), Verdict(True))
        for position, old in ((n, change.before) for n, change in enumerate(changes) if change.before):
            new = self._written[fact_key(old)]
            is_named = shares_a_word(f"{old} {new or ''}", self._spoken)
            question, bias = (
                notation.is_it_right(self._heard, old, new),
                _YES_BIAS if is_named else _YES_BIAS_IF_UNNAMED,
            )
            if (await self._model.ask("steps", question, notation.one_of(YES, NO), {YES: bias})).text == YES:
                continue
            verdicts[position] = Verdict(False, in_doubt=True)
            if new and not is_named:  # no word of it was said, so the new fact waits too
                del verdicts[position]
        return Review(verdicts)

    def _arguments(self, found: Sequence[Operation], facts: Sequence[str]) -> dict[str, object]:
        def piped(fact: str | None) -> str:
            return pipe_format.render([anchor_braces(fact, self._turn.said, self._turn.at.date())] if fact else [])

        repeated = [each.new or each.old for each in found if each.sign == "=" or each.new in facts]
        changes = {each.old: each for each in found if each.old and each.sign != "=" and each.new != each.old}
        removed = [
            {"fact": old, "replaced_by": piped(each.new), "quote": self._turn.said} for old, each in changes.items()
        ]
        self._written = {fact_key(old): each.new for old, each in changes.items()}
        return {"memory": "".join(piped(each.new) for each in found), "removed": removed, "repeated": repeated}
