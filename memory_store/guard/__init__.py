"""The checks that code can make on what a model proposes, by origin: a `turn`, an `outside` agent, or `reflection`.

None of them judges what a sentence means. That is left to the review.
"""

from typing import NamedTuple

from ltm.memory_store import limits

QUOTED_CHARS = 200
"""How much of a fact a refusal repeats."""

# Why a change waits for the user's yes.
TOO_MANY_REMOVALS = f"More than {limits.REMOVALS_WITHOUT_ASKING} facts would go at once."
PROTECTED = "It is pinned, an allergy or a medication, and you did not name all that would go."
IN_DOUBT = "It may be out of date, but the model is not sure."
UNCONFIRMED = "The model's review did not confirm it."


class Verdict(NamedTuple):
    """What the review says of one change."""

    supported: bool
    why: str = ""
    in_doubt: bool = False
    """The old fact waits for the user's yes, and the new one is added beside it."""
